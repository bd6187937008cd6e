"""The logs of TFLite Micro's profiler."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf import EdgeperfWarning, TraceError, read_trace
from tests.support.samples import TRACES
from tests.support.tools import DATA, shared

QEMU = TRACES / "mcu/tflm-kws-qemu.log"


def form(tmp_path, keep):
    lines = [line for line in QEMU.read_text().splitlines() if keep(line)]
    (tmp_path / "serial.log").write_text("\n".join([*lines, "done", ""]))
    return tmp_path / "serial.log"


def test_the_three_forms_of_tflite_micro(tmp_path):
    whole = read_trace(QEMU)
    assert (whole.unit, whole.total.samples[0].tolist()) == ("ticks", [1128097, 1128095, 1128094])
    plain = read_trace(form(tmp_path, lambda line: " took " in line), clock="25 MHz")
    assert (len(plain.ops), plain.total.median.us) == (13, 1128094 / 25)
    merged = read_trace(
        form(tmp_path, lambda line: ", " in line or "Unique" in line), unit="cycles"
    )
    assert merged.select(op="CONV_2D").max.cycles == 793557
    assert "do not add up" in merged.notes[-1]


def test_layers_come_from_the_model_and_another_model_is_refused():
    profile = read_trace(QEMU, model=shared("models/mlperf-tiny/kws_ref_model.tflite"))
    assert profile.select(layer="functional_1/activation").median.ticks == 367830
    with pytest.raises(TraceError, match="does not belong"):
        read_trace(QEMU, model=DATA / "litert/tinynet_plain.tflite")


def test_zeros_lost_lines_and_repeating_ops_are_refused(tmp_path):
    with pytest.raises(TraceError, match="no running clock"):
        read_trace(TRACES / "mcu/tflm-kws-qemu-dwt-zero.log")
    with pytest.raises(TraceError, match="event 5 comes where 4 should"):
        read_trace(form(tmp_path, lambda line: not line.startswith("4,")))
    (tmp_path / "twice.log").write_text("ADD took 5 ticks (0 ms).\nMUL took 9 ticks (0 ms).\n" * 2)
    with pytest.raises(TraceError, match="one inference or several"):
        read_trace(tmp_path / "twice.log")


def test_a_micro_log_that_is_cut_does_not_pass_for_a_faster_model(tmp_path):
    text, cut = (TRACES / "mcu/tflm-kws-renode.log").read_text(), tmp_path / "cut.log"
    cut.write_text(text.partition("10,RESHAPE")[0])
    with pytest.warns(EdgeperfWarning, match="cut short"):
        assert "pass the model" in "".join(read_trace(cut).notes)
    cut.write_text(text.removesuffix("91\n"))
    assert read_trace(cut).select(op="SOFTMAX").samples[0].tolist() == [4491]


@given(
    st.lists(st.lists(st.integers(1, 2**32 - 1), min_size=3, max_size=3), min_size=1, max_size=4),
    st.booleans(),
)
def test_any_ticks_are_read_back_signed_or_not(tmp_path, inferences, signed):
    lines = []
    for ticks in inferences:
        shown = (own - 2**32 * (signed and own >= 2**31) for own in ticks)
        rows = enumerate(zip(("CONV_2D", "ADD", "SOFTMAX"), shown, strict=True))
        lines += ['"Event","Tag","Ticks"', *(f"{at},{tag},{own}" for at, (tag, own) in rows)]
    (tmp_path / "log").write_text("\r\n".join([*lines, "done", ""]))
    assert read_trace(tmp_path / "log").total.samples[0].tolist() == list(map(sum, inferences))
