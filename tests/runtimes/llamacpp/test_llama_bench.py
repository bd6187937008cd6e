import json
import statistics

import pytest

from pytest_edgeperf import TraceError, UsageError, read_trace
from tests.support.samples import TRACES
from tests.support.tools import DATA, unpacked

MODEL = DATA / "llm" / "tiny-llama.gguf"


def rates(test):
    return [1e9 * (test["n_prompt"] + test["n_gen"]) / ns for ns in test["samples_ns"]]


def test_the_rates_of_a_file_are_those_of_its_samples_not_its_average_of_rates():
    tests = json.loads((TRACES / "llamacpp/llama-bench.json").read_text())
    profile = read_trace(TRACES / "llamacpp/llama-bench.json")
    decode = next(test for test in tests if not test["n_prompt"])
    assert profile.prefill_rate.samples[0] == pytest.approx(rates(tests[0]))
    assert profile.decode_rate.median.value == pytest.approx(statistics.median(rates(decode)))
    assert profile.phase("tg8 @ d16").total.median > profile.phase("decode").total.median


def test_markdown_gives_averages_and_two_settings_are_refused(tmp_path):
    text = (TRACES / "llamacpp/llama-bench.md").read_text()
    profile = read_trace(TRACES / "llamacpp/llama-bench.md")
    assert profile.decode_rate.mean.value == pytest.approx(3120.87)
    profile.decode_rate.assert_budget(at_least="3000 tokens/s")
    (tmp_path / "two.md").write_text(text + text.replace("       1 |", "       2 |"))
    with pytest.raises(TraceError, match="differ in threads"):
        read_trace(tmp_path / "two.md")


def test_what_it_cannot_do_is_refused(profiler):
    with pytest.raises(UsageError, match=r"run it with generate\(\)"):
        profiler.profile(MODEL)
    with pytest.raises(UsageError, match="do not fit in the context"):
        profiler.generate(MODEL, prompt_tokens=10**6, runner="llama-bench")


@pytest.mark.slow
def test_the_real_tool(profiler, tmp_path):
    (runner := tmp_path / "llama-bench").write_text(
        f'#!/bin/sh\n{unpacked("llama")}/conda/bin/llama-bench "$@" | tee -a {tmp_path}/printed'
    )
    arguments = {"prompt_tokens": 16, "new_tokens": 5, "runner": runner, "rounds": 1}
    chat = profiler.generate(MODEL, **arguments)
    text = (tmp_path / "printed").read_text()
    (prefill,), (decode,) = (json.loads(f"[{own}") for own in text.split("\n[")[-2:])
    assert (decode["n_gen"], decode["n_depth"]) == (4, 16)
    assert chat.prefill_rate.samples[0] == pytest.approx(rates(prefill))
    assert chat.decode_rate.samples[0] == pytest.approx(rates(decode))
    slower = profiler.generate(MODEL, **arguments, runner_args=["-ub", "1"]).compare(chat)
    assert (slower.verdict, slower.decided_by.phase, slower.paired) == (
        "regressed",
        "prefill",
        True,
    )
