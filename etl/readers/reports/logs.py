"""Finds the devices in any program's log, with their OpenCL platforms, and the one that the program uses."""

import re
from collections.abc import Container, Iterator

from etl.readers.console import ConsoleLine
from etl.readers.reports.device_strings import KNOWN_VENDORS, Mention, Standing, platform_text
from etl.readers.reports.guesses import PLATFORM, guessed_devices, use_fullest_names
from etl.readers.reports.wrapping import wrapped_error

_QUOTED = r"'(?P<name>[^']{0,250}?)(?: \((?P<version>OpenCL [^']{1,99})\))?(?:'|(?P<unclosed>$))"
_ARCHITECTURE = r"; architecture '(?P<architecture>[^']{0,250})'"
_VENDOR = "|".join(map(re.escape, KNOWN_VENDORS))
# These lines delimit the driver's strings, so the name need not be a known one. Every repeat is bounded.
_EXACT = [
    re.compile(rf"(?:(?i:opencl):? (?:\w+ )?device|Device name):? {_QUOTED}(?:{_ARCHITECTURE})?"),
    re.compile(  # KataGo
        r"OpenCL Device \d+: (?P<name>.{1,250}?) \((?P<vendor>(?:[^()]|\(R\)){1,60}+)\) "
        r"(?:\(score (?P<score>\d{1,9})\)|OpenCL (?:.{1,120} \(Extensions:(?P<extensions>[\w ]{0,9999}+)\))?)"
    ),
    re.compile(rf";(?i:OpenCL): (?P<vendor>{_VENDOR}|\w+) (?P<name>.{{1,250}}) @ \d{{1,6}}MHz"),  # Leela Zero
]
# CLBlast's verbose builds print this on the line above the name.
_TYPE_AND_VENDOR = re.compile(r"Device type '(?P<type>[^']{0,250})'; vendor '(?P<vendor>[^']{0,250})'")
# The thousands in KataGo's score give the type. A CPU has none, even if it has a second type bit, which Apple's lack.
_TYPE_SCORES = {1000: "GPU", 500: "accelerator", 200: "GPU, Default", 50: "default"}
_IN_USE = re.compile(
    r"\b(?:using|select(?:ed|ing)|chosen?|picked|running on|active|in use|default device)\b|Device name:? '", re.I
)
_NOT_IN_USE = re.compile(r"\b(?:skip|ignor|disabled|discard|unused|unsupported|not (?:us|select|in use))", re.I)
_BANNER = re.compile("running on(?!.{0,20}device)", re.IGNORECASE)
_NUMBER = re.compile(r"(?:\b(?:device|gpu)(?: id)?[ :=#]{0,3}|\[)(\d)\b", re.IGNORECASE)


def _platforms(lines: list[ConsoleLine]) -> Iterator[str]:
    """Yields each line's platform: the one on it or heading its list of devices, or else the only one in the text."""
    named = {name for line in lines if "platform" in line.text.lower() for name in PLATFORM.findall(line.text)}
    only = current = named.pop() if len(named) == 1 else ""
    for line in lines:
        if match := PLATFORM.search(line.text):
            current = match[0]
        elif re.search("[A-Za-z]", line.text) and not re.search(r"device\b(?!\(s\))", line.text, re.IGNORECASE):
            current = only
        yield current


def _exact_device(line: ConsoleLine, above: ConsoleLine, platform: str, file: str) -> Mention | None:
    if not (match := next(filter(None, (pattern.search(line.text) for pattern in _EXACT)), None)):
        return None
    given = {key: value for key, value in match.groupdict().items() if value is not None}
    if "unclosed" in given:
        raise wrapped_error(file, line)
    if debug := _TYPE_AND_VENDOR.search(above.text):
        given |= debug.groupdict()
    if "score" in given:
        given["type"] = _TYPE_SCORES.get(int(given["score"]) // 1000 % 5000, "CPU" if platform == "Apple" else "")
    strings = given["name"], given.get("vendor", ""), given.get("type", ""), given.get("architecture")
    platform = platform_text(platform, given.get("version", ""))
    return Mention(line.number, *strings, extensions=given.get("extensions", ""), platform=platform)


def logged_devices(lines: list[ConsoleLine], listed: Container[str], file: str) -> list[Mention]:
    """Returns the devices that the lines name. If a report in the text has `listed` names, nothing is guessed."""
    width, mentions = max(line.width for line in lines), []
    # "Using device 1" refers to a list. In a list such as ArrayFire's, [1] is the device in use and -0- another.
    chosen = {number for line in lines if _IN_USE.search(line.text) for number in _NUMBER.findall(line.text)}
    has_markers = any(re.search(r"(?:^|\s)-\d- ", line.text) for line in lines)
    for place, (line, platform) in enumerate(zip(lines, _platforms(lines), strict=True)):
        is_in_use, value = bool(_IN_USE.search(line.text)), line.text.rpartition(": ")[2].strip()
        if exact := _exact_device(line, lines[place - 1], platform, file):
            found = [exact] if exact.name.strip() or exact.architecture else []
        elif listed:
            found = [Mention(line.number, value, platform=platform)] if is_in_use and value in listed else []
        else:
            found = list(guessed_devices(lines[place : place + 3], width, platform, file))
            if number := _NUMBER.search(line.prefix + line.text):
                is_in_use |= number[1] in chosen or (has_markers and number[0].startswith("["))
        is_skipped, is_banner = (found and pattern.search(line.text) for pattern in (_NOT_IN_USE, _BANNER))
        for mention in found:
            if is_skipped or (is_in_use and not (is_banner and mention.standing == Standing.CPU)):
                mention.standing = Standing.SKIPPED if is_skipped else Standing.IN_USE
        mentions += found
    use_fullest_names([mention for mention in mentions if mention.is_guess])
    return mentions
