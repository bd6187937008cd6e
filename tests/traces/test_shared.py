"""Real output from other people's tools and devices, against the answers in its manifests."""

import json
import re

import pytest

from pytest_edgeperf import TraceError, read_trace
from tests.support.tools import shared

pytestmark = pytest.mark.filterwarnings("ignore:This trace is cut short")


def load(name, **arguments):
    return read_trace(shared(f"traces/{name}"), **arguments)._profile


def mean(op):
    return op.samples.statistic("mean")


def manifest(folder, pattern):
    found = re.findall(pattern, shared(f"traces/{folder}/MANIFEST.md").read_text(), re.MULTILINE)
    assert found
    return found


def test_benchmark_model():
    for name, answer in json.loads(shared("traces/tflite/answers.json").read_text()).items():
        profile = load(f"tflite/{name}")
        kinds, top = [op.kind for op in profile.ops], max(profile.ops, key=mean)
        not_ops = 3 if name.startswith("litert_") else 0
        assert (profile.total and profile.total.values[0]) == answer["inference_avg_us"], name
        assert len(kinds) == answer["rows"] - not_ops
        assert kinds.count("DELEGATE_CALL") == answer["opaque_delegate_rows"]
        assert kinds.count("DELEGATE_OP") == answer["inner_rows"]
        assert top.op == answer["top"]["type"]
        assert mean(top) == pytest.approx(1000 * answer["top"]["avg_ms"])


def test_execute_network():
    pattern = (
        r"^- (\S+): .*?inference us (\[.*?\]); (\d+) non-constant workloads, "
        r"last-iteration sum ([\d.]+), slowest `(\S+)_#\d+` ([\d.]+)"
    )
    for folder in "arm/made", "arm/constructed":
        for name, totals, count, added, slowest, time in manifest(folder, pattern):
            profile = load(f"{folder}/armnn/{name}")
            layers = profile.children.get("partition 0") or profile.ops
            last = {op.id: op.samples.values[-1] for op in layers}
            first_part = profile.by_id.get("partition 0")
            whole = first_part.samples if first_part else profile.total
            assert whole.values.tolist() == json.loads(totals), name
            assert (len(last), sum(last.values())) == (int(count), pytest.approx(float(added)))
            assert slowest in max(last, key=last.get)
            assert max(last.values()) == float(time)


def test_a_gpu_layer_takes_as_long_as_its_kernels():
    profile = load("arm/public/vison_gpuacc_mobilenet.prof")
    assert (len(profile.ops), profile.total.values[0]) == (65, 557918.542)
    assert sum(map(mean, profile.ops)) == pytest.approx(546727.719)


def test_a_vendors_back_end_and_a_log_with_no_json():
    (workload,) = load("arm/public/alnpu_board_fc_3it.json").ops
    assert (workload.delegate, workload.samples.values.tolist()) == (
        "Alnpu",
        [184.74, 78.45, 74.64],
    )
    assert load("arm/public/learningpath_v33.2_delegate_log.txt").total.values.tolist() == [
        722020,
        468580,
    ]


def test_vela():
    pattern = (
        r"^- (vela\S+): (\d+) rows, (\d+) with Target=CPU, sum\(Op Cycles\) ([\d.]+), "
        r"cycles_total ([\d.]+)"
    )
    for name, rows, on_cpu, added, total in manifest("arm/made", pattern):
        folder = shared(f"traces/arm/made/vela/{name}")
        for path in folder, *folder.glob("*.csv"), folder / "stdout.txt":
            profile = read_trace(path)._profile
            inner = [op for op in profile.ops if op.kind == "DELEGATE_OP"]
            strays = [op for op in profile.ops if op.kind == "OPERATOR_CALL"]
            assert (len(inner), sum(map(mean, inner))) == (int(rows) - int(on_cpu), float(added))
            assert (profile.total.values[0] if profile.total else 0) == float(total)
            assert len(strays) == (2 if "ToyCar" in name else int(on_cpu))
            assert not any(op.samples for op in strays)


def test_mlia():
    kws = load("arm/made/mlia/ethosu55_kws_performance.json")
    assert (kws.total.values[0], mean(kws.ops[1])) == (89900, 26185)
    assert sum(map(mean, kws.ops[1:])) == 89590
    assert load("arm/constructed/nx/mlia_output_g1_dispatch1.json").total.values[0] == 4300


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
    profile = load(name)
    kinds = [op.kind for op in profile.children[None]]
    assert (kinds.count("DELEGATE_CALL"), kinds.count("OPERATOR_CALL")) == (partitions, others)
    assert (profile.total and profile.total.values.tolist()) == totals


@pytest.mark.parametrize(("name", "time"), [("id", 20845), ("id_newer", 20552)])
def test_vivante(name, time):
    assert list(map(mean, load(f"tflite/vivante_nbg_layer_{name}.log").ops)) == [time]


@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("gperftools_collapsed.txt", 310 / 327),
        ("perf_report.txt", 0.9601),
    ],
)
def test_native_call_profiles(name, share):
    top = load(f"tvm-onnxruntime/made/{name}").native.functions[0]
    assert top.self_share == pytest.approx(100 * share, abs=0.1)


def test_collapsed_stacks_keep_every_sample():
    counts = load(
        "tvm-onnxruntime/made/gperftools_collapsed_parallel_1thread.txt"
    ).native.stacks.values()
    assert (max(counts), sum(counts)) == (134, 138)


def test_inspectors_tables_agree_with_their_etdumps():
    tables = list(shared("traces/executorch").glob("*_*.inspector*.tsv"))
    assert len(tables) == 19
    for table in (table for table in tables if "multimethod" not in table.name):
        etdump = read_trace(table.with_name(table.name.partition(".")[0] + ".etdp"))
        profile = read_trace(table)
        assert profile.total.mean.us == pytest.approx(etdump.total.mean.us)
        assert len(profile.select("DELEGATE_OP")) == len(etdump.select("DELEGATE_OP"))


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
        load(name)
