import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from pytest_edgeperf import CheckFailed, RunnerError, UsageError
from tests.support.native import installed
from tests.support.tools import DATA, MODELS, ROOT

LLM = DATA / "llm"
FEW = {"rounds": 1, "iterations": 2}


@pytest.mark.parametrize(
    ("model", "length"),
    [
        ("base.onnx", 20),
        ("genai-tiny/model.onnx", 20),
        # These take several chunks. The last of LiteRT's would not fit without its padding moved.
        ("base.tflite", 59),
        ("two_caches.tflite", 30),
        ("et-llama-dynamic.pte", 70),
        ("et-llama-static.pte", 9),
    ],
)
def test_the_tokens_are_those_of_a_plain_loop(profiler, workdir, model, length):
    prompt = [(7 * place) % 100 + 3 for place in range(length)]
    chat = profiler.generate(LLM / model, prompt=prompt, new_tokens=6, **FEW)
    argv = [sys.executable, "-S", ROOT / "tests/support/plain_loops.py", LLM / model, 6, *prompt]
    env = os.environ | {"PYTHONPATH": str(installed(workdir, chat.runtime))}
    tokens = json.loads(subprocess.check_output(list(map(str, argv)), env=env))["tokens"]
    assert chat.outputs[0].tolist() == tokens
    assert len(set(tokens)) > 1
    prefill, decode = (chat.phase(name) for name in chat.phases)
    assert chat.time_to_first_token.median == prefill.total.median
    assert chat.decode_rate.samples[0] == pytest.approx(5e6 / decode.total.samples[0])
    assert chat.prefill_rate.samples[0] == pytest.approx(length * 1e6 / prefill.total.samples[0])
    assert (prefill.total.samples[0] + decode.total.samples[0] <= chat.total.samples[0]).all()
    assert {op.calls for op in decode.select(category="matmul")} == {5}


def test_each_phase_has_its_own_shapes_layers_and_budgets(profiler):
    chat = profiler.generate(LLM / "base.onnx", prompt_tokens=16, new_tokens=4, **FEW)
    heads = [chat.phase(name).select(layer="head").ops[0] for name in ("prefill", "decode")]
    assert [op.shapes[0] for op in heads] == [(1, 16, 32), (1, 1, 32)]
    chat.decode_rate.assert_budget(at_least="0.1 tokens/s")
    with pytest.raises(CheckFailed, match=r"(?s)decode_rate: .* is under its budget.* in decode"):
        chat.decode_rate.assert_budget(at_least="1e9 tokens/s")
    with pytest.raises(CheckFailed, match=r"category=matmul in decode: share"):
        chat.phase("decode").select(category="matmul").assert_budget(share="0.1%")
    with pytest.raises(CheckFailed, match="its only limit is at_least="):
        chat.decode_rate.assert_budget(median="1e9 tokens/s")
    with pytest.raises(CheckFailed, match="at_least= is for rates"):
        chat.total.assert_budget(at_least="1 ms")
    with pytest.raises(CheckFailed, match="Did you mean 'decode'"):
        chat.phase("decoed")
    named = profiler.generate(LLM / "et-llama-static.pte", prompt_tokens=2, new_tokens=2, **FEW)
    assert named.phase("decode").select(layer="layers.1.feed_forward").median.us >= 0


