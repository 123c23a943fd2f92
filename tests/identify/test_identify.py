"""Which device is meant, as the command and the pages answer it."""

import pytest

from tests.conftest import ROOT, answer, checked, page, paste_report, refusal, rows_of, run, words
from tests.dashboard.reading import read
from tests.devices.test_lookup import AMD_CLINFO
from tests.samples import write

CASES = ROOT / "tests/cases/devices"
STRINGS = ("vendor", "device_type", "architecture", "device")


def shown_parameters(app):
    """Those of the first entry on a page, which has a column for each."""
    header, first, *_ = read(app).rows
    return " ".join(f"{name}={value}" for name, value in zip(header, first, strict=True) if name.isupper())


def looked_up(*flags):
    result = run("lookup", *flags, "--kernel", "xgemm", "--precision", "32", "--format", "csv")
    (row,) = rows_of(result.stdout)
    return row, result.stderr


@pytest.mark.parametrize(
    ("typed", "answered_by", "said"),
    [
        ("AMD Radeon RX 6800", "AMD gfx1030 default", "Did you mean AMD Radeon RX 6800 XT?"),
        ("AMD Radeon RX 9070", "AMD gfx1201 default", "Did you mean AMD Radeon RX 9070 XT?"),
        ("Radeon RX 7900 XT", "AMD gfx1100 default", "Did you mean Radeon RX 7900 XTX?"),
        (
            "RX 580",
            "AMD Ellesmere default",
            "RX 580 2048SP; AMD Radeon Pro 580 Compute Engine?",
        ),
        ("Apple M2", "Apple GPU default", "Did you mean Apple M2 Max?"),
        ("Apple M3 Max", "Apple GPU default", "Assumed: vendor Apple"),
        ("Mali-G71", "ARM GPU default", "Not tuned"),
        ("Mali-864", "ARM GPU default", "Assumed: vendor ARM, type GPU"),
        ("Adreno 330", "QUALCOMM Adreno(TM)", "parameters of its own"),
        ("Qualcomm Adreno (TM) 330", "QUALCOMM Adreno(TM)", "parameters of its own"),
        ("Adreno 619", "entry of an Adreno 330", "Not tuned."),
        ("Adreno 750", "QUALCOMM Adreno(TM) 750", "Tuned."),
        ("RTX 4070", "NVIDIA SM8.9 default", "architecture SM8.9 (from NVIDIA's product families)"),
        ("Intel(R) Arc(TM) B580 Graphics", "Intel GPU default", "Not tuned"),
        ("gfx90c:xnack-", "AMD GPU default", "listed under another spelling, which CLBlast misses: gfx90c"),
        ("AMD Radeon RX 9060 XT [gfx1200]", "AMD GPU default", "Assumed: vendor AMD and type GPU."),
        ("AMD Radeon RX 6700 XT (navi22, LLVM 15.0.6, DRM 3.48)", "AMD GPU default", "tuned under another spelling"),
        ("Intel(R) HD Graphics 530 [0x1912]", "Intel GPU default", "spelling: 'Intel(R) HD Graphics 530'"),
        ("NVIDIA Zeta 9", "NVIDIA GPU default", "Its architecture is not known"),
        ("rtx4070ti super", "NVIDIA SM8.9 default", "was read as NVIDIA GeForce RTX 4070 Ti SUPER."),
        ("rx 6600", "AMD gfx1032 default", "was read as AMD Radeon RX 6600."),
        ("Mali-G610 r0p0", "ARM GPU default", "Did you mean Mali-G610 MC6 r0p0?"),
        ("QUALCOMM Adreno 740", "QUALCOMM Adreno(TM)", "Tuned."),
        ("GRID T4-16Q", "NVIDIA SM7.5 default", "Not tuned."),
        ("Samsung Xclipse 920", "global default", "Its vendor is not known"),
        ("gfx1031", "AMD gfx1031 default", "Of its cards, 1.7.0 has tuned AMD Radeon RX 6700 XT."),
        ("RTX 3090", "NVIDIA GeForce RTX 3090", "'RTX 3090' was read as NVIDIA GeForce RTX 3090"),
        ("A770", "Intel(R) Arc(TM) A770 Graphics", "Tuned."),
        ("2070 SUPER", "NVIDIA GeForce RTX 2070 SUPER", "SUPER for the desktop card"),
        ("AMD Radeon RX590 GME", "AMD Radeon RX590 GME", "also tuned under another spelling"),
    ],
)
def test_a_typed_name_never_becomes_another_product(typed, answered_by, said):
    row, notes = looked_up("--device", typed)
    assert row["answered_by"] == answered_by
    assert said in notes
    assert shown_parameters(page("device", device=typed, kernel="Xgemm", precision="32")) == row["parameters"]


