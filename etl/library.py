"""Adding and removing sources: the rules for names, over the store and what ships."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from etl import limits
from etl.errors import TunescopeError, UnknownNameError, excerpt, listing
from etl.shipped import shipped_sources
from etl.sources import Source
from etl.store import Store

# The quoted name is part of a file name, which most file systems cap at 255 bytes.
_QUOTED_NAME_BYTES = 230


@dataclass(frozen=True)
class Outcome:
    added: list[Source]
    already_there: list[Source]


def _check_name(name: str) -> None:
    if not name.strip() or name != name.strip() or not name.isprintable():
        raise TunescopeError(f"{excerpt(name)} cannot be a name: use --as with visible characters.")
    if len(name) > limits.NAME_CHARACTERS or len(quote(name, safe="")) > _QUOTED_NAME_BYTES:
        raise TunescopeError(f"The name {excerpt(name)} is too long: use --as with a shorter one.")


def add(store: Store, sources: Sequence[Source], *, replace: bool = False) -> Outcome:
    """Keeps all of the sources, or none. A name in use is an error, unless its content is the same."""
    names = [source.name for source in sources]
    for name in names:
        _check_name(name)
        if names.count(name) > 1:
            raise TunescopeError(f"Two of the sources would be named '{name}'. Add them one by one, with --as.")
    outcome = Outcome([], [])
    with store.changing():
        shipped = {source.name: source for source in shipped_sources()}
        present = shipped | {source.name: source for source in store.read().sources}
        taken = {*present, *store.names()}
        for source in sources:
            old = present.get(source.name)
            if old and old.same_content(source):
                outcome.already_there.append(source)
            elif source.name in shipped:
                raise TunescopeError(f"'{source.name}' ships with Tunescope, with other content. Name yours with --as.")
            elif source.name in taken and not replace:
                raise TunescopeError(
                    f"'{source.name}' is already there, with other content. Use --as for another name, or --replace."
                )
            else:
                outcome.added.append(source)
        if outcome.added:
            store.put(outcome.added)
    return outcome


def remove(store: Store, name: str) -> None:
    with store.changing():
        names = store.names()
        if name in names:
            store.delete(name)
        elif any(source.name == name for source in shipped_sources()):
            raise TunescopeError(f"'{name}' ships with Tunescope and cannot be removed.")
        else:
            known = f"Added so far: {listing(names)}." if names else "Nothing has been added."
            raise UnknownNameError(f"Nothing is named {excerpt(name)}. {known}")
