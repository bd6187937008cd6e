import numpy as np
import pytest

from pytest_edgeperf.agent.varying import varied


@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "float64", "uint8", "int8", "int16", "int64"]
)
def test_every_number_gives_other_values_that_stay_close_and_in_range(dtype):
    array = np.random.default_rng(0).integers(0, 100, (40, 90)).astype(dtype)
    original = array.copy()
    results = [varied([array], number, [True])[0] for number in range(0, 70_000, 351)]
    assert len({result.tobytes() for result in results}) == len(results)
    assert all(0 <= (array - result).min() <= (array - result).max() <= 1 for result in results)
    assert min(result.min() for result in results) == 0
    assert (array == original).all()


def test_settings_masks_and_files_stay_as_they_are():
    image = np.ones((4, 4), "float32")
    others = [
        np.ones(4, "float32"),
        np.ones((1, 32), "int64"),
        np.ones(99, "uint8"),
        np.array(["a"] * 20),
    ]
    changed, *rest = varied([image, *others], 1)
    assert (changed != image).any()
    assert all(after is before for after, before in zip(rest, others, strict=True))
