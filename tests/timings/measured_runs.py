"""Result files of `tunescope measure`, with verdicts."""

import json

import tunescope
from etl.records import Device, format_parameters
from tests.samples import write

CPU = Device("Intel", "CPU", "default", "haswell-Intel(R) Xeon(R) CPU E5-2699 v3")
_XGEMM = {"GEMMK": 0, "KREG": 1, "KWG": 32, "KWI": 2, "MDIMA": 8, "MDIMC": 8, "MWG": 64, "NDIMB": 8, "NDIMC": 8}
_XGEMM |= {"NWG": 64, "SA": 0, "SB": 0, "STRM": 0, "STRN": 0, "VWM": 2, "VWN": 2}
XGEMM, SMALL_TILES = format_parameters(_XGEMM), format_parameters(_XGEMM | {"MWG": 32, "NWG": 32})
# Wrong in batched GEMM, and before 1.6.3 also in GEMM.
RISKY_XGEMM = format_parameters(
    _XGEMM | {"GEMMK": 1, "KREG": 4, "KWG": 1, "KWI": 1, "MDIMA": 16, "MDIMC": 16, "NDIMB": 4, "NDIMC": 4, "NWG": 32}
)
AXPY, FAST_AXPY, OTHER_AXPY = "VW=2 WGS=64 WPT=8", "VW=4 WGS=256 WPT=1", "VW=8 WGS=128 WPT=2"
HIGH, LOW = "XGEMM_MIN_INDIRECT_SIZE=1024", "XGEMM_MIN_INDIRECT_SIZE=64"


def measurement(kernel, current, winner, problem="n=4096", times=(4.0, 1.0), others=None):
    """A kernel in single precision, whose winner was confirmed."""
    trials = {current: times[0], **({winner: times[1]} if winner else {}), **(others or {})}
    return {
        "kernel": kernel,
        "precision": 32,
        "problem": problem,
        "current": current,
        "verdict": {"winner": winner, "current_ms": times[0], "best_ms": times[1] if winner else times[0]},
        "trials": [{"parameters": text, "failure" if isinstance(ms, str) else "ms": ms} for text, ms in trials.items()],
    }


def result_file(path, measurements=None, device=CPU, **fields):
    document = {"tunescope_run": 1, **device._asdict(), "driver": "3.1", "clblast_version": "1.5.3"}
    document |= {"date": "2026-01-02", "all": False, "notes": [], "complete": True}
    document["measurements"] = [measurement("Xaxpy", AXPY, FAST_AXPY)] if measurements is None else measurements
    return write(path, json.dumps(document | fields))


def kept(folder, name, measurements=None, **fields):
    ts = tunescope.open()
    ts.add(result_file(folder / f"{name}.json", measurements, **fields))
    return ts


def applied(rows):
    """The parameters that JSON code applies, by kernel."""
    (device,) = json.loads(rows.attrs["code"])["devices"]
    return {override["kernel"]: format_parameters(override["parameters"]) for override in device["overrides"]}


def said(rows):
    return " ".join([*rows.attrs["warnings"], rows.attrs["verdict"], *rows.attrs["cautions"], *rows.attrs["notes"]])
