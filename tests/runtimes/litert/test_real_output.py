"""Real output of benchmark_model and Vivante's driver, against the answers in its manifests."""

import json

import pytest

from tests.support.tools import shared
from tests.support.traces import load_shared, mean

pytestmark = pytest.mark.filterwarnings("ignore:This trace is cut short")


def test_benchmark_model():
    for name, answer in json.loads(shared("traces/tflite/answers.json").read_text()).items():
        profile = load_shared(f"tflite/{name}")
        kinds, top = [op.kind for op in profile.ops], max(profile.ops, key=mean)
        not_ops = 3 if name.startswith("litert_") else 0
        assert (profile.total and profile.total.values[0]) == answer["inference_avg_us"], name
        assert len(kinds) == answer["rows"] - not_ops
        assert kinds.count("DELEGATE_CALL") == answer["opaque_delegate_rows"]
        assert kinds.count("DELEGATE_OP") == answer["inner_rows"]
        assert top.op == answer["top"]["type"]
        assert mean(top) == pytest.approx(1000 * answer["top"]["avg_ms"])


@pytest.mark.parametrize(("name", "time"), [("id", 20845), ("id_newer", 20552)])
def test_vivante(name, time):
    assert list(map(mean, load_shared(f"tflite/vivante_nbg_layer_{name}.log").ops)) == [time]
