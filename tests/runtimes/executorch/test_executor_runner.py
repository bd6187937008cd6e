import shutil

import numpy as np
import pytest

from pytest_edgeperf import CheckFailed, RunnerError, UsageError, check_runtime
from tests.support.native import build_executor_runner
from tests.support.tools import MODELS

MODEL = MODELS / "mv2_xnnpack.pte"
_built = []


@pytest.fixture
def runner(profiler, workdir, tmp_path_factory):
    if not _built:
        profiler.profile(MODEL, rounds=1)
        _built.append(build_executor_runner(workdir, tmp_path_factory.mktemp("runner")))
    return _built[0]


def test_a_phone_with_no_python_names_the_slower_layer(runner, adbd, make_profiler, record):
    phone = adbd.settings() | {"python": "/no/python", "runtimes": {}}
    record(MODEL, phone, runner=runner)
    profile = make_profiler(**phone).profile(MODELS / "mv2_slow.pte", runner=runner, rounds=1)
    with pytest.raises(CheckFailed, match=r"(?s)regressed.*paired rounds.*net\.py:\d+"):
        profile.assert_no_regression()


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_release_archive_runs_over_ssh_with_real_inputs(
    runner, sshd, make_profiler, tmp_path, kind
):
    archive = shutil.make_archive(tmp_path / "release", kind, runner.parent, runner.name)
    image = np.zeros((1, 3, 32, 32), np.float32)
    profile = make_profiler(**sshd.settings()).profile(
        MODELS / "mv2_portable.pte", runner=archive, inputs=image, rounds=2, iterations=4
    )
    assert [len(values) for values in profile.total.samples] == [4, 4]
    assert profile.select(op="aten::convolution").count == 14


def test_a_runner_that_is_on_the_board_is_identified(runner, record):
    arguments = {"runner": f"board:{runner}/executor_runner", "env": {"LD_LIBRARY_PATH": runner}}
    baseline = record(MODEL, **arguments).read_text()
    assert '"executor_runner": "' in baseline
    assert '"libexecutorch_backend_xnnpack.so": "' in baseline


def test_what_goes_wrong_is_named(runner, profiler, tmp_path):
    with pytest.raises(RunnerError, match="unknown command line flag '--typo'"):
        profiler.profile(MODEL, runner=runner, runner_args=["--typo=1"])
    with pytest.raises(RunnerError, match=r"(?s)with its libraries.*libexecutorch"):
        profiler.profile(MODEL, runner=runner / "executor_runner")
    with pytest.raises(RunnerError, match=r"wrote no ETDump.*EVENT_TRACER"):
        profiler.profile(MODEL, runner="true")
    with pytest.raises(UsageError, match="exactly one executor_runner, and has none"):
        profiler.profile(MODEL, runner=MODELS)
    (tmp_path / "cut.tar.gz").write_bytes(b"\x1f\x8b\x08")
    with pytest.raises(UsageError, match=r"cannot unpack cut\.tar\.gz"):
        profiler.profile(MODEL, runner="cut.tar.gz")


def test_it_conforms(runner, profiler):
    assert check_runtime(profiler, MODEL, runner=runner, rounds=1).ops


@pytest.mark.parametrize(
    ("flag", "advice"), [("etdump_path", "EVENT_TRACER"), ("inputs", "1.0 or")]
)
def test_a_flag_that_an_older_or_plainer_build_lacks_is_explained(profiler, tmp_path, flag, advice):
    # What gflags 2.2 prints.
    (runner := tmp_path / "runner").write_text(
        f"#!/bin/sh\necho \"ERROR: unknown command line flag '{flag}'\" >&2; exit 1"
    )
    with pytest.raises(RunnerError, match=f"no --{flag}.*{advice}"):
        profiler.profile(MODEL, runner=runner)


def test_a_board_without_taskset_is_told_so(make_profiler, toybox):
    (toybox.folder / "bin" / "taskset").unlink()
    with pytest.raises(UsageError, match="has no taskset"):
        make_profiler(**toybox.settings(), cpus=[0]).profile(MODEL, runner="board:true")
