"""Reproduces the file names and C++ lines that CLBlast's table generator writes."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import attrgetter

from etl.clblast.kernels import kernel_name
from etl.clblast.names import NAME_LENGTH, PRECISIONS, TYPE_CONSTANTS
from etl.records import DEFAULT, Device, Parameters, parse_parameters

TABLE_FOLDER = "src/database/kernels"
VALUES = 16
HEAD_LINES = 14
_FILE_NAME = re.compile(rf"(?:^|/)(\w+)_({'|'.join(map(str, PRECISIONS))})\.hpp$", re.IGNORECASE)


def c_string(text: str) -> str:
    """Returns text as a C string literal. Quotes, line breaks, trigraphs and non-ASCII bytes are escaped in octal."""
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda byte: b"\\%03o" % byte[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'


def table_path(kernel: str, precision: int) -> str:
    family = re.sub(r"\W", "", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kernel)).lower()
    return f"{TABLE_FOLDER}/{family}/{family}_{precision}.hpp"


def table_at(path: str) -> tuple[str, int] | None:
    """Returns the kernel and precision of a table file, judging by its name, or None for any other name."""
    match = _FILE_NAME.search(path)
    return (kernel_name(match[1].title().replace("_", "")), int(match[2])) if match else None


def type_constant(device_type: str) -> str:
    return next((constant for constant, name in TYPE_CONSTANTS.items() if name == device_type), "kDeviceTypeAll")


def entry_line(device: str, parameters: Parameters) -> str:
    padded = device + " " * (NAME_LENGTH - len(device.encode(errors="replace")))
    name = "kDeviceNameDefault".ljust(NAME_LENGTH + 8) if device == DEFAULT else f"Name{{{c_string(padded)}}}"
    values = [*parameters.values(), *[0] * (VALUES - len(parameters))]
    return f"          {{ {name}, Params{{ {', '.join(map(str, values))} }} }},"


def body_lines(entries: Mapping[Device, str]) -> Iterator[tuple[str, Device]]:
    """Yields each line of C++ in a table's body, with the device whose entry is on that line.

    A line that opens a block comes with the block's first device, and a line that closes it with the last.
    """
    for (vendor, device_type), of_vendor in groupby(sorted(entries), attrgetter("vendor", "device_type")):
        owners = list(of_vendor)
        yield (
            "    { // " + ("Default" if vendor == DEFAULT else f"{c_string(f'{vendor} {device_type}s')[1:-1]}"),
            owners[0],
        )
        yield f"      {type_constant(device_type)}, {c_string(vendor)}, {{", owners[0]
        for architecture, of_architecture in groupby(owners, lambda owner: owner.architecture):
            group = list(of_architecture)
            yield f"        {{ {c_string(architecture)}, {{", group[0]
            yield from ((entry_line(owner.device, parse_parameters(entries[owner])), owner) for owner in group)
            yield "        } },", group[-1]
        yield "      }", owners[-1]
        yield "    },", owners[-1]


def numbered_as_in_file(entries: Mapping[Device, str]) -> list[str]:
    """Returns the lines of a table's body, preceded by blank lines in place of the file's header.

    The padding gives a diff of two such lists roughly the line numbers of the real file. The diff's context never
    reaches the blank lines.
    """
    return [*[""] * HEAD_LINES, *(line for line, _ in body_lines(entries))]
