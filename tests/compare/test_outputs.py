import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf import CheckFailed
from pytest_edgeperf.compare.outputs import Closeness, newly_not_finite, output_errors
from pytest_edgeperf.profile.tensor import Tensor

ROW = np.array([[1.0, 2.0, 2.0, 4.0]])


def error(new, old=ROW, min_snr=None, rtol=None, atol=None):
    limits = Closeness.parse(min_snr, rtol, atol)
    return output_errors({"y": np.array(old)}, {"y": np.array(new)}, limits)[0]


def test_the_snr_is_that_of_the_whole_output_and_the_worst_element_is_named():
    off = ROW + np.array([0, 0, 0.05, 0])
    assert error(off, min_snr="39 dB").passed
    assert str(error(off, min_snr="41 dB")) == (
        "y has an SNR of 40.0 dB, under 41 dB. The worst element is [0, 2]: 2.05, expected 2."
    )


@given(
    st.lists(st.tuples(*[st.integers(-50, 50)] * 2), min_size=1),
    st.integers(0, 4),
    st.integers(0, 9),
)
def test_rtol_and_atol_agree_with_numpy(pairs, quarters, atol):
    old, new = np.array(pairs, float).T
    expected = np.allclose(new, old, quarters / 4, atol)
    assert error(new, old, rtol=quarters / 4, atol=atol).passed == expected


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ([1.0, 2.0], [1.0, np.nan], "has NaN or infinity in 1 of its 2 elements"),
        ([np.nan], [np.nan], "has NaN"),
        ([np.nan], [1.0], "is held against one that has NaN"),
        ([0.0], [1.0], "SNR of -inf"),
        ([1.0], [1.0, 1.0], "has shape (2,), not (1,)"),
        ([1.0], [1], "no scale is known"),
    ],
)
def test_what_cannot_be_close_fails_any_limit(old, new, why):
    assert why in error(new, old, min_snr="1 dB").failure


def test_an_infinity_on_both_sides_is_a_mask():
    masked = [1.0, -np.inf]
    assert error(masked, masked).passed
    assert newly_not_finite({"y": np.array(masked)}, {"y": np.array(masked)}) == []
    assert newly_not_finite({"y": np.array(masked)}, {"y": np.array(masked[::-1])}) == ["y"]


def test_outputs_are_matched_by_name_and_none_may_be_missing():
    a, b, limits = ROW, 2 * ROW, Closeness.parse(None, None, None)
    assert all(own.passed for own in output_errors({"a": a, "b": b}, {"b": b, "a": a}, limits))
    with pytest.raises(CheckFailed, match="has 1 outputs, and the other has 2"):
        output_errors({"a": a, "b": b}, {"a": a}, limits)
    with pytest.raises(CheckFailed, match="nothing to compare"):
        output_errors({}, {}, limits)


@given(st.floats(1e-4, 10), st.integers(-128, 127))
def test_quantising_undoes_dequantising(scale, zero_point):
    tensor, values = Tensor("x", scale, zero_point), np.arange(-128, 128).astype("int8")
    np.testing.assert_array_equal(tensor.quantised(tensor.dequantised(values), "int8"), values)
