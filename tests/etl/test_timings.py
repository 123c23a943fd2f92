import gc
import json
import random
from math import nan

import numpy as np
import pytest

from etl.errors import InputError
from etl.readers.timing_files.json_formats import read_timings
from etl.records import Device, format_parameters
from tests.conftest import ROOT
from tests.samples import tuner_file

CASES = ROOT / "tests/cases/runs"


def case(name):
    return (CASES / name).read_text()


def cache_file(function, names, results):
    cache = {",".join(str(values[name]) for name in names): {"time": time} for values, time in results}
    return json.dumps({"device_name": "Mystery", "kernel_name": function, "tune_params_keys": names, "cache": cache})


def parameters_of(stage):
    rows = (text.split(",") for text in stage.configurations.to_pylist())
    return [format_parameters(dict(zip(stage.parameter_names, row, strict=True))) for row in rows]


def test_an_old_amd_file_has_the_board_in_its_extra_info():
    (stage,) = read_timings(case("amd-before-1.1.0.json"), "f")
    assert stage.owner == Device("AMD", "GPU", "Ellesmere", "AMD Radeon RX 480")
    (renamed,) = read_timings(case("amd-before-1.1.0.json").replace("Ellesmere", "gfx803"), "f")
    assert renamed.architecture == "Fiji"


def test_other_old_files_keep_their_name():
    old = {"drop": "clblast_", "device": "GeForce GTX 680", "device_extra_info": "SM3.0"}
    (stage,) = read_timings(tuner_file([({"WGS1": 32}, 1)], device_vendor="NVIDIA Corporation", **old), "f")
    assert stage.owner == Device("NVIDIA", "GPU", "SM3.0", "GeForce GTX 680")
    (stage,) = read_timings(case("amd-before-1.1.0.json").replace("AMD Radeon RX 480", ""), "f")
    assert stage.owner == Device("AMD", "GPU", "", "Ellesmere")


def test_a_single_size_run_is_of_the_gemm_routine():
    (stage,) = read_timings(case("gemm-routine-one-size.json"), "f")
    assert (stage.kernel, str(stage.problem), stage.times_ms.tolist()) == ("GemmRoutine", "m=64 n=64 k=64", [0.3, 0.1])
    assert [remark.partition(",")[0] for remark in stage.remarks] == ["is a single-size run"]


@pytest.mark.parametrize(
    ("function", "names", "kernel"),
    [
        ("XaxpyFastest", "WGS", "Xaxpy"),
        ("XgemvFastRot", "WGS3 WPT3", "XgemvFastRot"),
        ("XdotEpilogue", "WGS2", "Xdot"),
        ("CopyPadMatrix", "PAD_DIMX", "Pad"),
        ("XconvgemmNormal", "WGD KWID", "Xconvgemm"),
        ("my_gemm", "MWG NWG KWG MDIMC NDIMC MDIMA NDIMB KWI VWM VWN STRM STRN SA SB", "Xgemm"),
    ],
)
def test_a_cache_of_one_of_clblasts_kernels(function, names, kernel):
    (stage,) = read_timings(cache_file(function, names.split(), [(dict.fromkeys(names.split(), 1), 1.0)]), "f")
    assert stage.kernel == kernel


@pytest.mark.parametrize("names", ["WGS", "WGS WPT VW", "WGS1 WGS2", "MWG NWG", "block_size_x"])
def test_a_cache_of_another_kernel_is_not_taken_for_one_of_clblasts(names):
    with pytest.raises(InputError, match="cache of 'vector_add', whose name or parameters are not CLBlast's"):
        read_timings(cache_file("vector_add", names.split(), [(dict.fromkeys(names.split(), 1), 1.0)]), "f")


def test_a_failure_in_words_leaves_the_other_times():
    (stage,) = read_timings(tuner_file([({"WGS1": 32}, "0.5"), ({"WGS1": 64}, "failed"), ({"WGS1": 128}, 2)]), "f")
    np.testing.assert_array_equal(stage.times_ms, [0.5, nan, 2])
    assert stage.failures == [None, "failed", None]


