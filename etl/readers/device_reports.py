"""What users have about their device: the output of clinfo, of CLBlast's diagnostics, or its [DEBUG] lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from etl.clblast.names import PRECISION_EXTENSIONS, device_type
from etl.errors import InputError
from etl.readers.timing_json import is_json
from etl.readers.timings import read_timings
from etl.records import Device


class Limits(NamedTuple):
    """What a device allows; None or empty where that is not known."""

    threads: int | None = None
    local_bytes: int | None = None
    shape: tuple[int, ...] = ()
    lacks_precisions: tuple[int, ...] = ()


class Report(NamedTuple):
    """A device as CLBlast would name it. Its vendor is empty if the text gives only a name."""

    device: Device
    limits: Limits = Limits()
    is_apple_cpu: bool = False
    # The fields of `device` that the text leaves open. An empty architecture that is not among them means none.
    unknown: tuple[str, ...] = ()
    # The OpenCL platform's name, as a clue to those fields.
    platform: str = ""


# Each field's label in clinfo, clinfo --raw, AMD's clinfo and clblast_test_diagnostics.
_LABELS = {
    "name": r"Device Name|CL_DEVICE_NAME|Name(?=:)|(?:[`+|]-- )?Device #\d+",
    "vendor": r"Device Vendor(?! ID)|CL_DEVICE_VENDOR|Vendor(?=:)",
    "type": r"Device Type|CL_DEVICE_TYPE",
    "architecture": r"Device architecture",
    "capability": r"Compute Capability \(NV\)",
    "major": r"CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV",
    "minor": r"CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV",
    "board": r"Device Board Name \(AMD\)|CL_DEVICE_BOARD_NAME_AMD|Board name",
    "language": r"Device OpenCL C Version|CL_DEVICE_OPENCL_C_VERSION",
    "threads": r"Max work group size(?! \()|CL_DEVICE_MAX_WORK_GROUP_SIZE",
    "shape": r"Max work item sizes|CL_DEVICE_MAX_WORK_ITEM_SIZES",
    **{f"shape{axis}": rf"Max work items\[{axis}\]|- Max work item size #{axis}" for axis in range(3)},
    "local": r"Local memory size(?! per)|CL_DEVICE_LOCAL_MEM_SIZE",
    "extensions": r"(?:Device )?Extensions(?! with)|CL_DEVICE_EXTENSIONS",
}
_FIELD = re.compile(
    r"[\s>]*(?:\[[^\]]*\]\s*|\* )?(?:"
    + "|".join(f"(?P<{field}>{label})" for field, label in _LABELS.items())
    + r")(?::|\s|$)",
    re.IGNORECASE,
)
_DEBUG = re.compile(
    r"Device type '(?P<type>.*)'; vendor '(?P<vendor>.*)'"
    r"|Device name '(?P<name>.*)'; architecture '(?P<architecture>.*)'"
)
# Sections that repeat a device's name in another role, and the lines that end them.
_SKIP_FROM = re.compile(r"NULL platform behavior|--- OpenCL device naming", re.IGNORECASE)
_SKIP_UNTIL = re.compile(
    r"Number of (?:platforms|devices)|ICD loader|--- CLBlast device naming|\[DEBUG\]", re.IGNORECASE
)


def _fields(text: str) -> Iterator[tuple[str, str]]:
    lines, skipping = [line[:20_000] for line in text.split("\n")], False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        skipping = bool(_SKIP_FROM.search(line)) or (skipping and not _SKIP_UNTIL.search(line))
        if skipping:
            continue
        if debug := _DEBUG.search(line[:500]):
            yield from ((field, value) for field, value in debug.groupdict().items() if value is not None)
        elif (match := _FIELD.match(line)) and match.lastgroup:
            value = line[match.end() :].strip()
            yield match.lastgroup, following if match.lastgroup == "extensions" and not value else value


def _blocks(text: str) -> Iterator[dict[str, str]]:
    """The fields of each device. One ends where a field comes a second time."""
    block: dict[str, str] = {}
    for field, value in _fields(text):
        if field in block:
            yield block
            block = {}
        block[field] = value
    yield block


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,18}", text)))


def _report(block: dict[str, str]) -> Report:
    name, vendor, extensions = block["name"], block.get("vendor", ""), block.get("extensions", "")
    kinds = re.findall("GPU|CPU|accelerator", block.get("type", ""), re.IGNORECASE)
    kind = device_type(kinds[0]) if kinds else block.get("type", "")
    architecture = block.get("architecture", "")
    if "architecture" not in block:
        if "capability" in block or "major" in block:
            architecture = "SM" + block.get("capability", f"{block.get('major')}.{block.get('minor')}")
        elif "board" in block and (not extensions or "cl_amd_device_attribute_query" in extensions):
            architecture, name = name, block["board"]
        elif vendor == "QUALCOMM" and kind == "GPU":
            architecture = block.get("language", "")
    lacks = [one for one, extension in PRECISION_EXTENSIONS.items() if extension not in extensions]
    limits = Limits(
        next(iter(_numbers(block.get("threads", ""))), None),
        next(iter(_numbers(block.get("local", ""))), None),  # bytes, also where the diagnostics print "KB"
        _numbers(" ".join(block.get(field, "") for field in ("shape", "shape0", "shape1", "shape2"))),
        tuple(lacks) if "cl_" in extensions else (),
    )
    return Report(Device(vendor, kind, architecture, name), limits, kind == "CPU" and "cl_APPLE_" in extensions)


def read_reports(text: str, file: str) -> list[Report]:
    """Every device in the text, once. A single line that is no field is taken for a name."""
    if is_json(text):
        return list(dict.fromkeys(Report(Device(*stage[:4])) for stage in read_timings(text, file)))
    reports = list(dict.fromkeys(_report(block) for block in _blocks(text) if block.get("name")))
    if not reports and len(lines := text.strip().splitlines()) == 1:
        return [Report(Device("", "", "", lines[0]))]
    if not reports:
        cause = (
            "names no device. Expected the output of clinfo or clblast_test_diagnostics, [DEBUG] lines or a tuner file"
        )
        raise InputError(file, cause)
    return reports
