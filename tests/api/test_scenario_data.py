"""Scenarios that take a team's code as it is: its samples, its packages and its threads."""

import tracemalloc

import numpy as np
import pytest

from pytest_edgeperf import CheckFailed, RunnerError, UsageError
from tests.support.onnx_chain import node, write_graph
from tests.support.scripts import IDLE, NO_RUNTIMES, write_baselines, write_script
from tests.support.tools import DATA, MODELS

DOUBLER = DATA / "onnx/dynamic.onnx"
QUICK = {"rounds": 1, "iterations": 2}


@pytest.fixture
def bare(make_profiler):
    return make_profiler(**NO_RUNTIMES)


def test_each_sample_arrives_in_the_form_that_it_was_given(bare, tmp_path):
    (tmp_path / "a clip.wav").write_bytes(b"RIFF")
    np.save(tmp_path / "saved.npy", np.arange(2, dtype="int8"))
    text = """
        def run(models, phase, sample):
            if isinstance(sample, str) and os.path.isfile(sample):
                return open(sample).read()
            return repr(sample)
    """
    samples = ["grüß $HOME", 7, {"x": np.ones(2, "float32"), 1: [None, (b"\0", 0.5)]}]
    profile = bare.scenario(
        write_script(tmp_path, text), samples=[*samples, "saved.npy", "a clip.wav"], **QUICK
    )
    expected = [*map(repr, samples), "array([0, 1], dtype=int8)", "RIFF"]
    assert [str(text) for (text,) in profile.sample_outputs] == expected
    assert (profile.runtime, profile.ops) == ("python", ())


def test_the_outputs_of_many_samples_are_not_all_in_memory(bare, tmp_path):
    text = "def run(models, phase, sample): return np.full(200_000, sample, 'float32')"
    profile = bare.scenario(write_script(tmp_path, text), samples=list(range(250)), rounds=1)
    tracemalloc.start()
    firsts = [outputs[0][0] for outputs in profile.sample_outputs]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert firsts == list(range(250))
    assert peak < 20e6, "all of them together are 200 MB"
    assert profile.peak_memory.max < "150 MB"
    assert [outputs[0][0] for outputs in profile.sample_outputs[-2:]] == [248, 249]


def test_a_sample_that_fails_is_an_error_and_no_shorter_list(bare, tmp_path):
    flag = tmp_path / "flag"
    text = f"""
        def run(models, phase, sample):
            if sample == 2 and os.path.exists({str(flag)!r}):
                os.abort()
    """
    profile = bare.scenario(write_script(tmp_path, text), samples=[1, 2, 3], **QUICK)
    flag.touch()
    with pytest.raises(RunnerError, match="SIGABRT"):
        _ = profile.sample_outputs


def test_a_package_of_the_teams_is_deployed_without_its_hidden_files(bare, tmp_path):
    write_script(tmp_path, "from .deep.part import VALUE", "src/mine/__init__.py")
    write_script(tmp_path, "VALUE = 42", "src/mine/deep/part.py")
    (tmp_path / "src/mine/.env").write_text("KEY=secret")
    text = "import mine\ndef run(models, phase): return [mine.VALUE, os.path.exists('mine/.env')]"
    profile = bare.scenario(write_script(tmp_path, text), files=["src/mine/"], **QUICK)
    assert profile.outputs[0].tolist() == [42, 0]


def test_pinned_packages_are_installed_and_the_boards_own_stay_at_hand(profiler, tmp_path):
    text = """
        import iniconfig, six
        def run(models, phase):
            models["m"](np.ones((1, 4), "float32"))
            return six.__version__
    """
    script = write_script(tmp_path, text)
    profile = profiler.scenario(script, models={"m": DOUBLER}, packages=["six==1.15.0"], **QUICK)
    assert str(profile.outputs[0]) == "1.15.0"


def test_a_script_without_models_gets_the_boards_runtimes_and_is_paired(make_profiler, tmp_path):
    board = {"runtimes": {"onnxruntime": "1.32.0"}}
    text = """
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        session = onnxruntime.InferenceSession("dynamic.onnx")
        def run(models, phase):
            with phase("infer"):
                session.run(None, {{session.get_inputs()[0].name: np.ones((1, 4), "float32")}})
                time.sleep({})
    """
    recorder = make_profiler({"update": True}, **board)
    script = write_script(tmp_path, text.format(0.001))
    recorder.scenario(script, files=[DOUBLER]).assert_no_regression()
    write_baselines(recorder)
    write_script(tmp_path, text.format(0.02))
    profile = make_profiler(**board).scenario(script, files=[DOUBLER])
    with pytest.raises(CheckFailed, match=r"(?s)^regressed on unit: infer .*Changed: steps\.py"):
        profile.assert_no_regression()


