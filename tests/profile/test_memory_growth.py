from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_edgeperf.profile.memory_growth import MemoryGrowth
from pytest_edgeperf.profile.profile import Window

PER_WINDOW = 30


def timeline(memory_after, windows):
    return [
        Window(index, PER_WINDOW, 1, 1, memory=50_000_000 + memory_after(PER_WINDOW * index))
        for index in range(1, windows + 1)
    ]


@settings(derandomize=True, deadline=None)
@given(st.integers(10_000, 10**7), st.integers(3, 100))
def test_a_steady_leak_is_measured_exactly(leak, windows):
    assert MemoryGrowth.of(timeline(lambda count: leak * count, windows)).per_inference == leak


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 10**7), st.integers(12, 100), st.floats(0, 0.5))
def test_a_cache_that_is_full_by_the_middle_is_none(size, windows, part):
    full = int(part * windows * PER_WINDOW)
    assert (
        MemoryGrowth.of(timeline(lambda count: size * min(count, full), windows)).per_inference == 0
    )


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 3000))
def test_one_step_is_none_wherever_it_comes(place):
    assert MemoryGrowth.of(timeline(lambda count: 10**8 * (count > place), 100)).per_inference == 0
