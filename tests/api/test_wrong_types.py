import pytest

from pytest_edgeperf import CheckFailed, UsageError, read_trace
from pytest_edgeperf.request.request import ARGUMENTS
from tests.support.tools import DATA, MODELS

TRACE = DATA / "executorch/split_xnnpack.etdp"


@pytest.mark.parametrize("wrong", [3.5, object(), [object()], {1: object()}], ids=range(4))
def test_a_wrong_type_gets_a_message(make_profiler, wrong):
    profiler, trace = make_profiler(python="/no/python"), read_trace(TRACE)
    texts = {"env", "delegate_options", "runner_args", "dissect", "native", "timeout", "inputs"}
    calls = [
        *(
            lambda n=n: profiler.profile(MODELS / "mobilenet.tflite", **{n: wrong})
            for n in ARGUMENTS.keys() - texts
        ),
        *(
            lambda n=n: profiler.load(TRACE, **{n: wrong})
            for n in ("model", "name", "clock", "warmup", "unit", "runner")
        ),
        *(
            lambda own=own: own(wrong)
            for own in (profiler.profile, profiler.load, profiler.generate, profiler.rank)
        ),
        *(
            lambda own=own: own(wrong)
            for own in (trace.phase, trace.compare, trace.assert_outputs_close)
        ),
        lambda: trace.select(layer=[wrong]),
        lambda: trace.compare(trace, tolerance=wrong),
        lambda: trace.compare(trace, metrics=wrong),
        lambda: trace.total.assert_budget(median=wrong),
        lambda: profiler.scenario("steps.py", models={"m": wrong}),
    ]
    for call in calls:
        with pytest.raises((UsageError, CheckFailed)):
            call()


def test_nothing_prints_as_a_dump():
    trace = read_trace(TRACE)
    comparison = trace.compare(trace)
    shown = trace, trace.total, trace.select(), trace.ops[0], comparison, comparison.total
    assert all(len(repr(own)) < 100 for own in shown)
