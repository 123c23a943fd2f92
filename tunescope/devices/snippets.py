"""Entries as code: OverrideParameters calls, and lines for CLBlast's tables.

Kernel and parameter names are identifiers, which the readers check. Device strings occur only as escaped literals.
"""

import json
from collections.abc import Callable, Sequence

import pandas as pd

from etl.clblast.layout import c_string, entry_line, table_path, type_constant
from etl.clblast.names import PRECISIONS
from etl.records import Device, parse_parameters

# A kernel, a precision, its parameters, and the kind of evidence for them.
Chosen = Sequence[tuple[str, int, dict[str, int], str]]

CURRENT = "what the device gets now"


def _cpp(chosen: Chosen, _: Device) -> str:
    lines = [
        "#include <clblast.h>",
        "",
        "// Call once per device, before its first CLBlast routine.",
        "clblast::StatusCode OverrideTuning(cl_device_id device) {",
        "  auto status = clblast::StatusCode::kSuccess;",
    ]
    for kernel, precision, parameters, evidence in chosen:
        pairs = ", ".join(f"{{{c_string(name)}, {value}}}" for name, value in parameters.items())
        lines += [
            f"  // {evidence}",
            f"  status = clblast::OverrideParameters(device, {c_string(kernel)}, "
            f"clblast::Precision::{PRECISIONS[precision].constant},",
            f"      {{{pairs}}});",
            "  if (status != clblast::StatusCode::kSuccess) return status;",
        ]
    return "\n".join([*lines, "  return status;", "}"])


def _c(chosen: Chosen, _: Device) -> str:
    lines = [
        "#include <clblast_c.h>",
        "",
        "/* Call once per device, before its first CLBlast routine. */",
        "CLBlastStatusCode override_tuning(cl_device_id device) {",
        "  CLBlastStatusCode status = CLBlastSuccess;",
    ]
    for kernel, precision, parameters, evidence in chosen:
        constant = f"CLBlastPrecision{PRECISIONS[precision].constant[1:]}"
        lines += [
            f"  {{ /* {evidence} */",
            f"    const char* names[] = {{{', '.join(map(c_string, parameters))}}};",
            f"    const size_t values[] = {{{', '.join(map(str, parameters.values()))}}};",
            f"    status = CLBlastOverrideParameters(device, {c_string(kernel)}, {constant},",
            f"                                       {len(parameters)}, names, values);",
            "    if (status != CLBlastSuccess) return status;",
            "  }",
        ]
    return "\n".join([*lines, "  return status;", "}"])


def _python(chosen: Chosen, _: Device) -> str:
    lines = [
        "import pyclblast",
        "",
        "",
        "def override_tuning(device):",
        '    """Call once with the pyopencl device, before its first CLBlast routine."""',
    ]
    for kernel, precision, parameters, evidence in chosen:
        lines.append(f"    # {evidence}")
        lines.append(
            f"    pyclblast.override_parameters(device, {json.dumps(kernel)}, {precision}, {json.dumps(parameters)})"
        )
    return "\n".join(lines)


def _table_lines(chosen: Chosen, device: Device) -> str:
    place = (
        f"{type_constant(device.device_type)}, {c_string(device.vendor)}, architecture {c_string(device.architecture)}"
    )
    lines = [f"// Each line goes under {place}."]
    for kernel, precision, parameters, evidence in chosen:
        lines += [f"// {table_path(kernel, precision)}: {evidence}", entry_line(device.device, parameters)]
    return "\n".join(lines)


# Each form's title, its language for highlighting, its file name, and its writer.
FORMS: dict[str, tuple[str, str, str, Callable[[Chosen, Device], str]]] = {
    "cpp": ("C++", "cpp", "tuning.cpp", _cpp),
    "c": ("C", "c", "tuning.c", _c),
    "python": ("pyclblast", "python", "tuning.py", _python),
    "table": ("Table lines", "cpp", "table-lines.txt", _table_lines),
}


def snippet(form: str, rows: pd.DataFrame, device: Device) -> str:
    """Code for rows with a kernel, a precision and parameters."""
    chosen = [
        (row.kernel, row.precision, parse_parameters(row.parameters), getattr(row, "evidence", CURRENT))
        for row in rows.itertuples()
        if row.parameters
    ]
    return FORMS[form][3](chosen, device) + "\n"


def worth_overriding(suggestions: pd.DataFrame) -> pd.DataFrame:
    """Each table's first candidate, unless the device already gets it."""
    return suggestions[(suggestions["rank"] == 1) & ~suggestions["is_current"]]
