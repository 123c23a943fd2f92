"""Generates large inputs from the shipped data, with fixed random seeds."""

import json
import random
from pathlib import Path

import pandas as pd

from benchmarks.driving import ROOT
from etl.clblast.kernels import KERNELS

NEWEST = max((ROOT / "data" / "releases").glob("*.csv"))
_GEMM = sorted(KERNELS["Xgemm"].parameters)


def _shuffled(texts: pd.Series, seed: int) -> pd.Series:
    return texts.sample(frac=1, random_state=seed).set_axis(texts.index)


def more_devices(file: Path, times: int) -> Path:
    """Writes the newest release with `times` copies of each device. Copies get shuffled entries of the same vendor."""
    rows = pd.read_csv(NEWEST).assign(version="9.0.0")
    devices = rows[rows["device"] != "default"]
    copies = [rows]
    for number in range(1, times):
        shuffled = devices.groupby(["kernel", "precision", "vendor"])["parameters"].transform(_shuffled, number)
        copies.append(devices.assign(device=f"{number} " + devices["device"], parameters=shuffled))
    pd.concat(copies).to_csv(file, index=False)
    return file


def raw_database(file: Path, sections: int, results: int, seed: int = 1) -> Path:
    """Writes a database.json in CLBlast's format, with one section of distinct Xgemm results per device."""
    rng = random.Random(seed)
    pool = list({",".join(["0", *(str(2 ** rng.randrange(7)) for _ in _GEMM[1:])]) for _ in range(200_000)})
    header = {"kernel_family": "xgemm", "kernel": "Xgemm", "precision": "32", "parameter_names": _GEMM}
    header |= {"clblast_device_vendor": "NVIDIA", "clblast_device_type": "GPU", "clblast_device_architecture": "SM8.6"}
    document = [
        header
        | {"clblast_device_name": f"Card {number}"}
        | {"results": [[values, round(rng.lognormvariate(1, 0.6), 3)] for values in rng.sample(pool, results)]}
        for number in range(sections)
    ]
    file.write_text(json.dumps({"sections": document}, indent=2, sort_keys=True))
    return file
