"""Real output of several runtimes' tools, against the answers in its manifests."""

import pytest

from pytest_edgeperf import TraceError, read_trace
from tests.support.tools import shared
from tests.support.traces import load_shared, mean

pytestmark = pytest.mark.filterwarnings("ignore:This trace is cut short")

# The number of calls, the sum of the top level, and the total, if any.
TVM_AND_ONNX_RUNTIME = {
    "public/01_*": (6, 1376783, 1377809),
    "public/03_*": (11, 9373.938, 9373.938),
    "public/04_*": (3, 313.988, 313.988),
    "public/05_*": (3, 195.83, 195.83),
    "public/06_*": (9, 365642.8, 365642.8),
    "public/07_*": (19, 20416.065, 107960),
    "public/08_*": (8, 828.97, 0),
    "public/10_*": (7, 10329, 31038),
    "made/relay/debug_run_stdout.txt": (15, 14647.298, 14647.298),
    "made/relay/_tvmdbg_execution_trace.json": (15, 14647.298, 14647.298),
    "made/relay/graph_report*": (15, 14988.67, 15758.99),
    "made/relay/vm_report*": (80, 27456.45, 28189.64),
    "made/relay/relax_report*": (6, 15756.68, 16124.21),
    "made/ort132_cpu_5runs.json": (11, 1451 / 5, 1666 / 5),
    "made/ort132_cpu_extended_5runs.json": (10, 1533 / 5, 1696 / 5),
    "made/ort132_quote_in_name_escaped.json": (1, 28, 51),
}


@pytest.mark.parametrize("pattern", TVM_AND_ONNX_RUNTIME)
def test_tvm_and_onnx_runtime(pattern):
    calls, added, total = TVM_AND_ONNX_RUNTIME[pattern]
    profiles = [read_trace(p)._profile for p in shared("traces/tvm-onnxruntime").glob(pattern)]
    assert profiles
    for profile in profiles:
        assert sum(op.calls for op in profile.ops) == calls
        assert sum(map(mean, profile.ops)) == pytest.approx(added, rel=1e-4)
        assert (profile.total.statistic("mean") if profile.total else 0) == pytest.approx(
            total, 1e-4
        )


@pytest.mark.parametrize(
    ("name", "partitions", "others", "totals"),
    [
        ("tvm-onnxruntime/public/03_debug_jetson_tensorrt.txt", 6, 5, [9373.938]),
        ("tvm-onnxruntime/public/08_relax_dnnl_byoc_truncated.txt", 2, 4, None),
        ("tvm-onnxruntime/public/09_graph_cuda_autoware_truncated.txt", 0, 5, None),
        ("tvm-onnxruntime/public/10_ort_directml.json", 5, 2, [31038]),
        ("tvm-onnxruntime/made/ort132_loop_unnamed_2runs.json", 0, 2, [219, 44]),
        ("tvm-onnxruntime/made/ort124_openvino_full_3runs.json", 1, 0, [1592, 317, 167]),
        ("tvm-onnxruntime/made/ort124_openvino_fallback_3runs.json", 2, 3, [811, 223, 199]),
        ("arm/made/mlia/ethosu85_toycar_compat_and_perf.json", 1, 2, [62705]),
        ("tflite/modelrunner_mcu_v1_model.json", 0, 13, [57207]),
    ],
)
def test_the_top_level(name, partitions, others, totals):
    profile = load_shared(name)
    kinds = [op.kind for op in profile.children[None]]
    assert (kinds.count("DELEGATE_CALL"), kinds.count("OPERATOR_CALL")) == (partitions, others)
    assert (profile.total and profile.total.values.tolist()) == totals


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("tflite/android_nnapi_failed.log", "ANEURALNETWORKS_OP_FAILED"),
        ("arm/made/armnn/en2308_err_backend.txt", "None of the preferred backends"),
        ("arm/made/armnn/en2308_err_details_without_e.txt", "You must enable profiling"),
        ("arm/made/armnn/en2308_err_nodelegate.txt", "Not built with Arm NN"),
        ("arm/made/armnn/en2308_err_nomodel.txt", "Cannot find the file"),
        ("arm/made/armnn/en2308_threshold_exceeded.txt", "greater than provided threshold"),
        ("arm/made/armnn/en2308_kws_threadpool.stderr.txt", "Assertion"),
        ("arm/made/armnn/en2308_kws_threadpool.txt", "holds no profile"),
        ("arm/made/armnn/en2308_kws_no_profile.txt", "ran without -e"),
        ("arm/made/armnn/en2308_kws_details_only.txt", "holds no profile"),
        ("arm/made/armnn/en2308_quote_in_tensor_name.txt", "do not escape a quote"),
        ("arm/public/issue362_empty_docs_then_truncated.txt", "cut short"),
        ("arm/public/issue537_cpuacc_event_fragment.txt", "cut short"),
        ("arm/public/issue740_unsupported_op_log.txt", "Operator TILE"),
        ("arm/public/issue766_v33.1_parser_log.txt", "cut short"),
        ("arm/constructed/nx/mlia_error_two_dispatches.stderr.txt", "has 2 dispatches"),
        ("tvm-onnxruntime/made/ort124_quote_in_name_invalid.json", "do not escape a quote"),
    ],
)
def test_a_failed_run_is_refused_with_its_cause(name, complaint):
    with pytest.raises(TraceError, match=complaint):
        load_shared(name)
