import csv
import io
import random
from pathlib import Path

import pytest

from etl.errors import InputError
from etl.readers.device_reports import read_reports
from etl.readers.entries_csv import read_entries_csv
from etl.readers.fleet_files import read_fleet, read_fleet_with_notes
from etl.readers.fleets.tables import find_table
from tests.conftest import rows_of, run

CASES = Path(__file__).parents[1] / "cases"
FLEET = (CASES / "devices/fleet.csv").read_text()
HEADER, *ROWS = csv.reader(io.StringIO(FLEET))
RTX_3090 = ("NVIDIA", "SM8.6", "NVIDIA GeForce RTX 3090", "device")
RTX_4090 = ("NVIDIA", "SM8.9", "NVIDIA GeForce RTX 4090", "device")
L4 = ("NVIDIA", "SM8.9", "NVIDIA L4", "architecture")
DATED = (CASES / "tables/version-as-date.csv").read_text()


def test_a_fleet_is_read_as_written():
    reports = read_fleet(FLEET, "f")
    assert [list(report.device) for report in reports] == ROWS
    assert len(reports) == 30
    assert not any(report.unknown for report in reports)


@pytest.mark.parametrize("seed", range(20))
def test_a_fleet_survives_a_spreadsheet(seed):
    rng = random.Random(seed)
    order = rng.sample(range(5), 5)
    titles = [rng.choice([title, title.upper(), title.replace("_", " ").title()]) for title in [*HEADER, "name"]]
    rows = [titles, *([*row, "rack 1, left"] for row in ROWS), [*ROWS[0], "a second one"]]
    rows.insert(rng.randrange(len(rows)), [""] * 5)
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=rng.choice(",;\t|"), lineterminator="\n")
    writer.writerow([rng.choice(["Our cards", "Devices", "GPU"]), "", "", "", ""])
    writer.writerows([row[column] for column in order] for row in rows)
    assert [list(report.device) for report in read_fleet(saved.getvalue(), "f")] == ROWS


@pytest.mark.parametrize(
    ("text", "device", "unknown"),
    [
        ("device\nNVIDIA L4\n", ("", "", "", "NVIDIA L4"), ("vendor", "device_type", "architecture")),
        ("host;GPU\nbox;NVIDIA L4\n", ("", "", "", "NVIDIA L4"), ("vendor", "device_type", "architecture")),
        ("vendor,type,device\nNVIDIA,gpu,NVIDIA L4\n", ("NVIDIA", "GPU", "", "NVIDIA L4"), ("architecture",)),
        ("vendor,arch,device\nAMD,,Radeon X\n", ("AMD", "", "", "Radeon X"), ("device_type", "architecture")),
        ("vendor,arch,device\nAMD,default,Radeon X\n", ("AMD", "", "", "Radeon X"), ("device_type",)),
    ],
)
def test_what_a_table_leaves_out_is_unknown(text, device, unknown):
    (report,) = read_fleet(text, "f")
    assert (report.device, report.unknown) == (device, unknown)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Cards\n\nvendor,device\nARM,\n", "f:4: the device is empty"),
        (
            "type,device\nGPU,L4\nGPU,T4\nlaptop,A10\n",
            "f:4: in the column 'type', 'laptop' is not an OpenCL device type",
        ),
        ("vendor,device\nAMD,Radeon (navi22, LLVM 15)\n", "f:2: has 3 cells"),
        ("arch,gpu\n8.9,L4\n7.5,T4\nx86_64,RTX 3090\n", "f:4: in the column 'arch', 'x86_64' is not an architecture"),
        ("arch,gpu\n8.9,L4\n7.5,T4\n07. Mai,RTX 3090\n", "f:4: in the column 'arch', '07. Mai' is not an architecture"),
        ("arch,gpu\n8.9,L4\n7.5,\n", "f:3: the device is empty"),
        ("Device,GPU\nRTX 3090,RTX 4090\n", "f:1: the columns 'Device' and 'GPU' could each hold the devices"),
        ("Host,GPU 1,GPU 2\na,RTX 3090,L4\n", "f:1: the columns 'GPU 1' and 'GPU 2' could each hold"),
        ("Device name,GPU\nAnn's laptop,Zeta 9\n", "f:1: the columns 'Device name' and 'GPU' could each hold"),
        ("Device name,OS\nws-01,Linux\n", "f:1: the column 'Device name' holds host names or numbers, such as 'ws-01'"),
        ("GPU,Memory\n0,24\n1,24\n", "f:1: the column 'GPU' holds host names or numbers"),
        ("Host,GPU\na,L4\nb,T4\nTotal,2\n", "f:4: '2' is not the name of a device"),
        ("0, NVIDIA L4, 8.9\n1, NVIDIA GeForce RTX 30", "f:2: has 2 cells where the first row has 3"),
        ("GPU 0: Tesla T4 (UUID: GPU-1)\nGPU 1: NVIDIA GeForce RTX 3080", "f:2: this line is cut off"),
        ("vendor,type\nARM,GPU\n", "f:1: lacks the column device"),
        ('Host,GPU\na,"RTX 3090\nL4"\n', "f:2: .* has a line break or another control character"),
        ("Host,GPU\na,RTX 3090 + RTX 4090\n", "f:2: .* names several devices"),
        ("vendor,device\n", "f:1: has a header and no devices"),
        ("Zeta\nOmega\n", 'needs a header row with a column "device"'),
    ],
)
def test_errors_name_the_line_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_fleet(text, "f")


