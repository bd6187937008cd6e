"""What a comparison must not pass with no options set, on real runtimes."""

import json
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from uv import find_uv_bin

from pytest_edgeperf import BoardError, CheckFailed, UsageError
from pytest_edgeperf.cli import main
from pytest_edgeperf.compare.comparison import Comparison, Finding
from pytest_edgeperf.regression.comparer import Comparer
from tests.support import spinning
from tests.support.onnx_chain import constant, node, write_graph
from tests.support.records import commit, git
from tests.support.tools import DATA

pytestmark = pytest.mark.live
FOUR = {"x": ("float32", [4])}
# A model of a few microseconds has no speed to speak of.
LAX = {"tolerance": "500%", "op_tolerance": None}


def write_root(folder, offset):
    nodes = [constant("c", np.float32([offset])), node("Add", "x c", "a"), node("Sqrt", "a", "y")]
    return write_graph(folder / "root.onnx", nodes, FOUR)


def write_staged(profiler):
    for path, staged in profiler.baselines.staged.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(staged.text)


def test_nan_in_a_later_sample_fails_where_the_reference_is_finite(record, make_profiler, tmp_path):
    samples = [np.full(4, 9, "f"), np.ones(4, "f")]
    record(write_root(tmp_path, 2), samples=samples)
    profile = make_profiler().profile(write_root(tmp_path, -2), samples=samples)
    with pytest.raises(CheckFailed, match="output 'y' for sample 1 holds NaN or infinity"):
        profile.assert_no_regression(**LAX)


@pytest.mark.filterwarnings("ignore:.*holds NaN")
def test_nan_that_the_reference_has_too_passes(record, make_profiler, tmp_path):
    record(write_root(tmp_path, -2))
    assert not make_profiler().profile(write_root(tmp_path, -3)).compare(**LAX).broken_outputs


def test_an_update_shows_and_keeps_outputs_that_differ(record, make_profiler, tmp_path):
    path = record(write_root(tmp_path, 2))
    profiler = make_profiler({"update": True})
    profiler.profile(write_root(tmp_path, 50)).assert_outputs_close()
    (failure,) = json.loads(profiler.baselines.staged[path].text)["accepted"]["outputs"]
    assert failure.startswith("output 'y' is off by up to")


@pytest.mark.parametrize("unclear_layers", [("a",), ()])
def test_an_update_tells_the_reviewer_of_a_layer_that_noise_left_unclear(
    record, make_profiler, tmp_path, unclear_layers
):
    path = record(write_root(tmp_path, 2))
    profiler = make_profiler({"update": True})
    total = Finding(type="slower", interval=(-0.01, 0.03)).with_figures(100, 101)
    noisy = Comparison(
        verdict="inconclusive", paired=True, total=total, unclear_layers=unclear_layers
    )
    with mock.patch.object(Comparer, "compare_for_update", return_value=noisy):
        profiler.profile(write_root(tmp_path, 3)).assert_no_regression()
    accepted = json.loads(profiler.baselines.staged[path].text).get("accepted")
    if unclear_layers:
        assert accepted["summary"].startswith("a has changed and looks slower")
    else:
        assert accepted is None


def test_values_that_decide_a_size_need_real_inputs_and_empty_outputs_fail(profiler, tmp_path):
    nodes = [constant("c", np.float32([9])), node("Greater", "x c", "a"), node("NonZero", "a", "y")]
    model = write_graph(tmp_path / "boxes.onnx", nodes, FOUR)
    with pytest.raises(
        UsageError, match=r"decide how much work boxes.onnx does, in /y \(NonZero\)"
    ):
        profiler.profile(model)
    profile = profiler.profile(model, inputs="generated")
    with pytest.raises(CheckFailed, match="is empty"):
        profile.assert_outputs_close(profile)


def test_generated_lengths_masks_and_positions_follow_their_sequence(profiler, tmp_path):
    nodes = [
        constant("zero", np.int64([0])),
        constant("one", np.int64([1])),
        node("Slice", "tokens zero token_lengths one", "y"),
        node("Identity", "position_ids", "positions"),
        node("Identity", "attention_mask", "mask"),
    ]
    inputs = {
        "tokens": ("int64", [1, "n"]),
        "token_lengths": ("int64", [1]),
        "position_ids": ("int64", [1, "n"]),
        "attention_mask": ("float32", [1, "n"]),
    }
    model = write_graph(tmp_path / "speech.onnx", nodes, inputs, ["y", "positions", "mask"])
    kept, positions, mask = profiler.profile(model, shapes={"n": 5}).outputs
    assert (kept.shape, positions.tolist(), mask.tolist()) == ((1, 5), [[0, 1, 2, 3, 4]], [[1] * 5])