@pytest.mark.parametrize(
    ("file", "answered_by", "is_architecture_assumed", "said"),
    [
        ("list-rtx-4070.txt", "NVIDIA SM8.9 default", True, "architecture SM8.9"),
        ("list-ryzen-on-intel.txt", "Intel CPU default", True, "Assumed: vendor Intel, type CPU"),
        ("amd-clinfo-nvidia-card.txt", "NVIDIA GeForce RTX 3050 Laptop GPU", True, "Assumed: architecture SM8.6"),
        ("clinfo-cut.txt", "NVIDIA GeForce RTX 3080 Ti", True, "Assumed: architecture SM8.6"),
        ("clinfo-wrapped.txt", "NVIDIA GeForce RTX 3080 Ti", False, "Tuned."),
        ("debug-repeated.log", "QUALCOMM Adreno(TM)", False, "Tuned."),
        ("unlisted-adreno.txt", "entry of an Adreno 330", False, "Not tuned."),
        ("two-type-bits.txt", "global default", False, "gives the device type as 'GPU, Default'"),
        ("padded-name.txt", "Intel CPU default", False, "tuned under another spelling"),
        ("ggml.log", "NVIDIA GeForce RTX 3060", True, "Tuned."),
        ("katago.log", "AMD GPU default", False, "tuned under another spelling"),
        ("old-diagnostics.txt", "TITAN X (Pascal)", True, "Tuned."),
        ("leelaz_opencl_tuning", "NVIDIA GeForce RTX 2060", True, "Tuned."),
        ("adreno-330-name.txt", "QUALCOMM Adreno(TM)", True, "Tuned."),
        ("clover-old-card.txt", "AMD GPU default", True, "Assumed: vendor AMD"),
        ("apple-cpu-diagnostics.txt", "Apple CPU fallback", False, "bypasses the tables"),
        ("clvk-list.txt", "global default", True, "No table has the vendor 'Unknown vendor'"),
        ("arrayfire-info.txt", "Intel(R) UHD Graphics 620", True, "The file has 2 devices"),
        ("leela-behind-bot-prefix.log", "GeForce GTX 1080", True, "is a guess from line 5"),
    ],
)
def test_a_report_is_answered_for_its_own_device(file, answered_by, is_architecture_assumed, said):
    row, notes = looked_up("--from", CASES / file)
    assert (row["answered_by"], "architecture" in row["assumed"]) == (answered_by, is_architecture_assumed)
    assert said in notes
    app = paste_report(page("device", kernel="Xgemm", precision="32"), (CASES / file).read_text())
    assert shown_parameters(app) == row["parameters"]
    assert read(app).rows[1][1] == answered_by
    assert ("is a guess" in words(app)) == ("is a guess" in notes)


def test_the_adreno_330_owns_the_entry_without_an_architecture():
    row, notes = looked_up("--from", CASES / "adreno-330-name.txt")
    assert (row["level"], "NWG=64" in row["parameters"].split()) == ("device", True)
    assert "tuned on an Adreno 330" not in notes
    assert "Did you mean" not in notes
    assert "tuned on an Adreno 330" in looked_up("--device", "Adreno 530")[1]


def test_a_name_in_a_report_is_no_fragment():
    row, _ = looked_up("--from", CASES / "list-pocl-cpu.txt", "--device", "cpu")
    assert (row["device"], row["device_type"], row["level"]) == ("cpu", "CPU", "global")


def test_an_adreno_that_gets_anothers_entries_has_suggestions():
    assert len(answer("suggest", "--from", CASES / "unlisted-adreno.txt", "--kernel", "xaxpy", "--top", 1)) >= 1


def test_text_with_no_device_gets_a_message():
    assert "no" in refusal("lookup", "--from", "-", stdin="Number of platforms 0\n").split("<stdin>")[1]


def test_a_fleet_has_each_devices_own_rows():
    flags = ["--kernel", "xgemm", "--precision", "32"]
    rows = answer("lookup", "--fleet", CASES / "fleet.csv", *flags)
    assert len({tuple(row[name] for name in STRINGS) for row in rows}) == len(rows) == 30
    last = rows[-1]
    strings = [f"--vendor={last['vendor']}", f"--type={last['device_type']}", f"--architecture={last['architecture']}"]
    assert answer("lookup", *strings, f"--device={last['device']}", *flags)[0]["parameters"] == last["parameters"]
    assert "The file has 30 devices" in run("lookup", "--from", CASES / "fleet.csv").stderr


