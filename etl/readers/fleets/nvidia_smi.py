"""Reads the list of cards that `nvidia-smi -L` prints, from one machine or from several."""

import re

from etl.errors import InputError
from etl.readers.console import console_lines
from etl.readers.fleets.tables import has_report_fields
from etl.readers.reports.device_strings import Mention

# A tool that runs a command on many machines puts the host's name in front. The slices of a card (MIG) have lines of
# their own, which do not match.
_CARD = re.compile(r"\s*+(?:[\w.-]++:? ++)?GPU \d{1,3}: (?P<name>[^(]++)(?P<uuid>\(UUID: )?")


def listed_cards(text: str, file: str) -> list[Mention]:
    """Returns the cards, or nothing if the text is not such a list or also has what an OpenCL driver reported."""
    if "(UUID: " not in text or "opencl" in text.lower() or has_report_fields(text):
        return []
    cards = []
    for line in console_lines(text):
        if not (card := _CARD.match(line.text)):
            continue
        if not card["uuid"]:
            raise InputError(file, "this line is cut off before its UUID, so the name may be cut too", line.number)
        cards.append(Mention(line.number, card["name"].strip(), "NVIDIA", "GPU"))
    return cards