@pytest.mark.parametrize(
    ("file", "devices", "note"),
    [
        ("device-is-host.csv", [RTX_3090, L4], "The devices were read from column 'GPU'."),
        (
            "board-vendor.csv",
            [RTX_3090, RTX_4090],
            "Column 'Vendor' was not read: 'Dell' is not the maker of the chip.",
        ),
        ("excel-de.csv", [RTX_3090], "architectures from column 'arch'."),
        ("smi-noheader.csv", [RTX_3090, L4], "The list has no header."),
        ("type-host.csv", [RTX_3090], "Column 'Type' was not read: 'Workstation' is not an OpenCL device type"),
    ],
)
def test_an_inventory_gives_its_cards_and_says_which_columns_were_read(file, devices, note):
    flags = ["--kernel", "xgemm", "--precision", 32, "--format", "csv"]
    result = run("lookup", "--fleet", CASES / "fleets" / file, *flags)
    rows = rows_of(result.stdout)
    assert [(row["vendor"], row["architecture"], row["device"], row["level"]) for row in rows] == devices
    assert note in result.stderr
    assert note in run("suggest", "--fleet", CASES / "fleets" / file, *flags).stderr


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("GPU,Name\n0,NVIDIA L4\n1,Tesla T4\n", ["NVIDIA L4", "Tesla T4"]),
        ("Device name,GPU\nrtx3090-01,RTX 3090\nrtx-box,L4\n", ["RTX 3090", "L4"]),
        ("GPU\nASUS TUF RTX 3090 Ti OC\nNVIDIA Corporation TU104GL [Tesla T4]\n", ["RTX 3090 Ti", "Tesla T4"]),
        ("RTX 3090\nZeta\n", ["RTX 3090", "Zeta"]),
        ("Model,GPU\nNVIDIA DGX A100,A100\n", ["A100"]),
        ("Rechner;Raum;Treiber;Grafikkarte\nws1;3090;NVIDIA 535.1;L4\n", ["L4"]),
        ("Name,CPU,GPU\na,Intel Core i7-9700K,2x RTX 3090\nb,AMD Ryzen 9 5950X,none\n", ["RTX 3090"]),
        ("GPU\nHost;GPU\na;L4\n", ["L4"]),
        ("GPU,NVIDIA L4\nGPU,Tesla T4\n", ["NVIDIA L4", "Tesla T4"]),
        ("ws1,Zeta 900\nws2,RTX 3090\nws3,L4\n", ["Zeta 900", "RTX 3090", "L4"]),
        ("index, name\n0, NVIDIA L4\nindex, name\n0, Tesla T4\n", ["NVIDIA L4", "Tesla T4"]),
        ("$ nvidia-smi --query-gpu=index,name --format=csv,noheader\n0, NVIDIA L4\n", ["NVIDIA L4"]),
        (
            "AMD Radeon RX 6600 (navi23, LLVM 15.0.6)\nApple M2\n",
            ["AMD Radeon RX 6600 (navi23, LLVM 15.0.6)", "Apple M2"],
        ),
        (
            "GPU 0: NVIDIA A30 (UUID: GPU-1)\n  MIG 1g.6gb Device 0: (UUID: M)\nn2: GPU 0: Tesla T4 (UUID: GPU-3)\n",
            ["NVIDIA A30", "Tesla T4"],
        ),
    ],
)
def test_the_devices_are_found_by_what_the_columns_hold(text, names):
    assert [report.device.device for report in read_fleet(text, "f")] == names


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("GPU,Planned\nT4,L4\n", "Column 'Planned' names devices too, and was not read."),
        ("GPU\nMSI RTX 3090\n", "As a guess, the chip was taken from the board's name: 'MSI RTX 3090' as RTX 3090."),
        ("Host,GPU\na,L4\nb,-\n", "No device was found on line 3."),
        ("NVIDIA cards 2026\na,L4\n", "No device was found on line 1."),
        ("arch,gpu\nx86_64,L4\n", "Column 'arch' was not read: 'x86_64' is not an architecture"),
        (
            "type,gpu\nAccelerator,L4\n",
            "Column 'type' was not read: 'Accelerator' is not the OpenCL device type of 'L4'.",
        ),
        ("vendor,gpu\nNVIDIA,L4\nNVIDIA,T4\nIntel,A10\n", "Column 'vendor' was not read on line 4: 'Intel' is not"),
    ],
)
def test_a_note_names_what_was_not_read(text, note):
    assert read_fleet_with_notes(text, "f").notes[-1].startswith(note)


