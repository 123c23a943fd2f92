"""What a difference costs on a reference: between devices, between versions and in a patch."""

import difflib

import pytest

from etl.records import GLOBAL_DEFAULT, Device, Entry
from tests.conftest import answer, h100_times, rows_of, run
from tests.samples import measured_file, table_text, write

XGEMM = ["--kernel", "xgemm", "--precision", 32]
ACME = Device("Acme", "GPU", "A1", "Probe")
# What the reference made of each WGS1. It never tried 1024.
TIMES = {32: 1.0, 64: 1.09, 128: 2.0, 256: 3.0, 512: "refused"}


def xdot(size):
    return f"WGS1={size} WGS2=32"


def acme_table(**sizes):
    """An architecture default for each keyword."""
    entries = [Entry("Xdot", 32, "Acme", "GPU", name, "default", xdot(size)) for name, size in sizes.items()]
    return table_text([*entries, Entry("Xdot", 32, *GLOBAL_DEFAULT, xdot(32))])


OLD = acme_table(A1=128, A2=32, A3=32, A4=32, A5=32)
NEW = acme_table(A1=32, A2=256, A3=64, A4=512, A5=1024)
MOVES = [
    ("2.0", "2.00 times faster on a Probe"),
    ("0.333", "3.00 times slower on a Probe"),
    ("0.917", "within noise on a Probe"),
    ("", "not timed on a Probe"),
    ("", "not timed on a Probe"),
]
TALLY = "5 moved defaults: 1 faster, 1 slower and 1 within noise on a Probe, 2 not timed."


@pytest.fixture
def acme(tmp_path):
    times = {("Xdot", 32, "n=1000"): {xdot(size): ms for size, ms in TIMES.items()}}
    files = {"probe.json": measured_file(ACME, times), "old.hpp": OLD, "new.hpp": NEW}
    for name, text in files.items():
        run("add", write(tmp_path / name, text))


def patch_between(old, new):
    path = "src/database/kernels/xdot/xdot_32.hpp"
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{path}", f"b/{path}", n=99))


def test_the_two_2070s_differ_in_single_precision_gemm():
    result = run("compare", "2070 SUPER", "2070 Super", "--timings", *XGEMM, "--format", "csv")
    upper, lower = rows = rows_of(result.stdout)
    assert list(upper)[:6] == ["kernel", "precision", "device", "level", "reference_ms", "reference_slowdown"]
    assert [round(float(row["reference_slowdown"]), 2) for row in rows] == [1.64, 1.14]
    assert [float(row["reference_ms"]) for row in rows] == [h100_times("Xgemm", 32)[row["parameters"]] for row in rows]
    assert (upper["device"], upper["problem"]) == (
        "NVIDIA GeForce RTX 2070 SUPER",
        "m=4096 n=4096 k=4096 column-major NT",
    )
    lead = "On an H100, large matrix multiply (Xgemm) in single precision runs 44% faster with the parameters of "
    lead += f"{lower['device']} than with those of"
    assert result.stderr.startswith(lead)
    assert lead in run("compare", "2070 SUPER", "2070 Super").stderr


def test_the_verdict_counts_every_table_that_differs():
    flags = ["2070 SUPER", "2070 Super", "--precision", 32, "--differences"]
    differing = {row["kernel"] for row in answer("compare", *flags)}
    rows = answer("compare", *flags, "--timings")
    assert {row["kernel"] for row in rows} == differing
    ratios = [
        float(upper["reference_ms"]) / float(lower["reference_ms"])
        for upper, lower in zip(rows[::2], rows[1::2], strict=True)
        if upper["reference_ms"]
    ]
    said = run("compare", *flags).stderr
    assert f"{sum(ratio > 1.1 for ratio in ratios)} in favour of NVIDIA GeForce RTX 2070 Super" in said
    assert f"and {sum(1 / 1.1 <= ratio <= 1.1 for ratio in ratios)} within noise." in said
    assert f"within noise. {len(differing) - len(ratios)} other" in said


def test_amd_against_amd_cannot_tell_and_says_how_to_measure():
    flags = ["compare", "RX 6800 XT", "RX 7900 XTX", "--timings", *XGEMM]
    assert [(row["reference_ms"], row["reference_slowdown"]) for row in answer(*flags)] == [("", "")] * 2
    assert run(*flags).stderr == (
        "Tunescope cannot tell which is faster: it has no reference for AMD GPUs. "
        "To get one, run tunescope measure --all on such a device.\n"
    )
    named = run(*flags, "--reference", "h100").stderr
    assert "18% faster with the parameters of Radeon RX 7900 XTX" in named
    assert "They may say nothing about another vendor's devices." in named


def test_two_vendors_get_no_time_even_for_the_references_own():
    flags = ["compare", "RX 6800 XT", "RTX 3090", "--timings", *XGEMM]
    assert {row["reference_ms"] for row in answer(*flags)} == {""}
    assert "a reference is applied only to its own vendor's devices" in run(*flags).stderr


@pytest.mark.parametrize(
    ("other", "slowdown", "verdict"),
    [
        (
            "A2",
            "3.0",
            "On a Probe, dot product (Xdot) in single precision runs 3.0× faster with the parameters of Acme A1",
        ),
        ("A3", "1.09", "On a Probe, 1 timed difference stays within noise."),
        ("A4", "", "None of these differences was timed on a Probe."),
        ("A5", "", "None of these differences was timed on a Probe."),
    ],
)
def test_noise_and_gaps_are_said_and_not_filled(acme, other, slowdown, verdict):
    result = run("compare", "A1 default", f"{other} default", "--at", "new", "--timings", "--format", "csv")
    assert [row["reference_slowdown"] for row in rows_of(result.stdout)] == ["1.0", slowdown]
    assert result.stderr.startswith(verdict)
    assert ("may be faster still: 4 of 5 for dot product (Xdot) in single precision." in result.stderr) == bool(
        slowdown
    )


def test_a_diff_says_whether_a_moved_default_got_faster_or_slower(acme):
    result = run("diff", "old", "new", "--format", "csv")
    assert [(row["reference_speedup"], row["on_reference"]) for row in rows_of(result.stdout)] == MOVES
    assert TALLY in result.stderr
    assert "1 moved default: not timed." in run("diff", "old", "new", "--architecture", "A5").stderr


def test_a_review_says_the_same(acme):
    patch = patch_between(OLD, NEW)
    rows = answer("review", "-", "--at", "old", stdin=patch)
    assert [(row["reference_speedup"], row["on_reference"]) for row in rows] == MOVES
    for style in ("table", "markdown"):
        text = run("review", "-", "--at", "old", "--format", style, stdin=patch).stdout
        assert TALLY in text
        assert "3.00 times slower on a Probe" in text


def test_a_real_upgrade_is_timed_for_nvidia_only():
    rows = answer("diff", "1.6.3", "1.7.0", "--device", "default", "--kernel", "xgemm", "--precision", 64)
    (ampere,) = [row for row in rows if row["architecture"] == "SM8.6"]
    times = h100_times("Xgemm", 64)
    assert float(ampere["reference_speedup"]) == round(times[ampere["before"]] / times[ampere["after"]], 3)
    assert ampere["on_reference"].endswith("times faster on an H100")
    assert {row["on_reference"] for row in rows if row["vendor"] != "NVIDIA"} == {""}
