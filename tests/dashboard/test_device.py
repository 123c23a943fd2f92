"""What the page "My device" shows."""

import base64
import io
import json
import zipfile
from urllib.parse import parse_qs, urlsplit

import plotly.io
import pytest

from dashboard.ui import link
from dashboard.views.device import measure
from tests.conftest import ROOT, answer, checked, h100_times, page, paste_report, run, words
from tests.dashboard.reading import read
from tests.devices.test_lookup import AMD_CLINFO
from tests.timings.measured_runs import AXPY, CPU, FAST_AXPY, SMALL_TILES, XGEMM, kept, measurement

FLEET = "Host,Vendor,GPU\na,Dell,RTX 4090\nb,Dell,RTX 4090\nc,HP,NVIDIA TITAN RTX\nd,HP,RX 6800\n"


def bars(app):
    """The chart's text beside each label, and its trace of bars."""
    [chart] = app.get("plotly_chart")
    figure = plotly.io.from_json(chart.proto.spec)
    trace, texts = figure.data
    labels = [label.replace("<br>", " ") for label in figure.layout.yaxis.ticktext]
    return dict(zip(labels, (text.strip() for text in texts.text), strict=True)), trace


def follow(href):
    return page("device", **parse_qs(urlsplit(href).query, keep_blank_values=True))


def paste_fleet(text):
    app = page("device", view="fleet")
    app.text_area[0].input(text)
    return checked(next(button for button in app.button if button.label == "Read it").click().run())


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("H100", "NVIDIA H100 80GB HBM3 is not tuned in CLBlast 1.7.0, and runs up to 3.1× slower than it could."),
        ("RX 6800", "AMD Radeon RX 6800 is not tuned in CLBlast 1.7.0, and gets the gfx1030 defaults."),
        ("Apple M3", "Apple M3 is not tuned in CLBlast 1.7.0, and gets the defaults for any Apple GPU."),
        ("Tesla T4", "Tesla T4 is tuned in 62 of 64 tables of CLBlast 1.7.0."),
        ("gfx1030", "gfx1030 is an architecture, so whether CLBlast 1.7.0 is tuned for it depends on the card."),
        (
            "NVIDIA L40S",
            "NVIDIA L40S is not tuned in CLBlast 1.7.0, and its defaults run up to 3.9× slower "
            "than the best on an H100.",
        ),
    ],
)
def test_the_verdict_is_one_sentence(name, verdict):
    assert read(page("device", device=name)).verdict == verdict


def test_assumptions_near_misses_and_risks_are_folds():
    shown = read(page("device", device="RX 6800"))
    risk, assumed, near = shown.folds
    assert risk == "⚠ CLBlast bug: 7 routines can give wrong results"
    assert assumed == "AMD Radeon RX 6800 · gfx1030, assumed" and "AMD's product families" in shown.folds[assumed]
    assert near == "Did you mean AMD Radeon RX 6800 XT?"
    assert "RX 6800 XT is tuned in 77 of 80" in read(follow(shown.links["Show AMD Radeon RX 6800 XT"])).verdict
    assert shown.row("complex single ⚠")[0] == "AMD gfx1030 default"


def test_a_measured_device_has_solid_bars_and_only_the_slow_ones_have_colour():
    texts, trace = bars(page("device", precision="32"))
    times = h100_times("Xgemm", 32)
    [current] = answer("lookup", "--device", "H100", "--kernel", "Xgemm", "--precision", 32)
    assert texts["Large matrix multiply"] == f"{times[current['parameters']] / min(times.values()):.1f}× slower"
    assert trace.marker.pattern.shape is None and "kernel=Xgemm" in trace.customdata
    assert [colour.startswith("#") for colour in trace.marker.color] == ["×" in text for text in texts.values()]


def test_another_devices_times_are_hatched_and_say_whose_they_are():
    app = page("device", device="NVIDIA L40S", kernel="Xdot")
    texts, trace = bars(app)
    assert texts["single"] == "<i>3.9× slower</i>" and trace.marker.pattern.shape
    assert "These are times on an H100" in read(app).folds["Your card may differ"]
    assert read(app).rows[0][2] == "Against the best on an H100"
    assert "H100" not in read(page("device", device="Tesla T4")).text
    assert "kernel" not in read(app).links["Show all kernels"]