@pytest.mark.parametrize("vendor", ["Mesa", "Microsoft", "NVIDIA Corporation"])
def test_a_drivers_own_vendor_is_kept(vendor):
    (report,) = read_fleet(f"vendor,type,arch,device\n{vendor},GPU,default,NVIDIA L4\n", "f")
    assert report.device == (vendor, "GPU", "", "NVIDIA L4")


@pytest.mark.parametrize(
    ("name", "architecture", "cells"),
    [
        (
            "RTX 3090",
            "SM8.6",
            ["8,6", "8.6E+00", "8.60", "86", "SM 8.6", "compute_86", "'8.6", "08. Jun", "8-Jun", "08.06.2026"],
        ),
        ("A100", "SM8.0", ["8", "8,00", "80"]),
        ("RTX 5090", "SM12.0", ["12", "120", "12,0"]),
        ("NVIDIA Unheard", "SM13.0", ["13", "13,0"]),
        ("RTX 3090", "", ["Ampere", "64", "46181"]),
        ("RX 6800", "", ["10.3", "RDNA 2"]),
    ],
)
def test_an_architecture_is_read_as_a_spreadsheet_saves_it(name, architecture, cells):
    for cell in cells:
        (report,) = read_fleet(f"gpu;arch\n{name};{cell}\n", "f")
        assert (report.device.architecture, "architecture" in report.unknown) == (architecture, not architecture), cell


@pytest.mark.parametrize("seed", range(60))
def test_a_random_inventory_gives_exactly_its_cards(seed):
    rng = random.Random(seed)
    cards = rng.sample([row for row in ROWS if row[0] == "NVIDIA"], rng.randint(2, 6))
    device_title, host_title = rng.sample(["Device", "Device name", "GPU", "Name", "Model", "Karte"], 2)
    columns = [
        [host_title, *(rng.choice([f"ws-{place:02}", f"gpu{place}.lab", str(place)]) for place in range(len(cards)))],
        ["Vendor", *(rng.choice(["Dell", "ASUS", "NVIDIA", "Intel"]) for _ in cards)],
        ["Type", *(rng.choice(["Workstation", "GPU server", "Laptop"]) for _ in cards)],
        ["Arch", *(card[2].removeprefix("SM").removesuffix(".0").replace(".", rng.choice(".,")) for card in cards)],
        ["Memory", *(f"{rng.randint(4000, 80000)} MiB" for _ in cards)],
    ]
    columns = [[device_title, *(card[3] for card in cards)], *rng.sample(columns, rng.randint(0, 5))]
    rng.shuffle(columns)
    saved = io.StringIO()
    rows = list(zip(*columns, strict=True))[rng.randint(0, 1) :]
    csv.writer(saved, delimiter=rng.choice(",;\t"), lineterminator="\n").writerows(rows)
    for report, (vendor, _, architecture, name) in zip(read_fleet(saved.getvalue(), "f"), cards, strict=True):
        assert report.device.device == name
        assert report.device.vendor in ("", vendor)
        assert report.device.architecture in ("", architecture)


def test_a_log_that_mentions_cards_is_not_a_table():
    assert find_table("Starting\nUsing GeForce GTX 1080\nFound Tesla T4\n", "f") is None


def test_any_report_is_a_fleet():
    texts = [path.read_text() for path in (CASES / "devices").iterdir() if path.suffix != ".csv"]
    texts.append("  Name:\t\t gfx803\n  Vendor:\t\t Advanced Micro Devices, Inc.\n")
    for text in texts:
        assert read_fleet(text, "f") == read_reports(text, "f")


@pytest.mark.parametrize("date", ["01.07.2000", "1/7/2000", "1/6/03", "01.07.00", "2000-07-01 00:00:00", "1-Jul-00"])
def test_a_version_that_became_a_date_is_refused(date):
    with pytest.raises(InputError, match=r"f:2: the version .* is a date.*spreadsheet.*as text"):
        read_entries_csv(DATED.replace("01.07.2000", date), "f")


@pytest.mark.parametrize("version", ["1.7.0", "0.10.0", "1.6.10", "2025-03-01", "01.03.2025", "my-fork-01", "d02f3bc"])
def test_other_versions_stay(version):
    assert list(read_entries_csv(DATED.replace("01.07.2000", version), "f")) == [version]
