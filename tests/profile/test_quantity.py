import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf import CheckFailed, Quantity


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("9 ms", "us", 9000),
        ("800us", "us", 800),
        (" 1.5 S ", "us", 1.5e6),
        ("20 \N{MICRO SIGN}s", "us", 20),
        ("20\N{NO-BREAK SPACE}ms", "us", 20000),
        ("2.5e6 cycles", "cycles", 2.5e6),
        ("64 MB", "bytes", 64e6),
        ("1 MiB", "bytes", 1048576),
        ("30%", "%", 30),
    ],
)
def test_limits_are_read_with_their_unit(text, unit, value):
    assert Quantity.parse(text, unit) == Quantity(value, unit)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (9, "not a number with a unit"),
        ("9", "not a number with a unit"),
        ("-1 ms", "not a number with a unit"),
        ("1,5 ms", "not a number with a unit"),
        ("nan ms", "not a number with a unit"),
        ("1e999 ms", "no limit at all"),
        ("9 msec", "Did you mean 'ms'"),
        ("9 cycles", "cannot be held against a figure in us"),
        ("9 MB", "cannot be held against a figure in us"),
    ],
)
def test_a_limit_that_is_not_a_time_is_refused(text, why):
    with pytest.raises(CheckFailed, match=why):
        Quantity.parse(text, "us")


@given(st.floats(1e-3, 1e12), st.sampled_from(["us", "bytes", "cycles"]))
def test_what_is_printed_reads_back_to_three_digits(value, unit):
    assert Quantity.parse(str(Quantity(value, unit)), unit).value == pytest.approx(value, rel=6e-3)


def test_quantities_convert_and_compare():
    time = Quantity(1500, "us")
    assert (time.ms, time.s, str(2 * time)) == (1.5, 0.0015, "3 ms")
    assert "1 ms" < time < Quantity(1501, "us")
    with pytest.raises(CheckFailed, match="cannot be given in cycles"):
        _ = time.cycles


@pytest.mark.parametrize(
    ("quantity", "same"),
    [(Quantity(4250, "cycles"), "4250 cycles"), (Quantity(1100, "us"), "1.1 ms")],
)
def test_a_quantity_is_neither_over_nor_under_its_own_text(quantity, same):
    assert (quantity > same, quantity < same, quantity != same) == (False, False, False)
    assert (quantity >= same, quantity <= same, quantity == same) == (True, True, True)
    assert quantity * 2 > same


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("3 mJ", "mJ", 3),
        ("3 MJ", "mJ", 3e9),
        ("2500 \N{MICRO SIGN}J", "mJ", 2.5),
        ("2 mJ", "J", 0.002),
        ("1.5 s", "ms", 1500),
        ("2 GB", "MB", 2000),
        ("12 page faults", "page faults", 12),
    ],
)
def test_a_limit_is_converted_to_the_unit_of_its_figure(text, unit, value):
    assert Quantity.parse(text, unit).value == value


@pytest.mark.parametrize("text", ["3 mj", "3 mW", "3 ms"])
def test_a_limit_of_another_kind_or_an_unclear_prefix_is_refused(text):
    with pytest.raises(CheckFailed, match="mJ"):
        Quantity.parse(text, "mJ")


@given(st.floats(1e-14, 1e12), st.sampled_from(["J", "mJ", "MB", "ms", "frames"]))
def test_a_figure_of_any_size_is_printed_to_three_digits(value, unit):
    assert Quantity.parse(str(Quantity(value, unit)), unit).value == pytest.approx(
        value, rel=6e-3, abs=0
    )
