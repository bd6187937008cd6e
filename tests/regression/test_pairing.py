"""Live comparisons. The test delegate spins for a set time, so their outcomes do not vary."""

import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from pytest_edgeperf import BoardError, CheckFailed, RunnerError
from pytest_edgeperf.compare.risks import LOOKS
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.executors.host import HostExecutor
from pytest_edgeperf.extend import Artifact, HostPlan, Request
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.pairing import pair
from pytest_edgeperf.schedule.body import Body
from pytest_edgeperf.schedule.sides import Side
from tests.support.made import cpu, made, node
from tests.support.native import build
from tests.support.tools import DATA, MODELS, tool

COSTS = DATA / "litert" / "costs.tflite"
LENIENT = {"tolerance": "100%", "op_tolerance": "500%"}


@pytest.fixture
def npu(tmp_path):
    """Builds the delegate at a speed, in one same place, as if it were installed on the board."""
    (tmp_path / "usr").mkdir()
    return lambda us: (
        f"board:{build(DATA / 'litert' / 'npu.c', tmp_path / 'usr', f'-DUS_PER_CHANNEL={us}')}"
    )


@pytest.fixture
def use(tmp_path):
    def use(stem):
        for suffix in (".pte", ".etrecord"):
            shutil.copy(MODELS / f"{stem}{suffix}", tmp_path / f"model{suffix}")
        return "model.pte"

    return use


def compare_live(board, reference, candidate, tolerances):
    """Each side is a function that gives a round."""

    def executor(run):
        request = Request(runtime="made", model=Artifact.from_bytes("model", b""))
        return HostExecutor(board, request, HostPlan(lambda _: run()))

    captured = made([cpu(node("a"), 100)])
    body = Body(executor(candidate), [captured])
    before = Side(executor(reference))
    return pair(before, RoundStats.of(captured), Candidate(body), tolerances).comparison