def test_a_fleets_rows_are_named_as_forgivingly_as_one_device(tmp_path):
    rows = [",,A770", "nvidia,,RTX 3070", "NVIDIA,8.9,rtx4090", ",,RX 6600", "NVIDIA,SM7.5,GeForce RTX 2060", ",,Zeta"]
    fleet = write(tmp_path / "fleet.csv", "\n".join(["vendor,arch,gpu", *rows]))
    result = run("lookup", "--fleet", fleet, "--kernel", "xgemm", "--precision", 32, "--format", "csv")
    assert [(row["device"], row["level"]) for row in rows_of(result.stdout)] == [
        ("Intel(R) Arc(TM) A770 Graphics", "device"),
        ("NVIDIA GeForce RTX 3070", "device"),
        ("NVIDIA GeForce RTX 4090", "device"),
        ("AMD Radeon RX 6600", "architecture"),
        ("NVIDIA GeForce RTX 2060", "device"),
        ("Zeta", "global"),
    ]
    assert "A770 Graphics (single precision)" in result.stderr.splitlines()[0]
    literal = "vendor,type,arch,gpu\nNVIDIA,GPU,SM7.5,GeForce RTX 2060"
    row, _ = looked_up("--fleet", write(tmp_path / "literal.csv", literal))
    assert (row["device"], row["level"]) == ("GeForce RTX 2060", "architecture")


def ggml_log(platform, device):
    return f"ggml_opencl: selecting platform: '{platform}'\nggml_opencl: selecting device: '{device}'\n"


TWO_DRIVERS = (
    "Platform:0 Device:0  - NVIDIA CUDA with NVIDIA GeForce RTX 3060\n"
    "Platform:1 Device:0  - OpenCLOn12 with NVIDIA GeForce RTX 3060\n\n"
)
CUT_ADRENO = "".join(
    f"  {label:48}{value}\n"
    for label, value in [
        ("Device Name", "QUALCOMM Adreno(TM)"),
        ("Device Vendor", "QUALCOMM"),
        ("Device Version", "OpenCL 2.0 Adreno(TM) 640"),
    ]
)
KATAGO_ON_A_MAC = (
    "Found OpenCL Platform 0: Apple (Apple) (OpenCL 1.2 (Jun 17 2022))\n"
    "Found OpenCL Device 0: Apple M1 (Intel) (score 102)"
)


@pytest.mark.parametrize(
    ("text", "group", "said"),
    [
        (TWO_DRIVERS + ggml_log("OpenCLOn12", "NVIDIA GeForce RTX 3060"), "Microsoft GPU default", "has 2 devices"),
        (TWO_DRIVERS + ggml_log("NVIDIA CUDA", "NVIDIA GeForce RTX 3060"), "NVIDIA GPU SM8.6", "has 2 devices"),
        (
            ggml_log("QUALCOMM Snapdragon(TM)", "QUALCOMM Adreno(TM) (OpenCL 3.0 Adreno(TM) 740)"),
            "QUALCOMM GPU OpenCL C 3.0 Adreno(TM) 740",
            "(from its OpenCL version)",
        ),
        (CUT_ADRENO, "QUALCOMM GPU OpenCL C 2.0 Adreno(TM) 640", "Tuned."),
        (ggml_log("Apple", "Intel(R) Core(TM) i9-9980HK CPU @ 2.40GHz"), "Intel CPU default", "bypasses the tables"),
        (KATAGO_ON_A_MAC, "Intel CPU default", "bypasses the tables"),
        ("ggml_opencl: using device: 'gfx1033'", "AMD GPU gfx1033", "Not tuned."),
    ],
)
def test_the_platform_and_the_version_in_a_log_count(tmp_path, text, group, said):
    row, notes = looked_up("--from", write(tmp_path / "log.txt", text))
    assert " ".join(row[name] for name in STRINGS[:3]) == group
    assert said in notes
    shown = words(paste_report(page("device", kernel="Xgemm", precision="32"), text))
    assert ("bypasses the tables" in shown) == ("bypasses the tables" in notes)


def test_a_log_that_gives_only_amds_architecture_warns_of_the_cards_that_it_may_be():
    log = ggml_log("AMD Accelerated Parallel Processing", "gfx90c")
    said = run("lookup", "--from", "-", "--precision", 3232, stdin=log).stderr
    assert "gives AMD Radeon(TM) Graphics (complex single precision)" in said.splitlines()[0]
    assert "It depends on the card." in said
    assert "Not tuned" not in said


