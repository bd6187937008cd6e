import pytest

from pytest_edgeperf import UsageError, hookimpl
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.extend import Metric


@pytest.mark.parametrize(
    ("name", "unit", "details", "why"),
    [
        ("two words", "mJ", {}, "a Python name"),
        ("energy", "", {}, "its unit must be a word"),
        ("energy", "3J", {}, "its unit must be a word"),
        ("energy", "mJ", {"better": "less"}, '"lower" or "higher"'),
        ("energy", "mJ", {"summary": "sum"}, '"median", "mean" or "max"'),
        ("energy", "mJ", {"resolution": "1 mJ"}, "a number in its own unit"),
        ("energy", "mJ", {"tolerance": 0.1}, "not a number with a unit"),
        ("energy", "mJ", {"tolerance": "0%"}, "can never be ruled out"),
        ("peak_memory", "mJ", {}, "has a meaning already"),
        ("energy", "mJ", {"collector": "nowhere.py"}, "is no file"),
    ],
)
def test_a_faulty_metric_is_refused_when_it_registers(name, unit, details, why):
    class Extension:
        @hookimpl
        def edgeperf_metrics(self):
            return [Metric(name, unit, **details)]

    with pytest.raises(UsageError, match=f"the metric '{name}' is refused: .*{why}"):
        Registry([Extension()])
