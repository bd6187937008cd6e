"""The Python that is sent from the host, on a phone that has none, and no C library for one."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import tomllib
from dataclasses import replace

import pytest

from pytest_edgeperf import RunnerError, UsageError
from pytest_edgeperf.defaults import MANAGED_BUILD
from pytest_edgeperf.install.python import python_of
from pytest_edgeperf.install.python_archive import CACHE_VARIABLE, CHANNEL_VARIABLE, archive_of
from pytest_edgeperf.install.python_builds import BUILDS
from tests.support.convolutions import write_convolutions
from tests.support.phone import SHELL_USER
from tests.support.server import eventually, processes_with
from tests.support.tools import DATA, MODELS, RUNTIMES
from tests.support.wire import Wire

pytestmark = pytest.mark.live

BUILD = BUILDS[MANAGED_BUILD][os.uname().machine]
CAVEAT = "The figures are of the runtime's Linux build on the CPU"
FEW = {"rounds": 1, "iterations": 2}
SCENARIO = """
import os, subprocess, sys, tempfile

def run(models, phase):
    with phase("system"), tempfile.TemporaryFile():
        child = subprocess.check_output([sys.executable, "-c", "import ssl, lzma; print(7)"])
    with phase("infer"):
        models["net"](INPUT)
    return [int(child), os.getuid(), os.path.exists("/tmp") or os.path.exists("/bin/sh")]
"""


def use_phone(project, phone, monkeypatch):
    """Leave the project with no settings, and put the phone's adb on PATH."""
    (project.path / "pyproject.toml").unlink()
    phone.ask("connect", phone.settings()["url"].removeprefix("adb://"))
    monkeypatch.setenv("PATH", f"{phone.adb.parent}{os.pathsep}{os.environ['PATH']}")


def init_and_plant(project, plain, slow):
    """Go from `init` to a failing test, and return what that printed."""
    model = project.path / f"model{plain.suffix}"

    def use(source):
        for file in source.parent.glob(f"{source.stem}.*"):
            shutil.copy(file, model.with_suffix(file.suffix))

    use(plain)
    written = project.command("init", model.name, "--board", "adb://", "--rounds=2")
    assert written.ret == 0
    written.stdout.fnmatch_lines([f"{CAVEAT}*"])
    # The budgets that it wrote might be missed on a busy machine.
    test = f"def test_it(edgeperf): edgeperf.profile('{model.name}').assert_no_regression()"
    (project.path / "test_model.py").write_text(test)
    project.run("--edgeperf-board=adb", "--edgeperf-update").assert_outcomes(passed=1)
    use(slow)
    reports = ["--edgeperf-report=report.json", "--edgeperf-report=report.md"]
    failed = project.run("--edgeperf-board=adb", *reports)
    assert project.results()[0]["turns"]
    return failed


def test_init_gives_a_phone_a_python_and_a_slow_layer_is_named(
    project, phone, monkeypatch, tmp_path
):
    use_phone(project, phone, monkeypatch)
    plain = write_convolutions(tmp_path / "plain.onnx", kernel=1)
    failed = init_and_plant(project, plain, write_convolutions(tmp_path / "slow.onnx", kernel=7))
    failed.stdout.fnmatch_lines(
        ["E*regressed on adb: /block takes*", f"E*{CAVEAT}*", f"adb: {CAVEAT}*"]
    )
    settings = tomllib.loads((project.path / "pyproject.toml").read_text())
    assert settings["tool"]["edgeperf"]["boards"]["adb"] == {
        "url": "adb://",
        "python": "managed",
        "runtimes": {"onnxruntime": RUNTIMES["onnxruntime"]},
    }
    assert project.results()[0]["caveat"].startswith(CAVEAT)
    assert CAVEAT in (project.path / "report.md").read_text()
    (baseline,) = (project.path / "edgeperf-baselines").rglob("*.json")
    assert json.loads(baseline.read_text())["reference"]["python"] == MANAGED_BUILD


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plain", "slow", "layer"),
    [
        (MODELS / "mv2_xnnpack.pte", MODELS / "mv2_slow.pte", "features.3.conv.1.0"),
        (DATA / "litert/tinynet_plain.tflite", DATA / "litert/tinynet_slow.tflite", "block3/pw"),
    ],
    ids=["executorch", "litert"],
)
def test_so_it_is_with_the_other_runtimes(project, phone, monkeypatch, plain, slow, layer):
    use_phone(project, phone, monkeypatch)
    init_and_plant(project, plain, slow).stdout.fnmatch_lines(
        [f"E*regressed on adb: {layer} takes*"]
    )