def test_each_model_has_settings_of_its_own_and_a_change_names_the_model(profiler, tmp_path):
    text = """
        def run(models, phase):
            for model in models.values():
                model(np.ones((1, 4), "float32"))
    """
    script = write_script(tmp_path, text)
    one, two = (
        profiler.scenario(script, models={"a": DOUBLER, "b": {"model": DOUBLER, "threads": count}})
        for count in (1, 2)
    )
    causes = two.compare(one, time_limit="1 s").total.cause
    assert [(cause.before, cause.after) for cause in causes] == [("b.threads=1", "b.threads=2")]


def test_phases_in_several_threads_overlap(profiler, tmp_path, recwarn):
    text = """
        from concurrent.futures import ThreadPoolExecutor
        import threading
        pool = ThreadPoolExecutor(2)
        both = threading.Barrier(2)
        def run(models, phase):
            def work(name):
                with phase(name):
                    both.wait()
                    models[name](np.ones((1, 4), "float32"))
                    time.sleep(0.05)
                    both.wait()
            list(pool.map(work, models))
    """
    models = {"ears": DOUBLER, "eyes": DOUBLER}
    profile = profiler.scenario(write_script(tmp_path, text), models=models, **QUICK)
    assert sorted((op.phase, op.model) for op in profile.ops) == [
        ("ears", "ears"),
        ("eyes", "eyes"),
    ]
    ears, eyes = (profile.phase(name).total.mean.us for name in models)
    assert max(ears, eyes) <= profile.total.mean.us < ears + eyes
    assert any("several threads" in note for note in profile.notes)
    assert not recwarn


def test_an_error_in_another_thread_fails_it(bare, tmp_path):
    text = """
        import threading
        def run(models, phase):
            thread = threading.Thread(target=lambda: 1 / 0)
            thread.start()
            thread.join()
    """
    with pytest.raises(RunnerError, match="ZeroDivisionError"):
        bare.scenario(write_script(tmp_path, text))


def test_only_the_samples_that_got_slower_are_named(bare, tmp_path):
    text = "def run(models, phase, sample): time.sleep({} if sample in (3, 4) else 0.001)"
    old, new = (
        bare.scenario(
            write_script(tmp_path, text.format(seconds), f"{seconds}/s.py"),
            samples=list(range(20)),
            rounds=1,
        )
        for seconds in (0.001, 0.03)
    )
    assert new.compare(old).total.samples == (3, 4)


def test_a_model_takes_and_gives_text(profiler, tmp_path):
    model = write_graph(
        tmp_path / "echo.onnx", [node("Identity", "x", "y")], {"x": ("string", ["n"])}
    )
    samples = [np.array(["grüß", "dich"]), {"x": np.array(["a"], object)}]
    profile = profiler.profile(model, samples=samples, **QUICK)
    assert [outputs[0].tolist() for outputs in profile.sample_outputs] == [["grüß", "dich"], ["a"]]
    with pytest.raises(RunnerError, match="takes text, which is never made up"):
        profiler.profile(model, shapes={"n": 1})
    with pytest.raises(RunnerError, match="must be string, not float64"):
        profiler.profile(model, inputs=np.ones(1))


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({"packages": ["tokenizers"]}, "exact versions"),
        ({"packages": ["tokenizers>=0.21"]}, "exact versions"),
        ({"packages": ["--index-url==1"]}, "exact versions"),
        ({"packages": ["a @ https://user:key@host/a.whl"]}, "not a URL$"),
        ({"packages": ["six==1.15.0", "Six==1.16.0"]}, "has both"),
        ({"packages": [1]}, "takes a list of names with versions"),
        ({"samples": []}, "must be a list"),
        ({"samples": [object()]}, "sample 0 is not an array"),
        ({"threads": 2}, "this one has none"),
        ({"models": {"m": {"threads": 2}}}, "need its file"),
        ({"models": {"m": {"model": DOUBLER, "rate": "1/s"}}}, "for the whole scenario"),
        ({"models": {"m": {"model": DOUBLER, "thread": 2}}}, "Did you mean"),
        *(
            ({"rate": rate}, "rate is from")
            for rate in (30, "30", "0/s", "-1/s", "5 ms", "nan/s", "1e9/s")
        ),
        ({"beside": ["other.onnx"]}, "beside= takes a list of profiles"),
        ({"cold": "yes"}, "True or False"),
    ],
)
def test_a_wrong_argument_is_refused_before_the_board_is_touched(
    make_profiler, tmp_path, arguments, why
):
    profiler = make_profiler()
    with pytest.raises(UsageError, match=why):
        profiler.scenario(write_script(tmp_path, IDLE), **arguments)
    assert profiler._board.shell.link.holds == 0


def test_a_script_that_takes_no_sample_is_told_so(bare, tmp_path):
    with pytest.raises(
        RunnerError, match=r"with samples= must define run\(models, phase, sample\)"
    ):
        bare.scenario(write_script(tmp_path, IDLE), samples=[1])


def test_packages_are_for_scripts(profiler):
    with pytest.raises(UsageError, match="cannot honour the argument packages"):
        profiler.profile(MODELS / "cnn.onnx", packages=["six==1.16.0"])
