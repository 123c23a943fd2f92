"""What a page shows in HTML, as AppTest gives it."""

import json
from html.parser import HTMLParser


class _Reader(HTMLParser):
    def __init__(self, app):
        super().__init__()
        self.rows, self.links, self.marked, self.shared, self.text = [], {}, [], "", ""
        # `prose` is the text outside tables and the header. `folds` maps each fold's title to its text.
        self.prose, self.verdict, self.folds = "", "", {}
        self._open = []
        for element in app.get("html"):
            if not element.proto.body.startswith(("<style", "<script")):
                self._is_header = "ts-menu" in element.proto.body
                self.feed(element.proto.body)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self._open.append((tag, attributes))
        self.shared = attributes.get("data-href", self.shared)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._open.pop()
        if tag in ("p", "div", "summary"):
            self.prose += "\n"

    def handle_data(self, text):
        tags = dict(self._open)
        self.text += f"{text} "
        if "table" not in tags and not self._is_header:
            self.prose += text
        if tags.get("p", {}).get("class") == "ts-verdict":
            self.verdict += text
        if "summary" in tags:
            self.folds[text] = ""
        elif "details" in tags:
            self.folds[list(self.folds)[-1]] += text
        if "a" in tags:
            self.links.setdefault(text, tags["a"]["href"])
        if tags.keys() & {"td", "th"}:
            self.rows[-1][-1] += f" (was {text})" if "s" in tags else text
        if "differs" in tags.get("td", {}).get("class", "") and "s" not in tags:
            self.marked.append(text)

    def row(self, *start):
        """The cells that follow these in the first row that starts with them."""
        return next(row[len(start) :] for row in self.rows if tuple(row[: len(start)]) == start)


def read(app):
    return _Reader(app)


def traces(app, number=0):
    """The traces of one of the page's charts."""
    return figure(app, number)["data"]


def figure(app, number=0):
    return json.loads(app.get("plotly_chart")[number].proto.spec)