@pytest.mark.parametrize(
    ("model", "language_model"),
    [
        (MODELS / "cnn.onnx", "base.onnx"),
        pytest.param(MODELS / "mobilenet.tflite", "base.tflite", marks=pytest.mark.slow),
        pytest.param(MODELS / "mv2_xnnpack.pte", "et-llama-dynamic.pte", marks=pytest.mark.slow),
    ],
    ids=["onnxruntime", "litert", "executorch"],
)
def test_a_scenario_a_generation_and_a_paced_run_work_on_a_phone(
    make_profiler, phone, tmp_path, model, language_model
):
    profiler = make_profiler(**phone.settings())
    paced = profiler.profile(model, rate="50/s", duration="1 s")
    assert paced.timeline[-1].seconds >= 1
    dtype, _, shape = paced._profile.inputs[0].partition("[")
    zeros = f"__import__('numpy').zeros([{shape}, '{dtype}')"
    (tmp_path / "app.py").write_text(SCENARIO.replace("INPUT", zeros))
    app = profiler.scenario("app.py", models={"net": model}, **FEW)
    assert app.outputs[0].tolist() == [7, SHELL_USER, False]
    assert app.phase("infer").select(category="conv").median.us > 0
    chat = profiler.generate(DATA / "llm" / language_model, prompt_tokens=8, new_tokens=4, **FEW)
    assert len(chat.outputs[0]) == 4
    assert any(note.startswith(CAVEAT) for note in chat.notes)


@pytest.mark.parametrize(
    ("model", "delegate"),
    [(MODELS / "cnn.onnx", "QNNExecutionProvider"), (MODELS / "mobilenet.tflite", "gpu")],
)
def test_a_phones_gpu_or_npu_is_refused_with_the_way_to_it(make_profiler, phone, model, delegate):
    with pytest.raises(UsageError, match=rf"asks for {delegate}, .*edgeperf\.program\(\)"):
        make_profiler(**phone.settings()).profile(model, delegate=delegate)


def test_so_is_a_model_that_was_compiled_for_one(make_profiler, phone, tmp_path):
    model = tmp_path / "gpu.pte"
    program = (MODELS / "mv2_xnnpack.pte").read_bytes()
    model.write_bytes(program.replace(b"XnnpackBackend", b"VulkanBackend2"))
    with pytest.raises(UsageError, match="asks for VulkanBackend2"):
        make_profiler(**phone.settings()).profile(model)


def test_a_board_without_python_or_a_runtime_is_told_the_setting(make_profiler, phone):
    with pytest.raises(RunnerError, match=r"cannot run 'python3'\. Set python = \"managed\""):
        make_profiler(**phone.settings() | {"python": None}).profile(MODELS / "cnn.onnx")
    with pytest.raises(RunnerError, match=r"(?s)has only the runtimes.*runtimes = \{ onnxruntime"):
        make_profiler(**phone.settings(), runtimes={}).profile(MODELS / "cnn.onnx")


def test_a_board_of_32_bits_is_told_that_there_is_none_for_it(make_profiler, toybox):
    (toybox.folder / "bin/uname").unlink()
    toybox.put("/bin/uname", '#!/bin/sh\n[ $1 = -m ] && echo armv7l || toybox uname "$@"', 0o755)
    profiler = make_profiler(**toybox.settings() | {"python": "managed"})
    with pytest.raises(RunnerError, match="on x86_64 or aarch64, not for Linux on armv7l"):
        profiler.profile(MODELS / "cnn.onnx")


