"""Judges the cells of a fleet's table: whether one names a device, and whether others fit the device in their row.

`vendor`, `device_type` and `architecture` return the cell as a driver would spell it. They raise ValueError, with the
cause, for a cell that holds something else.
"""

import re
import unicodedata
from functools import lru_cache

from etl.clblast.names import VENDOR_RENAMES, fold, typed_architecture, without_driver_marks
from etl.hardware import products
from etl.hardware.families import family, generation
from etl.hardware.names_in_text import names_in
from etl.readers.device_names import too_long
from etl.readers.reports.device_strings import KNOWN_VENDORS, library_type
from etl.records import DEFAULT
from etl.wording import excerpt

_NOT_KNOWN = ("", "unknown", "na", "nan", "null", "notsupported")
_NO_DEVICE = (*_NOT_KNOWN, "none", "no", "nogpu")
_NO_ARCHITECTURE = ("default", "none")

_QUANTITY = re.compile(r"^\d{1,2} ?[x×] (?=\S)| \(?[x×]\d{1,2}\)?$")
_BARE_MODEL = re.compile(r"\d{3,4}(?: ?(?:ti|super|xtx?|gre)){0,2}", re.IGNORECASE)
# Words that start a product's name, and that `products.guess` knows only with a model after them.
_SERIES = re.compile(r"tesla|grid|titan|rx|gt|arc|iris|core|apple|arm|mesa|\d+th|(?:pthread|cpu)-.*", re.IGNORECASE)
# The makers of boards, and lspci's form, in which the product follows the chip in brackets.
_RESOLD = re.compile(
    r"^(?:asus|asrock|colorful|dell|evga|gainward|galax|gigabyte|hp|inno3d|kfa2|leadtek|lenovo|msi|palit|pny"
    r"|powercolor|sapphire|sparkle|xfx|zotac)\b|\w \[(?:geforce|quadro|tesla|rtx|radeon|arc)",
    re.IGNORECASE,
)
_INDEX = re.compile(r"(?:gpu|card|cuda)?[ :#]?\d{1,2}(?:[.,]0+)?", re.IGNORECASE)
# One word that has a digit or a separator, as in node12 or alice-pc.
_HOST_NAME = re.compile(r"(?=.*[\d_.-])[\w.-]+")
# Signs that a cell with a product's name in it is a numbered host, a driver's version, an architecture or a message.
_NOT_A_PRODUCT = re.compile(r"^\S+[-_]\d{1,2}$|\w\.\w|^gfx\S+$|^OpenCL C |: |[=;?!{}<>|\t]|[a-z]\.$")
_COMPANY_WORDS = re.compile(r"\(r\)|\b(?:corp|corporation|inc|ltd|limited|technologies)\b", re.IGNORECASE)
_VENDOR_ALIASES = {"ati": "AMD", "amdati": "AMD", "advancedmicrodevicesamdati": "AMD"}
# These drivers report their own name as the vendor of other companies' hardware.
_OTHER_DRIVERS = re.compile(r"mesa|nouveau|freedreno|clvk|pocl|unknownvendor|0x[0-9a-f]+$")
_TYPE_WORDS = re.compile(r"(?:cldevicetype|gpu|cpu|accelerator|default|custom|discrete|dedicated|integrated)+")
_HOST_ARCHITECTURE = re.compile(r"x86(?:64)?|x64|amd64|i[36]86|aarch64|arm(?:64|v\d\w*)|ppc64\w*|riscv64|(?:32|64)bit")
# A spreadsheet saves 8.6 as 8,6 or 8.60, and 8.0 as 8. Compilers write 86.
_CAPABILITY = re.compile(r"(?:sm|cc|compute)?[ _]?(?:(1\d|[1-9])(?:[.,](\d)0*)?|(\d{1,2})(\d)(?:[.,]0+)?)")
_EXPONENT = re.compile(r"\d\.\d{1,9}e\+0[01]")
_DATE = re.compile(r"(?:\d{4}-)?(\d\d?|[^\W\d]{3,9})[-./ ]{1,2}(\d\d?|[^\W\d]{3,9})(?:[-./ ]{1,2}\d{2,4})?\.?")
# How the first nine months begin in English, German, French, Spanish, Italian and Dutch.
_MONTHS = ("ja|ene|gen", "f", "m[aä]r|mrz|mrt", "a[pvb]r", "ma[yig]|mei", "jun|juin|giu", "jul|juil|lug", "a[ugo]", "s")


def is_blank(cell: str) -> bool:
    """Returns whether a cell is empty, or says that its value is not known."""
    return fold(cell) in _NOT_KNOWN


def device_name(cell: str) -> str:
    """Returns the name in a device's cell without a quantity such as `2x`, or "" if the cell says there is none."""
    return "" if fold(cell) in _NO_DEVICE else _QUANTITY.sub("", cell)


def product_in(name: str) -> str:
    """Returns the product that a shop's or lspci's name stands for: `ASUS TUF RTX 3090 OC` is an RTX 3090.

    Any other name is returned unchanged. Raises ValueError if it names several cards.
    """
    found = [match[0] for match in names_in(without_driver_marks(name)) if match["model"]]
    if len(set(found)) > 1:
        raise ValueError(f"{excerpt(name)} names several devices. Give each a row of its own")
    # lspci separates with slashes the products that share a chip, and the card may be any of them.
    return found[0] if found and _RESOLD.search(name) and "/" not in name.rpartition("[")[2] else name


def is_index(cell: str) -> bool:
    return _INDEX.fullmatch(cell) is not None


