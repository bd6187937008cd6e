import os

import numpy as np
import pytest

from pytest_edgeperf import CheckFailed, RunnerError, UsageError, check_runtime, read_trace
from tests.support.native import stand_in
from tests.support.samples import TRACES
from tests.support.tools import DATA, shared, unpacked


@pytest.fixture
def profile(profiler, tmp_path):
    runner = stand_in("ExecuteNetwork", tmp_path)
    (tmp_path / "model.armnn").write_bytes(b"serialised")

    def profile(output="en2308_kws_cpuacc_qemu_3it.txt", model="model.armnn", **arguments):
        env = {"STAND_IN": TRACES / "armnn" / output, "RECORD": tmp_path / "flags"}
        return profiler.profile(
            model, runtime="armnn", runner=runner, env=env, rounds=1, **arguments
        )

    profile.flags = lambda: (tmp_path / "flags").read_text().splitlines()[-1]
    return profile


def test_the_first_iteration_is_warm_up_and_creating_workloads_is_load_time(profile):
    result = profile(iterations=2, threads=2, delegate_options={"fast_math": True, "fp16": True})
    assert profile.flags() == (
        "-m model.armnn -I 3 -c CpuAcc,CpuRef -N --number-of-threads 2 -T parser "
        "--enable-fast-math --fp16-turbo-mode -e"
    )
    assert result.total.max < "10 ms" < result.first_inference.max
    assert result.select(category="conv").count == 9
    assert not [op for op in result.ops if "CreateWorkload" in op.id]
    assert result.load_time.mean.ms > 1
    assert result.incidents == ()


def test_the_model_names_the_layers(profile):
    result = profile(model=shared("models/mlperf-tiny/kws_ref_model.tflite"))
    assert result.select(layer="functional_1/activation").ops[0].op == "NeonConvolution2dWorkload"


def test_delegate_mode_has_partitions_and_reports_what_tflite_ran(profile):
    result = profile("delegate_v33.2_two_subgraphs_2it.txt", delegate_options={"mode": "delegate"})
    assert "-T delegate" in profile.flags()
    assert result.select("DELEGATE_CALL").count == 2
    assert result.incidents == ("Left to TFLite: TILE.",)
    with pytest.raises(CheckFailed, match="TILE"):
        result.assert_delegated()


def test_a_silent_move_to_another_back_end_is_an_error(profile):
    with pytest.raises(RunnerError, match=r"GpuAcc took none of the model.*fell back to CpuAcc"):
        profile(delegate="GpuAcc,CpuAcc")


def test_what_goes_wrong_is_named(profile):
    with pytest.raises(RunnerError, match="None of the preferred backends"):
        profile("en2308_err_backend.txt")
    with pytest.raises(RunnerError, match="'--turbo' does not exist"):
        profile(runner_args=["--turbo"])
    with pytest.raises(UsageError, match="Did you mean 'delegate'"):
        profile(delegate_options={"mode": "delgate"})


@pytest.mark.slow
def test_the_real_tool(profiler):
    arguments = {"runtime": "armnn", "delegate": "CpuRef", "rounds": 1, "iterations": 2}
    if not (runner := os.getenv("EDGEPERF_EXECUTE_NETWORK")):
        runner = unpacked("armnn") / "ExecuteNetwork"
        arguments["runner_args"] = ["-b", next(runner.parent.glob("root/usr/lib/*/armnn33"))]
    model = DATA / "litert/tinynet_slow.tflite"
    result = check_runtime(profiler, model, runner=runner, **arguments)
    assert result.select(layer="block3/pw").share > "30%"
    image = np.zeros(result.ops[0].shapes[0], np.float32)
    assert profiler.profile(model, runner=runner, inputs=image, **arguments).total.median.us > 0
    with pytest.raises(RunnerError, match="GpuAcc took none of the model"):
        profiler.profile(model, runner=runner, **arguments | {"delegate": "GpuAcc,CpuRef"})


def test_another_shape_is_refused_as_it_would_be_ignored(profile):
    with pytest.raises(UsageError, match=r"cannot resize.*\[1, 4\], not \[2, 4\]"):
        profile(model=DATA / "litert/signatures.tflite", shapes=[2, 4])


def test_layers_on_the_gpu_are_delegated_work_and_one_that_leaves_it_fell_back(tmp_path):
    text = (TRACES / "armnn/en2308_kws_cpuacc_qemu_3it.txt").read_text()
    # An NPU's back end names its workloads in the same way.
    (tmp_path / "npu.txt").write_text(text.replace("Neon", "Npu"))
    (tmp_path / "mixed.txt").write_text(text.replace("Neon", "Npu").replace("NpuSoft", "RefSoft"))
    whole, mixed = (read_trace(tmp_path / name) for name in ("npu.txt", "mixed.txt"))
    whole.assert_delegated()
    with pytest.raises(CheckFailed, match="RefSoftmaxWorkload"):
        mixed.assert_delegated()
    assert mixed.compare(whole).decided_by.type == "fell_back"


def test_it_conforms(profiler, tmp_path):
    # The recording has three inferences, whatever is asked for.
    env = {"STAND_IN": TRACES / "armnn/en2308_kws_cpuacc_qemu_3it.txt", "RECORD": tmp_path / "f"}
    (tmp_path / "model.armnn").write_bytes(b"serialised")
    runner = stand_in("ExecuteNetwork", tmp_path)
    assert check_runtime(profiler, "model.armnn", runner=runner, env=env, iterations=2).ops