@pytest.mark.parametrize(
    ("suffix", "phase"),
    [pytest.param("onnx", "decode", marks=pytest.mark.slow), ("tflite", "prefill")],
)
def test_a_slowdown_of_one_phase_names_it_and_its_layer(project, suffix, phase):
    project.write(f"""
        def test_chat(edgeperf):
            chat = edgeperf.generate("m.{suffix}", prompt_tokens=49, new_tokens=8, rounds=2)
            chat.assert_no_regression()
    """)
    shutil.copy(LLM / f"base.{suffix}", project.path / f"m.{suffix}")
    project.run("--edgeperf-update").assert_outcomes(passed=1)
    shutil.copy(LLM / f"slow_{phase}.{suffix}", project.path / f"m.{suffix}")
    reports = [f"--edgeperf-report=report.{kind}" for kind in ("json", "html", "md")]
    project.run(*reports).stdout.fnmatch_lines([f"E*regressed on local: *{phase}*"])
    (result,) = project.results()
    first, layers = result["findings"][0], "only_decode/" if suffix == "onnx" else "layers/0/"
    assert (first["phase"], first["layer"].startswith(layers)) == (phase, True)
    assert "shapes" in [cause["what"] for cause in first["cause"]]
    slowed, rate = result["phases"][phase]["change"], result["metrics"][f"{phase}_rate"]["change"]
    assert 1 + rate == pytest.approx(1 / (1 + slowed))
    assert all(f"{phase}_rate" in run["metrics"] for run in result["trend"]["runs"])


@pytest.mark.parametrize("kind", ["sshd", "adbd"])
def test_it_runs_on_other_boards(make_profiler, request, kind):
    profiler = make_profiler(**request.getfixturevalue(kind).settings())
    chat = profiler.generate(LLM / "genai-tiny/model.onnx", prompt_tokens=4, new_tokens=3, **FEW)
    assert len(chat.outputs[0]) == 3


@pytest.mark.parametrize(
    ("model", "arguments", "why"),
    [
        (LLM / "base.tflite", {"prompt_tokens": 60, "new_tokens": 6}, "context.*holds 64"),
        (LLM / "et-llama-dynamic.pte", {"prompt_tokens": 128}, "context.*holds 128"),
        (LLM / "genai-tiny/model.onnx", {"prompt_tokens": 250}, "context.*holds 256"),
        (LLM / "genai-tiny/model.onnx", {"prompt": [1, 256]}, "token 256"),
        (LLM / "base.onnx", {"prompt": "Hello"}, "token ids"),
        (LLM / "base.onnx", {"prompt": [1], "prompt_tokens": 1}, "not both"),
        (LLM / "base.onnx", {"new_tokens": 0}, "new_tokens must be"),
        (LLM / "base.onnx", {"shapes": [1, 2]}, "cannot honour the argument shapes"),
        (MODELS / "cnn.onnx", {}, "does not take input_ids.*scenario"),
        (MODELS / "mobilenet.tflite", {}, "lacks the signatures.*scenario"),
        (MODELS / "mv2_xnnpack.pte", {}, "does not take tokens.*scenario"),
    ],
    ids=range(11),
)
def test_what_cannot_be_generated_is_refused_on_the_host(make_profiler, model, arguments, why):
    with pytest.raises(UsageError, match=why):
        make_profiler(python="/no/python").generate(model, **arguments)


def test_a_model_that_needs_torch_is_told_the_way_out(profiler, tmp_path):
    program = (LLM / "et-llama-dynamic.pte").read_bytes()
    (tmp_path / "sdpa.pte").write_bytes(program.replace(b"aten::index_put", b"llama::sdpa_put"))
    with pytest.raises(
        RunnerError, match=r"only together with torch.*use_sdpa_with_kv_cache=false"
    ):
        profiler.generate("sdpa.pte", prompt_tokens=4, new_tokens=2)


def test_init_recognises_a_language_model_and_its_test_passes(project):
    done = project.command("init", LLM / "base.tflite", "--rounds=3")
    text = (project.path / "test_base.py").read_text()
    assert done.ret == 0
    assert "prompt_tokens=51, new_tokens=12" in text
    assert "decode_rate.assert_budget(at_least=" in text
    # The times are held to limits in the tests above; here they are only read.
    loose = re.sub(r'"[\d.e+]+ tokens/s"', '"1 tokens/s"', re.sub(r'"[\d.]+ [mu]s"', '"9 s"', text))
    (project.path / "test_base.py").write_text(loose)
    project.run("--edgeperf-update").assert_outcomes(passed=1)
