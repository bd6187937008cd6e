"""Real output of Vela, against the answers in its manifests."""

import pytest

from pytest_edgeperf import read_trace
from tests.support.tools import shared
from tests.support.traces import manifest, mean

pytestmark = pytest.mark.filterwarnings("ignore:This trace is cut short")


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
