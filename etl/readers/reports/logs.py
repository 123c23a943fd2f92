"""Finds devices in the logs of llama.cpp and its relatives, Leela Zero, and CLBlast's own programs."""

import re
from collections.abc import Iterator
from itertools import pairwise

from etl.readers.console import ConsoleLine
from etl.readers.reports.device_strings import KNOWN_VENDORS, Mention, platform_text
from etl.readers.reports.wrapping import is_cut, message_may_be_wrapped, wrapped_error

# Every repeat is bounded, so that a search takes time linear in the line.
_QUOTED = r"[^']{0,250}+"
_PLATFORM = r"(?P<platform>[^:]{1,80}?)"
_TO_THE_END = r"(?P<open_name>\S.{0,250})"

# Lines that give a platform, a vendor or a type for the device on a later line.
_CONTEXT = [
    re.compile(rf"ggml_opencl: (?:selecting|selected|using) platform: '(?P<platform>{_QUOTED})'"),
    re.compile(r"Selected platform: (?P<platform>.{1,80})"),
    re.compile(rf"Device type '(?P<type>{_QUOTED})'; vendor '(?P<vendor>{_QUOTED})'"),
]
_SELECTED = [
    re.compile(rf"Device name '(?P<name>{_QUOTED})'; architecture '(?P<architecture>{_QUOTED})'"),
    re.compile(rf"Running on OpenCL device '(?P<name>{_QUOTED})'"),
    # CLBlast's tuners before 1.3.0.
    re.compile(rf"Device name: '(?P<name>{_QUOTED})'(?: \((?P<version>OpenCL .{{1,120}})\))?"),
    re.compile(rf"ggml_opencl: (?:selecting|using|default) device: '(?P<name>{_QUOTED})'"),
    re.compile(r"using device GPUOpenCL \((?P<name>.{1,250}?)\) (?:\(unknown id\) )?- \d"),
    re.compile(rf"Using Platform: {_PLATFORM} Device: {_TO_THE_END}"),
    re.compile(rf"Selected device: {_TO_THE_END}"),
]
_OFFERED = [
    re.compile(rf"ggml_opencl: device: '(?P<name>{_QUOTED})'"),
    re.compile(rf"Platform: ?\d{{1,3}} Device: ?\d{{1,3}} {{1,3}}- {_PLATFORM} with {_TO_THE_END}"),  # koboldcpp
]
_UNCLOSED = re.compile(r"(?:ggml_opencl: (?:selecting |using |default )?device: |on OpenCL device |Device name:? )'")

_TUNING_FILE = re.compile(r";OpenCL: (?P<device>.{1,300}) @ \d{1,6}MHz", re.IGNORECASE)
_VENDOR_IN_NAME = "The file does not separate the vendor from the device's name, so the name here holds both."


def _search(patterns: list[re.Pattern[str]], line: ConsoleLine) -> dict[str, str]:
    for pattern in patterns:
        if match := pattern.search(line.text):
            return {key: value for key, value in match.groupdict().items() if value is not None}
    return {}


def _open_name(name: str, line: ConsoleLine, following: ConsoleLine, width: int, file: str) -> str:
    """Cleans up and returns a device name that runs to the end of a log line, with no closing quote.

    Raises InputError if the line may be wrapped or truncated, since part of the name could then be missing.
    """
    is_followed_by_a_device = bool(_search(_SELECTED + _OFFERED, following))
    if is_cut(name) or (message_may_be_wrapped(line, following, width) and not is_followed_by_a_device):
        raise wrapped_error(file, line)
    return re.sub(r" FP16: \d$", "", name.strip())


def _tuned_device(line: ConsoleLine, vendor_and_name: str) -> Mention:
    """Reads the device in a Leela Zero tuning file, where only a space separates the vendor from the name."""
    for vendor in KNOWN_VENDORS:
        if vendor_and_name.startswith(f"{vendor} "):
            return Mention(line.number, vendor_and_name.removeprefix(f"{vendor} "), vendor)
    return Mention(line.number, vendor_and_name, remarks=(_VENDOR_IN_NAME,))


def logged_devices(lines: list[ConsoleLine], file: str) -> Iterator[Mention]:
    width = max(line.width for line in lines)
    context: dict[str, str] = {}
    for line, following in pairwise([*lines, ConsoleLine(0, "", 0)]):
        if given := _search(_CONTEXT, line):
            context = given
        elif tuned := _TUNING_FILE.search(line.text):
            yield _tuned_device(line, tuned["device"])
        elif given := (selected := _search(_SELECTED, line)) or _search(_OFFERED, line):
            name = given["name"] if "name" in given else _open_name(given["open_name"], line, following, width, file)
            # Newer llama.cpp appends the device's OpenCL version.
            name, has_version, version = name.partition(" (OpenCL ")
            version = f"OpenCL {version.removesuffix(')')}" if has_version else given.get("version", "")
            # A vendor and a type hold only for the [DEBUG] line that is printed with them.
            debug = context if "architecture" in given else {}
            if name.strip() or given.get("architecture"):
                yield Mention(
                    line.number,
                    name,
                    vendor=debug.get("vendor", ""),
                    type_bits=debug.get("type", ""),
                    architecture=given.get("architecture"),
                    platform=platform_text(given.get("platform", context.get("platform", "")).strip(), version),
                    is_selected=bool(selected),
                )
        elif _UNCLOSED.search(line.text):
            raise wrapped_error(file, line)
