import pytest

from etl.errors import DeviceNeededError, InputError
from etl.ingest.detection import read_sources
from etl.ingest.run_files import read_run, stages_of
from etl.readers.archives import Member
from etl.records import Device
from tests.conftest import ROOT
from tests.samples import tuner_file, write

LOG = ROOT / "tests/cases/runs/interrupted-tuner.log"
CARD = Device("NVIDIA", "GPU", "SM8.9", "NVIDIA GeForce RTX 4070")
WINNER = {"PADTRA_TILE": 16, "PADTRA_WPT": 1, "PADTRA_PAD": 1}


def log_beside(text):
    return [Member("r/a.json", text.encode()), Member("r/tuner.log", LOG.read_bytes())]


def test_a_hung_tuners_output_is_a_run_of_the_named_device():
    (source,) = read_sources([LOG], None, print, device=CARD)
    (stage,) = stages_of(source.rows)
    assert (source.name, source.size) == ("interrupted-tuner", "19 timings")
    assert (stage.owner, stage.kernel, stage.times_ms.min()) == (CARD, "Padtranspose", 0.13)


def test_output_that_names_no_device_asks_for_one():
    with pytest.raises(DeviceNeededError, match=r"interrupted-tuner\.log .* Name the device with --device"):
        read_sources([LOG], None, print)


def test_the_device_in_a_log_is_not_replaced():
    report = (ROOT / "tests/cases/devices/debug-repeated.log").read_bytes()
    (stage,) = read_run("r", [Member("f", report + LOG.read_bytes())], device=CARD).stages
    assert stage.vendor == "QUALCOMM"


def test_a_log_without_a_device_does_not_stop_the_files_beside_it():
    members = log_beside(tuner_file([({"WGS1": 64}, 1.0)]))
    run = read_run("r", members)
    assert [stage.kernel for stage in run.stages] == ["Xdot"]
    assert [(file, "--device" in reason) for file, reason in run.skipped] == [("tuner.log", True)]
    assert [stage.kernel for stage in read_run("r", members, device=CARD).stages] == ["Xdot", "Padtranspose"]


@pytest.mark.parametrize("device", [None, Device("Acme", "GPU", "A1", "Rocket Two")])
def test_rounded_times_do_not_compete_with_the_file_that_the_tuner_wrote(device):
    written = tuner_file([(WINNER, 0.134)], "padtranspose", "TransposePadMatrix", arg_m="256", arg_n="2048")
    run = read_run("r", log_beside(written), device=device)
    assert [stage.times_ms.tolist() for stage in run.stages] == [[0.134]]
    assert [(file, "JSON files are there too" in reason) for file, reason in run.skipped] == [("tuner.log", True)]


def test_output_without_results_says_so(tmp_path):
    start = LOG.read_text().partition("|   ID")[0]
    with pytest.raises(InputError, match="the tuner stopped before its first result"):
        read_sources([write(tmp_path / "t.log", start)], None, print, device=CARD)


def test_what_a_log_lacks_is_said(tmp_path):
    lines = LOG.read_text().splitlines(keepends=True)
    shortened = "".join(line for line in lines if not line.startswith(("|   12 |", "|   13 |")))
    text = shortened.replace("9.1 |     results match", "", 1) + "|   20 |    36 |   16   16    1 |"
    notes = []
    (source,) = read_sources([write(tmp_path / "t.log", text)], None, notes.append, device=CARD)
    assert source.size == "16 timings"
    assert [note for note in notes if note.startswith("Warning")] == [
        "Warning: t.log has 2 rows missing or damaged, from row 12 on, and ends at row 20 of 36, "
        "so the fastest may be lost.",
        "Warning: t.log has no result for PADTRA_TILE=8 PADTRA_WPT=1 PADTRA_PAD=0; "
        "PADTRA_TILE=16 PADTRA_WPT=16 PADTRA_PAD=1, where the output breaks off.",
    ]


def test_a_whole_log_and_a_whole_file_get_no_warning():
    file, log = log_beside(tuner_file([({"WGS1": 64}, 1.0)]))
    whole_log = log._replace(data=log.data.replace(b"|    36 |", b"|    19 |"))
    assert read_run("r", [file, whole_log], device=CARD).warnings == []


def test_an_unfinished_file_gets_a_warning():
    text, _, _ = tuner_file([({"WGS1": 64}, 1.0)], drop="best_").rpartition("]")
    assert read_run("r", [Member("a.json", text.encode())]).warnings == [
        "a.json is unfinished: the tuner was interrupted"
    ]


@pytest.mark.parametrize("option", ["-device", "-platform"])
def test_stages_of_two_devices_never_merge(option, tmp_path):
    first = LOG.read_text()
    second = first.replace(f"{option} 0 [=default]", f"{option} 1")
    line = len(first.splitlines()) + 1
    with pytest.raises(InputError, match=rf"t\.log: line {line}: this stage ran with .*{option} 1.* at line 1 with"):
        read_sources([write(tmp_path / "t.log", first + second)], None, print, device=CARD)
    for name in ("a/2.log", "b/2.log"):
        files = [write(tmp_path / "a/1.log", first), write(tmp_path / name, second)]
        with pytest.raises(InputError, match=r"2\.log:1: .* line 1 of 1\.log .* Give each device's output by itself"):
            read_sources(files, "both", print, device=CARD)


def test_one_device_may_be_chosen_in_two_ways_and_a_stage_without_results_does_not_count():
    text = LOG.read_text()
    failed = text.partition("|   ID")[0].replace("-device 0", "-device 1")
    log = failed + text + text.replace("-device 0 [=default]", "-device 0")
    assert len(read_run("r", [Member("f", log.encode())], device=CARD).stages) == 2


def test_a_log_that_names_two_devices_is_refused(tmp_path):
    verbose = LOG.read_text() + (ROOT / "tests/cases/devices/debug-repeated.log").read_text()
    with pytest.raises(InputError, match=r"this stage names '.*Other.*', and an earlier one '.*Adreno"):
        read_sources(
            [write(tmp_path / "t.log", verbose + verbose.replace("Adreno", "Other"))], None, print, device=CARD
        )