@pytest.mark.parametrize("seed", range(10))
def test_every_format_gives_back_the_times_that_were_written(seed):
    rng = random.Random(seed)
    names = rng.sample(["WGS", "WPT", "VW"], rng.randint(1, 3))
    results, expected = [], []
    for number in range(30):
        time = rng.randrange(5000) / 1000
        failure = rng.choice(["RuntimeFailedConfig", None, -1, 3.4e38, 1e20, 10**400, True, {}])
        written, meant = rng.choice([(time, time), (str(time), time), (number, number), (failure, nan)])
        results.append(({name: number * 100 + rng.randrange(99) for name in names}, written))
        expected.append(meant)
    text = tuner_file(results, "xaxpy", "XaxpyFastest")
    section = json.loads(text) | {"parameter_names": names}
    section["results"] = [[",".join(str(values[name]) for name in names), time] for values, time in results]
    for document in (text, json.dumps({"sections": [section]}), cache_file("Xaxpy", names, results)):
        (stage,) = read_timings(document, "f")
        assert (stage.kernel, stage.precision) == ("Xaxpy", 32)
        assert parameters_of(stage) == [format_parameters(values) for values, _ in results]
        np.testing.assert_array_equal(stage.times_ms, expected)


WRONG_VALUES = [None, [], [1], {}, "x", -1, 1.5, True, 10**400, "\ud800"]
GOOD = tuner_file([({"WGS1": 64}, 1.0), ({"WGS1": 128}, 2.0), ({"WGS1": 256}, 3.0)])


@pytest.mark.parametrize("field", ["best_kernel", "best_time", "device", "device_vendor", "device_type", "unheard_of"])
def test_a_wrong_field_that_is_not_needed_changes_nothing(field):
    for value in WRONG_VALUES:
        (stage,) = read_timings(json.dumps(json.loads(GOOD) | {field: value}), "f")
        assert stage.owner == Device("Acme", "GPU", "A1", "Rocket Two")
        assert (parameters_of(stage), stage.times_ms.tolist()) == (["WGS1=64", "WGS1=128", "WGS1=256"], [1, 2, 3])


@pytest.mark.parametrize("field", ["precision", "results"])
def test_a_wrong_field_that_is_needed_refuses_the_file(field):
    for value in WRONG_VALUES:
        with pytest.raises(InputError, match=r"^f: "):
            read_timings(json.dumps(json.loads(GOOD) | {field: value}), "f")


def test_a_wrong_parameter_value_names_its_result():
    for value in WRONG_VALUES[:-1]:
        with pytest.raises(InputError, match="result 2 has"):
            read_timings(tuner_file([({"WGS1": 64}, 1.0), ({"WGS1": value}, 2.0)]), "f")


@pytest.mark.parametrize("seed", range(5))
def test_any_wrong_field_is_an_input_error_or_leaves_the_other_results_as_they_are(seed):
    rng = random.Random(seed)
    accepted = 0
    for _ in range(60):
        document = json.loads(GOOD)
        target = rng.choice([document, document["results"][1], document["results"][1]["parameters"]])
        target[rng.choice(list(target))] = rng.choice(WRONG_VALUES)
        try:
            (stage,) = read_timings(json.dumps(document), "f")
        except InputError:
            continue
        accepted += 1
        assert parameters_of(stage) == ["WGS1=64", "WGS1=128", "WGS1=256"]
        assert stage.times_ms[[0, 2]].tolist() == [1, 3]
    assert accepted >= 10


def test_a_result_that_differs_from_the_first_says_how():
    with pytest.raises(InputError, match="result 2 and the first disagree on having 'WGS2'"):
        read_timings(tuner_file([({"WGS1": 64}, 1.0), ({"WGS1": 64, "WGS2": 32}, 2.0)]), "f")
    with pytest.raises(InputError, match="result 2 is of 'Xdot', and the first of 'Xger'"):
        read_timings(GOOD.replace('"kernel": "Xdot"', '"kernel": "Xger"', 1), "f")


@pytest.mark.parametrize(("repeats", "spread"), [([1, 2, 4], 1.5), (["1", "2.0", "4"], 1.5), ([1, "failed"], None)])
def test_the_spread_of_a_caches_repeats(repeats, spread):
    document = json.loads(cache_file("Xaxpy", ["WGS"], [({"WGS": 64}, 2.0)]))
    document["cache"]["64"]["times"] = repeats
    (stage,) = read_timings(json.dumps(document), "f")
    assert stage.spreads == [spread]


@pytest.mark.parametrize("is_enabled", [True, False])
def test_reading_leaves_the_garbage_collector_as_the_program_set_it(is_enabled):
    if not is_enabled:
        gc.disable()
    try:
        read_timings(case("gemm-routine-one-size.json"), "f.json")
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
