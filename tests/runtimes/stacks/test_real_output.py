"""Real output of gperftools and perf, against the answers in its manifests."""

import pytest

from tests.support.traces import load_shared

pytestmark = pytest.mark.filterwarnings("ignore:This trace is cut short")


@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("gperftools_collapsed.txt", 310 / 327),
        ("perf_report.txt", 0.9601),
    ],
)
def test_native_call_profiles(name, share):
    top = load_shared(f"tvm-onnxruntime/made/{name}").native.functions[0]
    assert top.self_share == pytest.approx(100 * share, abs=0.1)


def test_collapsed_stacks_keep_every_sample():
    counts = load_shared(
        "tvm-onnxruntime/made/gperftools_collapsed_parallel_1thread.txt"
    ).native.stacks.values()
    assert (max(counts), sum(counts)) == (134, 138)
