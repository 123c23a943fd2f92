"""Finds devices in KataGo's log, which numbers the devices of all platforms in one list."""

import re
from collections.abc import Iterator
from itertools import pairwise

from etl.readers.console import ConsoleLine
from etl.readers.reports.device_strings import KNOWN_VENDORS, Mention, platform_text
from etl.readers.reports.wrapping import is_cut, may_continue, wrapped_error

_PLATFORM = re.compile(r"(?:Found|Creating context for) OpenCL Platform(?: \d{1,3})?: (?P<platform>.{1,250})")
_COUNT = re.compile(r"Found (?P<count>\d{1,2}) device\(s\) on platform")
_DEVICE = re.compile(r"(?P<verb>Found|Using) OpenCL Device (?P<index>\d{1,3}): (?P<rest>.*)")
# A name may end in parentheses of its own, and a vendor may hold "(R)".
_NAME_AND_VENDOR = r"(?P<name>.{1,250}?) \((?P<vendor>(?:[^()]|\(R\)){1,60}+)\)"
_FOUND = re.compile(rf"{_NAME_AND_VENDOR} \(score (?P<score>\d{{1,9}})\)")
_USING = re.compile(
    rf"{_NAME_AND_VENDOR}(?: (?P<version>OpenCL .{{1,120}}?)(?: \(Extensions:(?P<extensions>.*))?)?\s*$"
)
_LABELLED = re.compile(r"[^()]{1,60}: ")

# KataGo's device score is a multiple of five million for the vendor, plus one of these values for the type, plus less
# than 1000 for the version. A CPU adds 0 even if it has a second type bit, so its type remains unknown. The exception
# is Apple's platform, whose CPUs have no second bit.
_VENDOR_SCORE_STEP = 5_000_000
_TYPE_SCORES = {1_000_000: "GPU", 500_000: "accelerator", 200_000: "GPU, Default", 50_000: "default"}


def _type(score: int) -> str:
    return _TYPE_SCORES.get(score % _VENDOR_SCORE_STEP - score % 1000, "")


def _used_device(line: ConsoleLine, following: ConsoleLine, rest: str, platform: str, file: str) -> Mention:
    """Reads the device from a "Using OpenCL Device" line."""
    match = _USING.match(rest.rstrip())
    if match and (match["version"] or match["vendor"] in KNOWN_VENDORS):
        extensions = match["extensions"] or ""
        return Mention(
            line.number,
            match["name"],
            match["vendor"],
            extensions=extensions if extensions.endswith(")") else "",
            platform=platform_text(platform, match["version"] or ""),
        )
    # KataGo always prints the vendor, so this line was either wrapped or shortened by hand.
    if is_cut(rest) or (may_continue(following) and not _LABELLED.match(following.text)):
        raise wrapped_error(file, line)
    return Mention(line.number, rest.strip(), platform=platform)


def katago_devices(lines: list[ConsoleLine], file: str) -> Iterator[Mention]:
    platforms: dict[str, None] = {}
    platform_of_device: list[str] = []
    listed: dict[int, Mention] = {}
    latest_platform = ""
    for line, following in pairwise([*lines, ConsoleLine(0, "", 0)]):
        if match := _PLATFORM.search(line.text):
            latest_platform = match["platform"].strip()
            platforms[latest_platform] = None
        elif match := _COUNT.search(line.text):
            platform_of_device += [latest_platform] * int(match["count"])
        elif (match := _DEVICE.search(line.text)) and match["rest"].strip():
            index = int(match["index"])
            platform = latest_platform if len(platforms) == 1 else ""
            if index < len(platform_of_device):
                platform = platform_of_device[index]
            if match["verb"] == "Found":
                if not (device := _FOUND.match(match["rest"])):
                    raise wrapped_error(file, line)
                kind = _type(int(device["score"])) or ("CPU" if platform.startswith("Apple") else "")
                listed[index] = Mention(line.number, device["name"], device["vendor"], kind, platform=platform)
                yield listed[index]
                continue
            used = _used_device(line, following, match["rest"], platform, file)
            if index in listed and listed[index].name.startswith(used.name):
                used.name, used.vendor = listed[index].name, listed[index].vendor
                used.type_bits = listed[index].type_bits
            used.is_selected = True
            yield used