def test_the_external_data_of_a_constant_is_deployed(profiler, tmp_path):
    offsets = np.float32([1, 2, 3, 4])
    (tmp_path / "const.data").write_bytes(offsets.tobytes())
    nodes = [constant("c", offsets, "const.data"), node("Add", "x c", "y")]
    profile = profiler.profile(write_graph(tmp_path / "m.onnx", nodes, FOUR), inputs=offsets)
    assert profile.outputs[0].tolist() == [2, 4, 6, 8]


def write_tiling(folder, products):
    """Its work grows with the values of its input `times`."""
    nodes = [node("Tile", "x times", "t0")]
    nodes += [node("Sin", f"t{index}", f"t{index + 1}") for index in range(products)]
    inputs = {"x": ("float32", [1000]), "times": ("int64", [1])}
    return write_graph(folder / f"tile{products}.onnx", nodes, inputs, [f"t{products}"])


def times(count):
    return [np.ones(1000, "f"), np.int64([count])]


def test_lighter_inputs_do_not_hide_a_slower_model(record, make_profiler, tmp_path):
    record(write_tiling(tmp_path, 2), inputs=times(400))
    profiler = make_profiler()
    slower = profiler.profile(write_tiling(tmp_path, 8), inputs=times(50))
    with pytest.raises(CheckFailed, match=r"(?s)regressed.*Both sides ran today's"):
        slower.assert_no_regression()
    with pytest.raises(CheckFailed, match="were given other inputs"):
        slower.compare(profiler.profile(write_tiling(tmp_path, 2), inputs=times(400)))


SCRIPT = """
import numpy as np
import {module}

def run(models, phase):
    models["m"](np.ones((1, 4), "float32"))
    return {call}
"""


def scenario(make_profiler, tmp_path, update=False):
    keys = {"runtimes": {}, "python": str(tmp_path / "python")}
    profiler = make_profiler({"update": update}, **keys)
    profile = profiler.scenario("steps.py", models={"m": DATA / "onnx/dynamic.onnx"}, rounds=1)
    comparison = profile.compare(op_tolerance=None, tolerance="100%")
    write_staged(profiler)
    return comparison


@pytest.fixture
def site(installed, tmp_path):
    """A folder of packages of the board's Python, which has ONNX Runtime too."""
    python = tmp_path / "python"
    search_path = f"${{PYTHONPATH:+$PYTHONPATH:}}{tmp_path}/site:{installed('onnxruntime')}"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={search_path} exec {sys.executable} -B -S "$@"\n')
    python.chmod(0o755)
    (tmp_path / "site").mkdir()
    return tmp_path / "site"


def test_a_package_that_a_scenario_imports_is_part_of_its_reference(make_profiler, tmp_path, site):
    (tmp_path / "steps.py").write_text(SCRIPT.format(module="speech", call="speech.work()"))
    (site / "speech").mkdir()
    code = "def work():\n    return sum(range(int(open(__path__[0] + '/count').readline())))\n"
    (site / "speech/__init__.py").write_text(code)
    (site / "speech/count").write_text("10000\nonly-on-the-board")
    scenario(make_profiler, tmp_path, update=True)
    assert scenario(make_profiler, tmp_path).identical
    store = b"".join(path.read_bytes() for path in tmp_path.glob(".edgeperf/references/*"))
    assert b"def work" in store
    assert b"only-on-the-board" not in store
    (site / "speech/__init__.py").write_text(code.replace("range(", "range(30 * "))
    comparison = scenario(make_profiler, tmp_path)
    assert (comparison.verdict, comparison.paired) == ("regressed", True)
    assert comparison.total.cause[0].before.startswith("speech/__init__.py=")