@pytest.mark.slow
def test_a_baseline_runs_again_in_the_python_that_it_had(record, make_profiler):
    record(MODELS / "cnn.onnx")
    comparison = make_profiler(python="managed").profile(MODELS / "cnn.onnx").compare()
    assert comparison.paired
    (cause,) = comparison.total.cause
    assert (cause.before, cause.after) == (
        "python=the board's own",
        f"python=managed {MANAGED_BUILD}",
    )


def test_it_takes_under_30_mb_and_is_fetched_once(monkeypatch, tmp_path):
    archive = archive_of(BUILD)
    assert archive.size < 30e6
    monkeypatch.setenv(CHANNEL_VARIABLE, (tmp_path / "no channel").as_uri())
    assert archive_of(BUILD) == archive

    damaged = tmp_path / archive.origin.name
    damaged.write_bytes(archive.origin.read_bytes()[:-1])
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))
    with pytest.raises(RunnerError, match=f"cannot fetch the managed Python.*{CHANNEL_VARIABLE}"):
        archive_of(BUILD)


def test_a_package_with_another_hash_is_refused(monkeypatch, tmp_path):
    package = BUILD.packages[0]
    forged = tmp_path / "channel" / package.path
    forged.parent.mkdir(parents=True)
    forged.write_bytes(b"something else")
    monkeypatch.setenv(CHANNEL_VARIABLE, (tmp_path / "channel").as_uri())
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    with pytest.raises(RunnerError, match="does not have the SHA-256 that is pinned"):
        archive_of(replace(BUILD, packages=[package]))
    assert not list(tmp_path.glob("cache/*"))


def hold_up_unpacking(toybox):
    """Have the board stop, once, when it has unpacked Python but not yet given it its name."""
    (toybox.folder / "bin/tar").unlink()
    script = '#!/bin/sh\ntoybox tar "$@"\n[ -e /tmp/once ] || { : >/tmp/once; sleep 600.28; }\n'
    toybox.put("/bin/tar", script, 0o755)
    return toybox.folder / toybox.settings()["workdir"][1:]


def test_a_host_that_is_killed_leaves_no_half_of_a_python(project, toybox, make_board):
    workdir = hold_up_unpacking(toybox)
    keys = toybox.settings() | {"python": "managed", "link_timeout": 2}
    project.configure(pi=keys)
    project.write(f"def test_it(edgeperf): edgeperf.profile('{MODELS / 'cnn.onnx'}')")
    command = [sys.executable, "-m", "pytest", "--edgeperf-board=pi"]
    with subprocess.Popen(command, cwd=project.path, stdout=subprocess.DEVNULL) as host:
        eventually((toybox.folder / "tmp/once").exists, "Python is unpacked", 120)
        host.send_signal(signal.SIGKILL)
    eventually(lambda: not processes_with("sleep 600.28"), "the upload has ended")
    eventually(lambda: not [*workdir.glob("tmp/*"), *workdir.glob("trees/*")], "nothing is left")
    assert make_board(**keys, lock_timeout=30).run(["true"]).returncode == 0


@pytest.mark.slow
def test_a_cut_link_leaves_none_either_and_the_upload_starts_again(make_board, toybox):
    workdir = hold_up_unpacking(toybox)
    with contextlib.closing(Wire(toybox.port)) as wire:

        def cut_meanwhile():
            eventually((toybox.folder / "tmp/once").exists, "Python is unpacked", 120)
            wire.cut()

        threading.Thread(target=cut_meanwhile, daemon=True).start()
        board = make_board(**wire.through(toybox) | {"python": "managed", "link_timeout": 3})
        python = board.shell.link.persist(python_of(board).deploy)
        assert board.run([python, "-c", "print(6 * 7)"]).stdout == "42\n"
    assert board.shell.link.drops == 1
    assert not processes_with("sleep 600.28")
    assert not list(workdir.glob("tmp/*"))
