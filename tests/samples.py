"""Small inputs in the formats that Tunescope reads."""

import io
import json
import tarfile
import zipfile
from itertools import groupby

from etl.clblast.names import PRECISIONS, TYPE_CONSTANTS
from etl.records import GLOBAL_DEFAULT, Device, Entry, format_parameters, parse_parameters

HOSTILE = '=1+1 <b>x</b> ![a](//h/i) "q" \\ \'; :red[z]'

ENTRIES = [
    Entry("Xdot", 32, "Acme", "GPU", "A1", "Rocket  One", "WGS1=128 WGS2=32"),
    Entry("Xdot", 32, "Acme", "GPU", "A1", "Rocket Two", "WGS1=256 WGS2=32"),
    Entry("Xdot", 32, "Acme", "GPU", "A1", "default", "WGS1=128 WGS2=64"),
    Entry("Xdot", 32, "Acme", "GPU", "default", "default", "WGS1=64 WGS2=64"),
    Entry("Xdot", 32, "default", "default", "default", "default", "WGS1=32 WGS2=32"),
]


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def table_text(entries=ENTRIES):
    """One table, laid out as CLBlast's generator does."""
    kernel, precision = entries[0][:2]
    types = {value: key for key, value in TYPE_CONSTANTS.items()}
    names = ", ".join(map(quoted, parse_parameters(entries[0].parameters)))
    lines = [
        "// A table for the tests.",
        "namespace clblast {",
        "namespace database {",
        f"const DatabaseEntry {kernel}{PRECISIONS[precision].constant[1:]} = {{",
        f'  "{kernel}", Precision::{PRECISIONS[precision].constant}, {{{names}}}, {{',
    ]
    for (vendor, kind), of_vendor in groupby(entries, lambda entry: entry[2:4]):
        lines += ["    { // a vendor", f"      {types[kind]}, {quoted(vendor)}, {{"]
        for architecture, group in groupby(of_vendor, lambda entry: entry.architecture):
            lines.append(f"        {{ {quoted(architecture)}, {{")
            for entry in group:
                name = (
                    "kDeviceNameDefault" if entry.device == "default" else f"Name{{{quoted(entry.device.ljust(50))}}}"
                )
                values = [*parse_parameters(entry.parameters).values(), *[0] * 16][:16]
                lines.append(f"          {{ {name:58}, Params{{ {', '.join(map(str, values))} }} }},")
            lines.append("        } },")
        lines += ["      }", "    },"]
    return "\n".join([*lines, "  }", "};", "} // namespace database", "} // namespace clblast", ""])


def random_entries(rng):
    def word():
        return rng.choice("Aa=@-+'") + "".join(rng.choices('abZ09 _-{},;"/*\\é()', k=rng.randrange(12))) + "x"

    names = [f"P{number}" for number in range(rng.randint(1, 16))]
    owners = [
        Device(vendor, kind, architecture, device)
        for vendor, kind in sorted({(word(), rng.choice(["GPU", "CPU"])) for _ in range(3)})
        for architecture in sorted({word(), "default"})
        for device in sorted({word(), word(), "default"})
    ]
    kernel, precision = rng.choice(["Xgemm", "Xnew"]), rng.choice(list(PRECISIONS))
    return [
        Entry(kernel, precision, *owner, format_parameters({name: rng.randrange(2000) for name in names}))
        for owner in [*owners, GLOBAL_DEFAULT]
    ]


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content.encode())
            archive.addfile(info, io.BytesIO(content.encode()))
    return buffer.getvalue()


def seven_zipped(files):
    import py7zr

    buffer = io.BytesIO()
    with py7zr.SevenZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(content, name)
    return buffer.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def measured_file(device, times, is_all=True):
    """What `tunescope measure` leaves, for {(kernel, precision, problem): {parameters: ms or a cause of failure}}.

    The first parameters of each are what the device got.
    """
    measurements = [
        {
            **dict(zip(("kernel", "precision", "problem"), key, strict=True)),
            "current": next(iter(trials)),
            "trials": [
                {"parameters": text, "failure" if isinstance(result, str) else "ms": result}
                for text, result in trials.items()
            ],
        }
        for key, trials in times.items()
    ]
    conditions = {"driver": "1.2", "clblast_version": "1.7.0", "date": "2026-01-02", "all": is_all}
    return json.dumps(
        {"tunescope_run": 1, **device._asdict(), **conditions, "measurements": measurements, "complete": True}
    )


def tuner_file(results, family="xdot_1", kernel="Xdot", drop=(), **header):
    """A tuner's JSON for (parameters, time) pairs."""
    fields = {
        "kernel_family": family,
        "precision": "32",
        "best_kernel": kernel,
        "best_time": "1.00",
        "best_parameters": "",
        "arg_n": "2097152",
        "clblast_device_type": "GPU",
        "clblast_device_vendor": "Acme",
        "clblast_device_architecture": "A1",
        "clblast_device_name": "Rocket Two",
        "device": "Rocket Two",
        "device_vendor": "Acme",
        "device_type": "GPU",
        **header,
    }
    fields["results"] = [
        {"kernel": kernel, "time": time, "parameters": {**parameters, "PRECISION": int(fields["precision"])}}
        for parameters, time in results
    ]
    return json.dumps({key: value for key, value in fields.items() if not key.startswith(drop)}, indent=2)
