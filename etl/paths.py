"""Where the shipped data and the user's data are."""

import os
from pathlib import Path

from platformdirs import user_data_path

_PACKAGE = Path(__file__).resolve().parent

# A wheel carries data/ inside the package; a clone has it at the top.
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"
SQL = _PACKAGE / "sql"


def home() -> Path:
    """Returns the folder that holds the sources that a user added, and the warehouse."""
    chosen = os.environ.get("TUNESCOPE_HOME")
    return Path(chosen).expanduser().absolute() if chosen else user_data_path("tunescope", appauthor=False)
