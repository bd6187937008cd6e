import os
import sys
import threading
import uuid

import pytest

from pytest_edgeperf import RunnerError, UsageError
from pytest_edgeperf.progress import Progress
from tests.support.native import build
from tests.support.tools import DATA

AFFINE = DATA / "executorch" / "affine.pte"


def on_load(tmp_path, statement):
    """A library that runs a C statement inside the real runtime's process."""
    source = tmp_path / "hook.c"
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "signal", "unistd"))
    source.write_text(f"{headers}__attribute__((constructor)) void hook(void) {{ {statement}; }}")
    return [build(source, tmp_path)]


def test_each_round_is_a_fresh_process_and_has_the_iterations_asked_for(profiler, tmp_path):
    log = tmp_path / "pids"
    hook = on_load(
        tmp_path, f'FILE *f = fopen("{log}", "a"); fprintf(f, "%d\\n", getpid()); fclose(f)'
    )
    profile = profiler.profile(AFFINE, rounds=3, iterations=7, warmup=0, custom_ops=hook)
    assert len(set(log.read_text().split())) == 3
    assert [len(times) for times in profile.total.samples] == [7, 7, 7]
    assert [len(times) for times in profile.select(op="*addmm").samples] == [7, 7, 7]
    assert [len(times) for times in profile.load_time.samples] == [1, 1, 1]
    assert 5 < profile.peak_memory.max.mb < 2000


def test_identical_requests_share_a_capture_by_content(profiler, tmp_path):
    model = tmp_path / "affine.pte"
    model.write_bytes(AFFINE.read_bytes())
    first = profiler.profile(model, etrecord=AFFINE.with_suffix(".etrecord"), rounds=1)
    assert profiler.profile(AFFINE, rounds=1).ops is first.ops
    assert profiler.profile(AFFINE, rounds=1, threads=2).ops is not first.ops


@pytest.mark.parametrize(
    ("statement", "why"),
    [
        ('fputs("last words\\n", stderr); raise(SIGSEGV)', r"crashed \(SIGSEGV\)(?s:.*)last words"),
        ("raise(SIGKILL)", "ran out of memory"),
        ("exit(0)", "exited with status 0 and no result"),
    ],
)
def test_a_runtime_that_dies_is_an_error_with_its_cause(profiler, tmp_path, statement, why):
    with pytest.raises(RunnerError, match=why):
        profiler.profile(AFFINE, custom_ops=on_load(tmp_path, statement))


def test_a_round_has_a_deadline(profiler, tmp_path):
    with pytest.raises(RunnerError, match="took over 1 s and was killed"):
        profiler.profile(AFFINE, custom_ops=on_load(tmp_path, "pause()"), timeout=1)


def test_what_the_runtime_prints_does_not_spoil_the_reply(profiler, tmp_path):
    hook = on_load(tmp_path, 'puts("edgeperf-reply\\n{}"); fflush(stdout)')
    assert profiler.profile(AFFINE, custom_ops=hook, rounds=1).total.min.us > 0


def test_env_reaches_the_board_but_not_the_message(profiler, tmp_path):
    hook = on_load(tmp_path, 'fprintf(stderr, "got %s", getenv("LAB")); exit(3)')
    with pytest.raises(RunnerError, match=r"got \$LAB$"):
        profiler.profile(AFFINE, custom_ops=hook, env={"LAB": f"it's $({uuid.uuid4()})"})


def test_a_missing_runtime_or_python_gets_the_fix(make_profiler):
    with pytest.raises(
        RunnerError, match=r'(?s)cannot import executorch.*runtimes = \{ executorch = "1.6.0" \}'
    ):
        make_profiler(runtimes={}).profile(AFFINE)
    for keys in ({"runtimes": {}}, {}):
        with pytest.raises(RunnerError, match="cannot run 'python9'"):
            make_profiler(python="python9", **keys).profile(AFFINE)


def test_a_runtime_that_writes_no_trace_is_judged_by_that_not_by_its_version(
    make_profiler, installed, tmp_path
):
    # The real runtime, made to do what the 1.4.1 wheel does; that one needs torch.
    (tmp_path / "sitecustomize.py").write_text(
        "from executorch.runtime import Program\nProgram.write_etdump_result_to_file = print"
    )
    path = f"{tmp_path}:{installed('executorch')}"
    with pytest.raises(RunnerError, match="has no event tracer"):
        make_profiler(runtimes={}, python=sys.executable).profile(AFFINE, env={"PYTHONPATH": path})


def test_a_managed_runtime_is_installed_once_and_without_torch(make_profiler, workdir, monkeypatch):
    make_profiler().profile(AFFINE, rounds=1)
    monkeypatch.setattr("uv.find_uv_bin", lambda: pytest.fail("installed again"))
    make_profiler().profile(AFFINE, rounds=1)
    trees = [f"{workdir}/trees/{name}" for name in os.listdir(f"{workdir}/trees")]
    assert not [name for tree in trees for name in os.listdir(tree) if name.startswith("torch")]


@pytest.mark.parametrize(
    ("runtimes", "error", "why"),
    [
        (
            {"executorch": "0.0.99"},
            RunnerError,
            r"cannot install executorch 0\.0\.99 for unit \(Python 3",
        ),
        ({"executorch": ">=1"}, UsageError, "exact version"),
        ({"executorh": "1.6.0"}, UsageError, "Did you mean 'executorch'"),
    ],
)
def test_a_runtime_that_cannot_be_installed_is_explained(make_profiler, runtimes, error, why):
    with pytest.raises(error, match=why):
        make_profiler(runtimes=runtimes).profile(AFFINE)


def test_a_boards_defaults_apply_unless_the_test_says_otherwise(make_profiler):
    profiler = make_profiler(defaults={"rounds": 2, "iterations": 3})
    assert [len(times) for times in profiler.profile(AFFINE, iterations=4).total.samples] == [4, 4]
    with pytest.raises(UsageError, match="Did you mean 'threads'"):
        make_profiler(defaults={"thread": 2}).profile(AFFINE)


def test_long_work_reports_what_it_is_doing():
    lines, heard = [], threading.Event()
    progress = Progress(lambda line: (lines.append(line), "round" in line and heard.set()), 0.01)
    with progress.doing("profiling m.pte"), progress.doing("round 2 of 5"):
        assert heard.wait(60)
    assert any(line.startswith("edgeperf: profiling m.pte, round 2 of 5 (") for line in lines)