def test_an_untimed_device_shows_where_its_parameters_come_from_and_a_bar_narrows_the_table():
    texts, trace = bars(page("device", device="RX 6800"))
    assert texts == {
        "Tuned on this device": "none",
        "Default for gfx1030": "77 tables",
        "Default for any device": "3 tables",
    }
    rows = read(follow(f"?device=RX+6800&{trace.customdata[-1]}")).rows
    assert [row[1] for row in rows if row[1].endswith(" default")] == ["global default"] * 3


def test_the_page_counts_tables_in_one_way():
    app = page("device", device="RTX 4090")
    assert "60 of 64 tables" in read(app).verdict and "of 80" not in words(app)
    assert sum(int(text.split()[0]) for text in bars(app)[0].values()) == 64


def test_a_slower_kernel_that_does_not_run_at_the_timed_size_is_named(tmp_path):
    xgemm = measurement("Xgemm", XGEMM, SMALL_TILES, "k=8 m=8 n=8")
    xgemm["trials"][0]["ms"] = xgemm["verdict"]["current_ms"] = 100
    kept(tmp_path, "lab", [xgemm, measurement("Xaxpy", AXPY, FAST_AXPY)])
    app = page("device", device=CPU.device)
    assert "up to 4.0× slower" in read(app).verdict
    assert "leaves out large matrix multiply (Xgemm)" in read(app).folds["A slower kernel is left out"]
    assert bars(app)[0]["Large matrix multiply"] == "not used at the timed size"
    assert "leaves out large matrix multiply (Xgemm)" in run("lookup", "--device", CPU.device).stderr


def test_a_card_tuned_under_another_spelling_comes_first_with_its_code():
    app = page("device", device="NVIDIA TITAN RTX")
    assert read(app).verdict.startswith("NVIDIA TITAN RTX is tuned as 'TITAN RTX', but CLBlast 1.7.0 misses")
    assert app.get("download_button")[0].label == "Download tuning.cpp"
    code = follow(read(app).links["paste the code"] + "&form=json")
    assert read(code).verdict.endswith("all tuned under another spelling.")
    own = {(row["kernel"], row["precision"]): row for row in answer("lookup", "--device", "TITAN RTX")}
    [device] = json.loads(code.code[0].value)["devices"]
    assert device["overrides"]
    for override in device["overrides"]:
        values = " ".join(f"{name}={value}" for name, value in override["parameters"].items())
        assert values == own[override["kernel"], str(override["precision"])]["parameters"]


def test_the_sidebar_names_the_measured_version_and_offers_the_others(tmp_path):
    kept(tmp_path, "lab")
    app = page("device", device=CPU.device)
    box = app.sidebar.selectbox[0]
    assert box.options[box.index] == "1.5.3, as measured" and "CLBlast 1.5.3" in read(app).verdict
    assert "version" not in read(app).shared
    checked(box.select("1.7.0").run())
    assert app.sidebar.selectbox[0].value == "1.7.0" and "CLBlast 1.7.0" in read(app).verdict


def test_candidates_say_whether_they_were_timed():
    app = page("device", view="faster", kernel="Xger", precision="32")
    assert "measured to run up to 3.1× faster" in read(app).verdict and bars(app)[0] == {"single": "3.1× faster"}
    assert read(app).row("single", "1", "measured")[0] == "3.1× faster"
    app = page("device", device="RX 6800", view="faster", kernel="Xgemm", precision="32")
    assert read(app).verdict == "Similar devices suggest other parameters in 1 table, none timed on AMD Radeon RX 6800."
    assert bars(app)[0] == {"single": "<i>4 of 16</i>"}
    assert "128 (was 64)" in read(app).row("single", "1", "inferred")


def test_the_next_step_follows_from_what_most_kernels_get():
    assert "measure it to check your own matrix sizes" in words(page("device", device="Tesla T4"))
    assert "measure it for faster parameters" in words(page("device", device="Mali-G57"))


def test_an_ambiguous_name_offers_its_spellings():
    app = page("device", device="GeForce RTX 2070 Super")
    assert "fits 2 devices" in app.info[0].value
    checked(next(button for button in app.button if "2070 Super" in button.label).click().run())
    assert read(app).verdict == "NVIDIA GeForce RTX 2070 Super is tuned in 60 of 64 tables of CLBlast 1.7.0."
    assert "SUPER for the desktop card" in read(app).folds["This is the laptop card"]


def test_empty_results_offer_a_click():
    assert "view=measure" in read(page("device", device="Tesla T4", view="faster")).links["measure it"]
    assert "kernel" not in read(page("device", kernel="Xdot", routine="gemm")).links["Clear the filters"]
    assert "kernel" not in read(page("device", kernel="Invert", view="measure")).links["Measure all kernels instead"]


