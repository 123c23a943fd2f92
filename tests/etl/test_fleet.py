import csv
import io
import random
from pathlib import Path

import pytest

from etl.errors import InputError
from etl.readers.device_reports import read_reports
from etl.readers.entries_csv import read_entries_csv
from etl.readers.fleet_files import read_fleet

CASES = Path(__file__).parents[1] / "cases"
FLEET = (CASES / "devices/fleet.csv").read_text()
HEADER, *ROWS = csv.reader(io.StringIO(FLEET))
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
        ("type,device\nlaptop,Mali\n", "f:2: 'laptop' is not a device type"),
        ("vendor,device\nAMD,Radeon (navi22, LLVM 15)\n", "f:2: has 3 cells"),
        ("arch,gpu\nx86_64,RTX 3090\n", "f:2: 'x86_64' is not an architecture .* write SM8.6"),
        ("arch,gpu\nXe,Intel Arc A770\n", "f:2: 'Xe' is not an architecture .* write default"),
        ("vendor,type\nARM,GPU\n", "f:1: lacks the column device"),
        ("vendor,device\n", "f:1: has a header and no devices"),
        ("RTX 3090\nRTX 4090\n", 'needs a header row with a column "device"'),
    ],
)
def test_errors_name_the_line_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_fleet(text, "f")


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
