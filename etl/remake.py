"""Remakes the shipped TVM and LLVM tables: `python -m etl.remake tvm WHEEL` or `python -m etl.remake llvm`."""

import csv
import json
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from etl import paths
from etl.clblast.names import natural_key, sm_architecture
from etl.errors import InputError
from etl.readers.tvm_tags import TAG_FILES, Tag, read_tags

NVPTX_COLUMNS = (
    *("target", "architecture", "has_fp16", "has_bf16", "has_f64_atomics", "has_image_handles"),
    *("min_ptx", "is_default_target", "source"),
)
# Image handles cannot be detected by compiling. NVPTXSubtarget::hasImageHandles (LLVM 250f2bb2c6, 2023) allows them
# from sm_30 on, and only under the CUDA driver interface.
_IMAGE_HANDLES_FROM = 30

# The probe runs in a child process, because LLVM lists its targets only on stderr and exits on some errors.
_PROBE = """
import json, sys
import llvmlite, llvmlite.binding as llvm
llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
nvptx = llvm.Target.from_triple("nvptx64-nvidia-cuda")
module, targets = json.load(sys.stdin)
if not targets:
    nvptx.create_target_machine(cpu="help")
code = {cpu: nvptx.create_target_machine(cpu=cpu).emit_assembly(llvm.parse_assembly(module)) for cpu in targets}
version = f"LLVM {'.'.join(map(str, llvm.llvm_version_info))} (llvmlite {llvmlite.__version__})"
json.dump([version, code], sys.stdout)
"""
_OPERATIONS = """
define half @half(half %a, half %b) { %r = fadd half %a, %b  ret half %r }
define bfloat @brain(bfloat %a, bfloat %b) { %r = fadd bfloat %a, %b  ret bfloat %r }
define double @atomic(ptr addrspace(1) %p, double %b) {
  %r = atomicrmw fadd ptr addrspace(1) %p, double %b monotonic  ret double %r
}
"""
# For each operation, the instruction that shows native support. sm_80 adds bfloats with a fused multiply-add.
_NATIVE = (r"\b(add|fma)\.rn\.f16\b", r"\b(add|fma)\.rn\.bf16\b", r"\batom\.\S*add\.f64\b")


def _probe(targets: Sequence[str]) -> tuple[str, dict[str, str], str]:
    request = json.dumps([_OPERATIONS, targets])
    done = subprocess.run([sys.executable, "-c", _PROBE], input=request, capture_output=True, text=True)
    if done.returncode or "not a recognized processor" in done.stderr:  # an unknown target only warns
        raise InputError("llvmlite", f"the probe failed: {done.stderr.strip()[-300:]}")
    version, code = json.loads(done.stdout)
    return version, code, done.stderr


def nvptx_rows(targets: Sequence[str] = ()) -> list[tuple[object, ...]]:
    """Returns the rows of nvptx-features.csv, by compiling three operations for each target (by default, all)."""
    if not targets:
        _, _, help_text = _probe([])
        targets = sorted(set(re.findall(r"\bsm_\d+[a-z]?\b", help_text)), key=natural_key)
    version, code, _ = _probe(["", *targets])
    return [
        (
            *(target, sm_architecture(target), *(bool(re.search(native, code[target])) for native in _NATIVE)),
            int(re.sub(r"\D", "", target)) >= _IMAGE_HANDLES_FROM,
            re.findall(r"\.version (\S+)", code[target])[0],
            target == re.findall(r"\.target (\w+)", code[""])[0],
            version,
        )
        for target in targets
    ]


def tvm_rows(wheel: Path) -> list[tuple[object, ...]]:
    """Returns the rows of tvm-tags.csv, read from an `apache-tvm` wheel."""
    with zipfile.ZipFile(wheel) as archive:
        name = next((name for name in TAG_FILES if name in archive.namelist()), None)
        if not name:
            raise InputError(str(wheel), f"has none of {', '.join(TAG_FILES)}")
        tags = read_tags(archive.read(name).decode(), name)
    return [(*tag, f"apache-tvm {wheel.name.split('-')[1]}") for tag in tags]


def _write(name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[str(cell).lower() if isinstance(cell, bool) else cell for cell in row] for row in rows]
    with (paths.DATA / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *cells])
    print(f"Wrote {len(cells)} rows to data/{name}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["tvm", wheel]:
            _write("tvm-tags.csv", [*Tag._fields, "source"], tvm_rows(Path(wheel)))
        case ["llvm"]:
            _write("nvptx-features.csv", NVPTX_COLUMNS, nvptx_rows())
        case _:
            sys.exit(__doc__)