@pytest.mark.parametrize("view", ["gets", "faster", "measure", "code", "fleet"])
def test_no_view_names_a_flag(view):
    assert " --" not in words(page("device", device="RTX 4070", view=view))


@pytest.mark.parametrize(
    ("query", "sizes"), [({}, []), ({"m": "300", "n": "20", "k": "7"}, [[300, 20, 7]]), ({"k": "7"}, [[1024, 1024, 7]])]
)
def test_the_script_has_the_pages_sizes_and_filters(query, sizes, monkeypatch):
    files = []
    monkeypatch.setattr(measure, "download", lambda label, make, *others, **look: files.append(make()))
    page("device", view="measure", routine="sgemm", **query)
    archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(files[0].split('ARCHIVE = """')[1].split('"""')[0])))
    settings = json.loads(archive.read("request.json"))["settings"]
    assert (settings["sizes"], settings["routines"], settings["precisions"]) == (sizes, ["GEMM"], [32])


def test_which_gemm_kernel_runs_follows_the_size():
    small, large = (read(page("device", precision="32", **size)).rows[-1] for size in ({}, {"m": "2000", "n": "2000"}))
    assert (small[2], large) == (
        "Small matrix multiply (XgemmDirect)",
        ["single", "1,280", "Large matrix multiply (Xgemm)"],
    )


def test_a_fleet_has_a_verdict_a_chart_and_a_row_for_each_device():
    app = paste_fleet(FLEET)
    shown = read(app)
    assert shown.verdict == "CLBlast 1.7.0 is not tuned for 2 of 3 devices, 1 of them only because of spelling."
    assert bars(app)[0] == dict.fromkeys(["Tuned under another spelling", "Not tuned", "Partly tuned"], "1 of 3")
    assert shown.row("NVIDIA GeForce RTX 4090")[:3] == ["Partly tuned", "60 of 64", "its own"]
    assert shown.row("AMD Radeon RX 6800")[:3] == ["Not tuned", "0 of 80", "AMD gfx1030 default"]
    assert "GPU" in shown.folds["How it was read"]
    assert read(follow(shown.links["AMD Radeon RX 6800"])).verdict.startswith("AMD Radeon RX 6800 is not tuned")
    assert read(follow(shown.shared)).rows == shown.rows
    assert len(read(follow(f"{shown.shared}&level=untuned")).rows) == 2


def test_a_fleets_code_is_that_of_the_command():
    file = ROOT / "tests/cases/devices/fleet.csv"
    app = page("device", view="fleet", fleet=link.pack(file.read_text()), show="code", form="json", kernel="Xgemm")
    printed = run("suggest", "--fleet", file, "--kernel", "Xgemm", "--code", "json").stdout

    def overrides(text):
        return sorted(json.dumps(device) for device in json.loads(text)["devices"] if device["overrides"])

    assert overrides(app.code[0].value) == overrides(printed) != []
    assert "A guess can be slower" in read(app).folds


def test_a_fleet_pasted_as_a_device_leads_to_the_fleet():
    app = paste_report(page("device"), FLEET)
    assert "What you pasted has 3 devices" in words(app) and "RTX 4090 is tuned" in read(app).verdict
    assert "of 3 devices" in read(checked(app.button_group("view").set_value("fleet").run())).verdict


def test_a_fleets_row_keeps_the_limits_of_its_report():
    assert "threads=256" in read(paste_fleet(AMD_CLINFO)).links["AMD Radeon R9 Fury X"]


def test_a_bad_fleet_is_refused_with_its_cause():
    assert "The pasted text" in paste_fleet("lorem ipsum\ndolor sit amet\n").error[0].value
    many = "device\n" + "".join(f"NVIDIA Zeta {number}\n" for number in range(101))
    assert "limit of 100" in paste_fleet(many).error[0].value
    assert "cut off or damaged" in page("device", view="fleet", fleet="nope").warning[0].value


@pytest.mark.parametrize(("kernels", "ending"), [(["Xgemm"], ""), (["Xgemm", "Xdot"], ", worst of all precisions")])
def test_the_heading_speaks_of_the_worst_precision_only_where_a_bar_stands_for_several(kernels, ending):
    [chart] = page("device", device="H100", kernel=kernels).get("plotly_chart")
    heading = plotly.io.from_json(chart.proto.spec).layout.title.text
    assert heading == f"<b>Against the best on this device{ending}</b>"