def test_choosing_among_a_files_devices_never_gives_another_product():
    flags = ["--from", CASES / "clinfo-cut.txt", "--device"]
    assert "Known: 1. NVIDIA GeForce RTX 3080 Ti" in refusal("lookup", *flags, "RTX 3080")
    for typed in ("3080 ti", "nvidia", "1"):
        assert looked_up(*flags, typed)[0]["device"] == "NVIDIA GeForce RTX 3080 Ti"


def test_a_name_of_two_products_is_refused():
    assert "GeForce GTX TITAN X [SM5.2]; TITAN X (Pascal) [SM6.1]" in refusal("lookup", "--device", "Titan X")


def test_the_device_type_may_be_in_any_case():
    assert looked_up("--device", "RTX 4090", "--type", "gpu")[0]["level"] == "device"


def test_a_run_added_under_a_short_name_is_found_under_the_drivers(home):
    run("add", CASES.parent / "runs/interrupted-tuner.log", "--device", "RTX 4070")
    rows = answer("runs", "interrupted-tuner")
    assert {row["device"] for row in rows} == {"NVIDIA GeForce RTX 4070"}


def test_our_cards_takes_cards_that_no_table_lists():
    cards = ["AMD Radeon RX 9060 XT [gfx1200]", "Apple M3 Max", "AMD Radeon RX 6800"]
    app = page("changes", view="cards", card=cards, rows="all")
    assert app.multiselect("card").value == cards
    assert sum(cards[0] in row for row in read(app).rows) == 22


@pytest.mark.parametrize("typed", ["12.0", "sm_120"])
def test_an_architecture_typed_on_a_page_may_be_a_compute_capability(typed):
    app = page("device", vendor="NVIDIA", type="GPU", architecture=typed, device="NVIDIA Zeta 9")
    assert read(app).rows[1][1] == "NVIDIA SM12.0 default"


def test_a_pasted_devices_limits_go_when_the_device_changes():
    app = paste_report(page("device"), AMD_CLINFO)
    assert app.number_input("threads").value == 256
    checked(app.text_input("device").input("NVIDIA GeForce RTX 4070").run())
    assert app.number_input("threads").value is None
    assert read(app).rows[1][1] == "NVIDIA SM8.9 default"


def test_the_warning_about_macos_shows_only_where_it_can_apply():
    assert "macOS" in run("lookup", "--device", "Intel(R) Core(TM) i7-920").stderr
    assert "macOS" not in run("lookup", "--from", CASES / "list-ryzen-on-intel.txt").stderr
    assert "macOS" not in run("lookup", "--device", "A770").stderr


def test_every_answer_about_a_risky_entry_warns_first():
    warning = "May give wrong results: GEMMBATCHED, GEMMSTRIDEDBATCHED"
    for command in (["lookup", "--device"], ["lookup", "--since", "1.6.3", "--device"], ["compare", "H100"]):
        assert run(*command, "RTX 4070").stderr.startswith(warning)
    risky = [row for row in answer("lookup", "--device", "RTX 4070") if row["warning"]]
    assert [(row["kernel"], row["precision"]) for row in risky] == [
        ("Xgemm", "32"),
        ("Xgemm", "64"),
        ("XgemvFast", "16"),
    ]
    for app in (
        page("device", device="RTX 4070"),
        page("changes", view="cards", card="RTX 4070"),
        page("compare", device=["H100", "RTX 4070"]),
    ):
        assert warning in words(app)
    assert "GEMMBATCHED" in run("lookup", "--device", "RTX 4070", "--code", "cpp").stdout
    assert "wrong" not in run("lookup", "--device", "H100", "--precision", "32").stderr


@pytest.mark.parametrize(("form", "is_cautioned"), [("preload", True), ("json", True), ("cpp", False)])
def test_code_that_chooses_by_name_says_when_the_strings_are_assumed(form, is_cautioned):
    flags, caution = ["--kernel", "xaxpy", "--code", form], "applies only where the driver gives exactly"
    assert (caution in run("suggest", "--device", "Adreno 618", *flags).stderr) == is_cautioned
    assert caution not in run("suggest", "--from", CASES / "unlisted-adreno.txt", *flags).stderr
    assert (caution in words(page("device", device="Adreno 618", view="code", form=form))) == is_cautioned
