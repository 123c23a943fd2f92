"""Fills in the files in templates/, which hold the fixed parts of generated code with `$name` placeholders."""

from collections.abc import Sequence
from pathlib import Path
from string import Template

_FOLDER = Path(__file__).with_name("templates")


def fill(template: str, **parts: str | Sequence[str]) -> str:
    """Returns the template with its placeholders replaced. Each part is a string or a list of lines."""
    texts = {key: (part if isinstance(part, str) else "\n".join(part)).rstrip("\n") for key, part in parts.items()}
    return Template((_FOLDER / f"{template}.in").read_text(encoding="ascii")).substitute(texts)