def edit(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


@pytest.mark.parametrize(("noise", "pairs"), [(0.01, 6), (20, LOOKS[-1])])
def test_rounds_alternate_in_balanced_order_until_the_answer_is_clear(make_board, noise, pairs):
    order = []

    def side(name):
        def run():
            order.append(name)
            # Seeded by side, so that the order does not change the figures.
            return made([cpu(node("a"), 100)], noise=noise, seed=2 * order.count(name) + ord(name))

        return run

    comparison = compare_live(make_board(), side("R"), side("C"), Tolerances(0.02))
    assert comparison.rounds == pairs == len(order) / 2
    assert {"".join(order[at : at + 4]) for at in range(0, len(order), 4)} <= {"RCCR", "CRRC"}


def test_an_incident_before_the_first_look_is_still_noted_after_the_last(make_board):
    def side(seeds):
        rounds = [made([cpu(node("a"), 100)], noise=20, seed=seed) for seed in seeds]
        return iter([replace(rounds[0], incidents=("It was hot.",)), *rounds[1:]]).__next__

    sides = side(range(100)), side(range(100, 200))
    comparison = compare_live(make_board(), *sides, Tolerances(0.02))
    assert comparison.rounds > LOOKS[0]
    assert comparison.notes[1:] == ("It was hot.",)


def test_a_planted_fallback_is_named(record, make_profiler, use):
    record(use("mv2_xnnpack"))
    comparison = make_profiler().profile(use("mv2_fallback"), rounds=1).compare(**LENIENT)
    assert (comparison.verdict, comparison.paired) == ("regressed", True)
    assert [f.layer for f in comparison.findings if f.type == "fell_back"] == [
        "features.2.conv.1.1"
    ]


def test_a_change_of_managed_runtime_runs_the_reference_on_the_old_one(
    record, make_profiler, tmp_path
):
    log = tmp_path / "log"
    (tmp_path / "spy.c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n__attribute__((constructor)) void spy(void) {"
        f'FILE *log = fopen("{log}", "a");'
        ' fprintf(log, "%s\\n", getenv("PYTHONPATH")); fclose(log); }'
    )
    spy = [build(tmp_path / "spy.c", tmp_path)]
    record(COSTS, {"runtimes": {"litert": "2.3.0"}}, custom_ops=spy)
    profile = make_profiler().profile(COSTS, custom_ops=spy, rounds=1)
    log.unlink()
    comparison = profile.compare(**LENIENT)
    assert comparison.paired
    assert [log.read_text().count(f"/litert-{v}-") for v in ("2.3.0", "2.4.1")] == [
        comparison.rounds
    ] * 2


@pytest.mark.parametrize("us", [41, 160])
def test_a_swapped_delegate_library_on_the_board_is_never_unchanged(record, make_profiler, npu, us):
    record(COSTS, delegate=npu(40))
    delegate = npu(us)
    with pytest.raises(
        CheckFailed, match=r"(?s)software changed \(libnpu\.so.*--edgeperf-allow unpaired"
    ):
        make_profiler().profile(COSTS, delegate=delegate, rounds=1).compare()
    comparison = make_profiler({"allow": ["unpaired"]}).profile(COSTS, delegate=delegate).compare()
    assert not comparison.paired
    assert comparison.verdict == "regressed" if us == 160 else comparison.verdict != "unchanged"


def test_a_deployed_delegate_is_paired_with_its_old_self(record, make_profiler, npu):
    record(COSTS, delegate=npu(20).removeprefix("board:"))
    comparison = (
        make_profiler().profile(COSTS, delegate=npu(40).removeprefix("board:"), rounds=1).compare()
    )
    assert (comparison.verdict, comparison.paired, comparison.findings[0].op) == (
        "regressed",
        True,
        "TestNpu",
    )


def test_dissection_names_the_layer_behind_a_slower_partition(profiler, npu, tmp_path):
    options = {"delegate": npu(20), "dissect": True, "rounds": 1}
    before = profiler.profile(COSTS, **options)
    first = (
        profiler.profile(DATA / "litert" / "costlier.tflite", **options).compare(before).findings[0]
    )
    assert (first.type, first.layer, first.basis) == ("slower", "c", "estimated")


def forget(tmp_path, *places):
    for place in places:
        shutil.rmtree(tmp_path / place)


@pytest.mark.parametrize("place", ["git history", "working tree", "board", "nowhere"])
def test_a_fresh_clone_recovers_the_reference_without_a_store(
    record, make_profiler, use, tmp_path, workdir, place
):
    # A board of its own, with the runtimes that the others have.
    board = {"workdir": str(tmp_path / ".board")}
    make_profiler().profile(use("mv2_xnnpack"), rounds=1)
    (tmp_path / ".board").mkdir()
    os.symlink(f"{workdir}/trees", tmp_path / ".board" / "trees")
    record("model.pte", board)
    forget(tmp_path, ".edgeperf", *[".board/blobs", ".board/sets"] * (place != "board"))
    if place == "git history":
        git = [tool("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (
            ["init"],
            ["add", "model.pte", "model.etrecord"],
            ["commit", "-m", "model"],
        ):
            subprocess.run([*git, *command], cwd=tmp_path, check=True, capture_output=True)
    if place == "working tree":
        for suffix in (".pte", ".etrecord"):
            shutil.copy(tmp_path / f"model{suffix}", tmp_path / f"old{suffix}.bak")
    profile = make_profiler(**board).profile(use("mv2_slow"), rounds=1)
    if place == "nowhere":
        with pytest.raises(
            CheckFailed, match=r"model\.pte \(sha256 \w+\) is not in the store.*--edgeperf-store"
        ):
            profile.compare()
    else:
        comparison = profile.compare()
        assert (comparison.paired, comparison.findings[0].layer) == (True, "features.3.conv.1.0")


def test_other_hardware_can_be_paired_but_its_stored_figures_are_refused(
    record, make_profiler, npu
):
    def elsewhere(baseline):
        baseline["hardware"]["cpu"] = "Cortex-A72"
        baseline["total"]["usual"] /= 10

    edit(record(COSTS, delegate=npu(20)), elsewhere)
    comparison = make_profiler().profile(COSTS, delegate=npu(20), rounds=1).compare(**LENIENT)
    assert (comparison.verdict, comparison.drift > 3) == ("unchanged", True)
    assert "more time than when it was recorded" in comparison.notes[1]
    assert "cpu Cortex-A72 ->" in comparison.notes[0]
    with pytest.raises(CheckFailed, match="from other hardware"):
        make_profiler({"allow": ["unpaired"]}).profile(COSTS, delegate=npu(21), rounds=1).compare()


def settings_npu(tmp_path, name, value):
    """A delegate that takes an option from a file on the board: a driver setting, say."""
    (tmp_path / "setting").write_text(f"{name} {value}")
    return {
        "delegate": build(DATA / "litert" / "npu.c", tmp_path),
        "delegate_options": {"file": tmp_path / "setting"},
    }


def test_a_missed_budget_on_a_board_that_became_slow_is_a_board_error(
    record, make_profiler, tmp_path
):
    record(COSTS, **settings_npu(tmp_path, "us_per_channel", 5))
    profile = make_profiler().profile(
        COSTS, rounds=1, **settings_npu(tmp_path, "us_per_channel", 600)
    )
    for measure in (profile.total, profile.select("DELEGATE_CALL")):
        with pytest.raises(BoardError, match="unit is slow, so this miss is not held against"):
            measure.assert_budget(median="15 ms")
        with pytest.raises(CheckFailed, match="over its budget"):
            measure.assert_budget(median="10 us")


def test_a_slow_board_does_not_keep_the_other_checks_of_a_block_from_running(
    record, make_profiler, tmp_path
):
    record(COSTS, **settings_npu(tmp_path, "us_per_channel", 5))
    profile = make_profiler().profile(
        COSTS, rounds=1, **settings_npu(tmp_path, "us_per_channel", 600)
    )

    def check(partitions):
        with profile.checks():
            profile.total.assert_budget(median="15 ms")
            profile.select("DELEGATE_CALL").assert_budget(max_count=partitions)

    with pytest.raises(CheckFailed, match=r"(?s)^DELEGATE_CALL.*unit is slow"):
        check(0)
    with pytest.raises(BoardError, match="unit is slow"):
        check(9)


def test_a_missed_budget_that_the_reference_still_meets_is_the_models(record, make_profiler, npu):
    record(COSTS, delegate=npu(5))
    profile = make_profiler().profile(
        COSTS, delegate=npu(5), delegate_options={"us_per_channel": 600}, rounds=1
    )
    with pytest.raises(CheckFailed, match="over its budget"):
        profile.total.assert_budget(median="15 ms")


def test_a_board_that_makes_both_sides_fall_back_is_caught(record, make_profiler, tmp_path):
    record(COSTS, **settings_npu(tmp_path, "max_channels", 99))
    comparison = (
        make_profiler()
        .profile(COSTS, rounds=1, **settings_npu(tmp_path, "max_channels", 10))
        .compare(**LENIENT)
    )
    assert (comparison.verdict, comparison.findings[0].type, comparison.findings[0].layer) == (
        "regressed",
        "fell_back",
        "b",
    )


def test_a_reference_that_no_longer_runs_is_a_clear_failure(record, make_profiler):
    edit(record(COSTS), lambda baseline: baseline["reference"].update(custom_ops=["libgone.so"]))
    with pytest.raises(RunnerError, match=r"(?s)baseline's model no longer runs.*libgone\.so"):
        make_profiler().profile(COSTS, rounds=1).compare()


def test_changed_input_shapes_are_refused(record, make_profiler):
    model = DATA / "onnx" / "dynamic.onnx"
    record(model, shapes={"batch": 1})
    with pytest.raises(CheckFailed, match=r"float32\[1,4\] to float32\[2,4\].*--edgeperf-update"):
        make_profiler().profile(model, shapes={"batch": 2}, rounds=1).compare()