@lru_cache(maxsize=4096)
def _guess(name: str) -> products.Guess:
    """Works like `products.guess`, but also knows a card by its model number alone, as in `3090`."""
    spellings = [f"{series} {name}" for series in ("RTX", "GTX", "RX")] if _BARE_MODEL.fullmatch(name) else []
    return next((guess for guess in map(products.guess, spellings) if guess.architecture), products.guess(name))


@lru_cache(maxsize=4096)
def kind_of_device(name: str) -> str:
    """Returns GPU, CPU or accelerator if the text is the name of such a product, and otherwise ""."""
    if too_long([name]) or _NOT_A_PRODUCT.search(without_driver_marks(name)) or _known_vendor(name):
        return ""
    guess = _guess(name)
    if " " in name or guess.possible_architectures:
        return guess.device_type
    # A single word may be a host's name or a brand, so it must hold a model.
    has_model = guess.architecture and any(map(str.isdigit, name))
    return guess.device_type if has_model and not re.match("cpu|pthread|basic", name) else ""


def is_only_a_product(cell: str) -> bool:
    """Returns whether a cell is a product's name from its first word on, unlike a log's line that mentions one.

    A model number alone does not count, since it could as well be a room or an asset number.
    """
    name = device_name(cell.strip(' "'))
    if not kind_of_device(name) or name.isdigit():
        return False
    first_word, _, rest = name.partition(" ")
    return bool(_guess(first_word).vendor or _SERIES.fullmatch(first_word) or not kind_of_device(rest))


def is_host_or_index(name: str) -> bool:
    if is_index(name):
        return True
    return _HOST_NAME.fullmatch(name) is not None and _guess(name).architecture in ("", DEFAULT)


def _company(text: str) -> str:
    return fold(_COMPANY_WORDS.sub("", text))


@lru_cache(maxsize=4096)
def _known_vendor(cell: str) -> str:
    """Returns the driver's spelling of a chip's maker, or "" if the cell names none."""
    exact = (known for known in KNOWN_VENDORS if fold(known) == fold(cell))
    alike = (VENDOR_RENAMES.get(known, known) for known in reversed(KNOWN_VENDORS) if _company(known) == _company(cell))
    return next(exact, "") or next(alike, "") or _VENDOR_ALIASES.get(_company(cell), "")


def vendor(cell: str, name: str) -> str:
    """The maker of a board or a computer is not a vendor: a driver reports the maker of the chip."""
    known, guess = _known_vendor(cell), _guess(name)
    if _OTHER_DRIVERS.match(fold(cell)) or (known and guess.device_type == "CPU"):
        return known or cell
    is_another = guess.vendor and _company(VENDOR_RENAMES.get(known, known or cell)) != _company(guess.vendor)
    if is_another or (not known and guess.device_type == "CPU"):
        raise ValueError(f"{excerpt(cell)} is not the maker of the chip")
    return known or cell


def device_type(cell: str, name: str) -> str:
    kind = library_type(cell) if _TYPE_WORDS.fullmatch(fold(cell)) else ""
    if not kind:
        raise ValueError(f"{excerpt(cell)} is not an OpenCL device type, such as GPU, CPU or accelerator")
    if kind != DEFAULT and kind_of_device(name) not in ("", kind):
        raise ValueError(f"{excerpt(cell)} is not the OpenCL device type of {excerpt(name)}")
    return cell


def _day_or_month(text: str) -> str:
    if text.isdigit():
        return text.lstrip("0")
    return next((str(number) for number, start in enumerate(_MONTHS, 1) if re.match(start, text)), "")


def _capabilities(text: str) -> list[str]:
    """Returns the NVIDIA architectures that a spreadsheet may have turned into this number or date."""
    if number := _CAPABILITY.fullmatch(text):
        return [f"SM{number[1] or number[3]}.{number[2] or number[4] or 0}"]
    if date := _DATE.fullmatch(text.removesuffix(" 00:00:00")):
        first, second = map(_day_or_month, date.groups())
        return [f"SM{first}.{second}", f"SM{second}.{first}"] if first and second else []
    return []


def architecture(cell: str, name: str) -> str | None:
    """Returns "" if the cell says that the driver reports no architecture, and None if it names only a family."""
    if fold(cell) in _NO_ARCHITECTURE:
        return ""
    guess, text = _guess(name), unicodedata.normalize("NFKC", cell).strip("'=\"").lower()
    if _EXPONENT.fullmatch(text):
        text = f"{float(text):g}"
    expected = [each for each in (guess.architecture, *guess.possible_architectures) if each]
    readings = _capabilities(text)
    if agreeing := [reading for reading in readings if reading in expected]:
        return agreeing[0]
    if any(fold(family(each)).startswith(fold(cell)) for each in expected):
        return None
    # A date needs the name to confirm it, and a number without a point must at least not contradict the name.
    is_plain = len(readings) == 1 and not (expected and text.isdigit())
    spelled = readings[0] if is_plain else typed_architecture(cell)
    is_foreign = _HOST_ARCHITECTURE.fullmatch(fold(cell)) or (readings and not is_plain)
    if spelled.startswith("SM") and generation(spelled):
        fits = guess.vendor in ("", "NVIDIA")
    else:
        is_free = not expected and guess.vendor != "NVIDIA"
        fits = not is_foreign and (is_free or spelled in expected or generation(spelled) is not None)
    if not fits:
        raise ValueError(f"{excerpt(cell)} is not an architecture as CLBlast names them, such as SM8.6 or gfx1030")
    return spelled


def is_architecture_of(cell: str, name: str) -> bool:
    """Returns whether a cell gives the architecture that the name implies. A whole number may be a coincidence."""
    try:
        return not cell.isdigit() and architecture(cell, name) == (_guess(name).architecture or DEFAULT)
    except ValueError:
        return False