@pytest.mark.parametrize("changed", ["helper.py", "count.txt"])
def test_what_a_scenario_runs_or_reads_by_path_cannot_change_unseen(
    make_profiler, tmp_path, changed
):
    (tmp_path / "helper.py").write_text("COUNT = 1\n")
    (tmp_path / "count.txt").write_text("1\n")
    call = f"runpy.run_path('{tmp_path}/helper.py')['COUNT']"
    call += " + int(open(os.environ['COUNT']).read())"
    (tmp_path / "steps.py").write_text(SCRIPT.format(module="os, runpy", call=call))

    def compare(update):
        profiler = make_profiler({"update": update})
        models = {"m": DATA / "onnx/dynamic.onnx"}
        env = {"COUNT": str(tmp_path / "count.txt")}
        comparison = profiler.scenario("steps.py", models=models, env=env, rounds=1).compare()
        write_staged(profiler)
        return comparison

    compare(update=True)
    assert compare(update=False).identical
    (tmp_path / changed).write_text((tmp_path / changed).read_text().replace("1", "2"))
    with pytest.raises(CheckFailed, match=f"cannot be measured again: .*{changed}"):
        compare(update=False)


def test_the_old_release_of_a_distribution_is_installed_for_pairs(make_profiler, tmp_path, site):
    def install(version):
        words = ["pip", "install", "-q", f"--python={sys.executable}", f"--target={site}"]
        subprocess.run([find_uv_bin(), *words, f"six=={version}"], check=True)

    call = "sum(range(10_000 if six.__version__ == '1.16.0' else 300_000))"
    (tmp_path / "steps.py").write_text(SCRIPT.format(module="six", call=call))
    install("1.16.0")
    scenario(make_profiler, tmp_path, update=True)
    install("1.17.0")
    comparison = scenario(make_profiler, tmp_path)
    assert (comparison.verdict, comparison.total.cause[0].before) == ("regressed", "six=1.16.0")


@pytest.fixture
def slowed_board(make_profiler, tmp_path):
    """Records a baseline, and makes it look as if the board had been so many times as fast."""

    def slow_down(factor, device="same", **options):
        options["plugins"] = [spinning]
        shutil.rmtree(tmp_path / "edgeperf-baselines", ignore_errors=True)
        recording = make_profiler(options | {"update": True})
        recording.profile(spinning.model(tmp_path, "net")).assert_no_regression()
        ((path, staged),) = recording.baselines.staged.items()
        data = json.loads(staged.text)
        data["total"]["usual"] /= factor
        del data["details"]
        profiler = make_profiler(options)
        board = profiler._board
        object.__setattr__(board.info, "device", "same")
        data["hardware"]["device"] = device
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(data))
        return profiler

    return slow_down


def test_the_same_device_at_three_times_the_time_is_no_verdict(slowed_board):
    with pytest.raises(CheckFailed, match=r"own model takes .* times as long"):
        slowed_board(3).profile("net.spin").assert_no_regression()


@pytest.mark.parametrize("keys", [{"device": "another"}, {"allow": ["drift"]}])
def test_another_device_or_an_allowance_lets_drift_pass(slowed_board, keys):
    assert slowed_board(3, **keys).profile("net.spin").compare().verdict == "unchanged"


def test_a_slow_board_excuses_only_what_it_explains(slowed_board, tmp_path):
    with pytest.raises(BoardError, match="not held against the model"):
        slowed_board(2).profile("net.spin").total.assert_budget(median="700 us")
    profiler = slowed_board(2)
    with pytest.raises(CheckFailed, match="over its budget"):
        profiler.profile(spinning.model(tmp_path, "net", b=8000)).total.assert_budget(
            median="700 us"
        )


@pytest.mark.parametrize("options", [[], ["--file", "count.bin"]])
def test_bisect_gives_each_commit_its_own_weights(project, options, capsys):
    nodes = [constant("times", np.int64([0]), "count.bin"), node("Abs", "times", "count")]
    nodes.append(node("Tile", "x count", "t"))
    write_graph(
        project.path / "net.onnx", [*nodes, node("Sin", "t", "y")], {"x": ("float32", [999])}
    )
    git(project.path, "init", "-q")
    commits = []
    for count in (50, 50, 500, 500):
        (project.path / "count.bin").write_bytes(np.int64([count]).tobytes())
        commits.append(commit(project.path))
    assert main(["bisect", commits[0], "HEAD", "net.onnx", "--json", *options]) == 1
    assert json.loads(capsys.readouterr().out)["commit"] == commits[2]
