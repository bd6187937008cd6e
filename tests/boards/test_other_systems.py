"""Boards and hosts that are not this machine's kind. Emulated, their times mean nothing."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from uv import find_uv_bin

from pytest_edgeperf import RunnerError
from tests.support import spinning
from tests.support.convolutions import write_convolutions
from tests.support.phone import ARM_CPUINFO, ArmPhone
from tests.support.sshd import Sshd
from tests.support.tools import DATA, MODELS, ROOT, library_path, unpacked

pytestmark = pytest.mark.slow
FEW = {"rounds": 1, "iterations": 2, "warmup": 0}
AARCH64_IN_ELF_HEADER = 183
FALLBACK = DATA / "litert" / "tinynet_fallback.tflite"


def arm_board(folder, system, qemu, features):
    """Return an SSH server whose Python runs in qemu-user, as on a 64-bit Arm kernel."""
    root = unpacked("arm") / system
    emulator = unpacked("arm") / f"qemu/usr/bin/qemu-{qemu}-static"
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc" / "cpuinfo").write_text(ARM_CPUINFO.format(features))
    libraries = ":".join(map(str, [*root.glob("usr/lib/*/blas"), *root.glob("usr/lib/*/lapack")]))
    cpu = "cortex-a72" if system == "arm64" else "max"
    emulate = f"{emulator} -cpu {cpu} -L {root} -E LD_LIBRARY_PATH={libraries}"
    (folder / "bin").mkdir()
    for name, script in {
        "python3": f'PYTHONHOME={root}/usr exec {emulate} {root}/usr/bin/python3 "$@"',
        "uname": '[ "$1" = -m ] && echo aarch64 || exec /bin/uname "$@"',
    }.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    return Sshd(folder / "server", f"SetEnv PATH={folder}/bin:/usr/bin:/bin")


def test_runtimes_are_installed_for_an_arm_board_and_profile_there(make_profiler, tmp_path):
    with arm_board(tmp_path, "arm64", "aarch64", "fp asimd evtstrm crc32 cpuid") as server:
        profiler = make_profiler(**server.settings(), python=None, workdir=str(tmp_path / "work"))
        program = profiler.profile(DATA / "executorch" / "split_xnnpack.pte", **FEW)
        lite = profiler.profile(FALLBACK, **FEW)
        onnx = profiler.profile(MODELS / "cnn.onnx", **FEW)
    assert program.select("DELEGATE_CALL").count == 3
    assert lite.select("OPERATOR_CALL", layer="block2/lrn").median.us > 0
    assert onnx.select(category="conv").median.us > 0
    headers = {path.read_bytes()[18] for path in tmp_path.glob("work/trees/*/numpy/_core/*.so")}
    assert headers == {AARCH64_IN_ELF_HEADER}


def test_each_runtime_gives_a_profile_in_the_managed_python_for_arm(make_profiler, tmp_path):
    with ArmPhone(tmp_path) as phone:
        profiler = make_profiler(**phone.settings())
        program = profiler.profile(DATA / "executorch" / "split_xnnpack.pte", **FEW)
        lite = profiler.profile(FALLBACK, **FEW)
        onnx = profiler.profile(MODELS / "cnn.onnx", **FEW)
    assert program.select("DELEGATE_CALL").count == 3
    assert lite.select("OPERATOR_CALL", layer="block2/lrn").median.us > 0
    assert onnx.select(category="conv").median.us > 0
    (python,) = phone.root.glob("data/local/tmp/edgeperf/trees/python-*/bin/python")
    assert python.read_bytes()[18] == AARCH64_IN_ELF_HEADER


def test_init_gives_a_32_bit_arm_board_the_runtime_that_it_can_take(project, tmp_path):
    with arm_board(tmp_path, "armhf", "arm", "half thumb vfp edsp neon vfpv3 tls vfpv4") as server:
        board = server.settings() | {"python": None, "runtimes": None, "workdir": tmp_path / "work"}
        project.configure(pi=board)
        done = project.command("init", FALLBACK, "--board=pi", "--rounds=1", "--iterations=2")
        project.configure(pi=board | {"python": "python3"})
        refused = project.command("init", MODELS / "cnn.onnx", "--board=pi")
    done.stderr.fnmatch_lines(["*it gets tflite 2.14.0*Python 3.11 on armv7l with glibc 2.36*"])
    assert "select(layer=" in (project.path / "test_tinynet_fallback.py").read_text()
    refused.stderr.fnmatch_lines(["*armv7l*No supported version of onnxruntime*"])


@pytest.mark.parametrize("version", ["2.7.0", "2.9.1", "2.11.0", "2.13.0"])
def test_python_3_8_with_old_tflite(make_profiler, version):
    python = unpacked("python38") / "conda/bin/python"
    profiler = make_profiler(python=str(python), runtimes={"tflite": version})
    loop = profiler.profile(DATA / "litert" / "while3.tflite", delegate=None, **FEW)
    assert loop.select(op="ADD").ops[0].calls == 3
    assert all(op.samples for op in loop.ops)
    plain = profiler.profile(DATA / "litert/tinynet_plain.tflite", delegate=None, rounds=2)
    slow = profiler.profile(DATA / "litert/tinynet_slow.tflite", delegate=None, rounds=2)
    comparison = slow.compare(plain)
    assert (comparison.findings[0].layer, comparison.turns) == ("block3/pw", True)


@pytest.mark.parametrize("version", ["1.8.1", "1.13.1", "1.17.1"])
def test_python_3_8_with_old_onnxruntime(make_profiler, version):
    python = unpacked("python38") / "conda/bin/python"
    profiler = make_profiler(python=str(python), runtimes={"onnxruntime": version})
    profile = profiler.profile(DATA / "onnx" / "lookup.onnx", inputs=np.array([0]), **FEW)
    assert [(op.op, op.layer) for op in profile.ops] == [("Gather", "lookup")]


def test_an_old_runtime_gets_the_numpy_of_its_day_and_an_older_one_is_refused(make_profiler):
    model = DATA / "onnx" / "crop.onnx"
    python = unpacked("python38") / "conda/bin/python"
    assert make_profiler(runtimes={"onnxruntime": "1.18.0"}).profile(model, **FEW).ops
    with pytest.raises(RunnerError, match=r"onnxruntime 1\.7\.0 is not supported.* 1\.8 or later"):
        make_profiler(python=str(python), runtimes={"onnxruntime": "1.7.0"}).profile(model)
    with pytest.raises(RunnerError, match=r"Python 3\.8.*It can take onnxruntime 1\.(19|20)"):
        make_profiler(python=str(python)).profile(model)


@pytest.fixture
def musl_python(dropbear):
    """Puts a Python that is built on musl on the board, and gives its path."""
    root = unpacked("musl").resolve()
    shutil.copytree(root, dropbear.folder / root.relative_to("/"), symlinks=True)
    loader = next(path for path in root.rglob("libc.so") if not path.is_symlink())
    (dropbear.folder / f"lib/libc.musl-{os.uname().machine}.so.1").symlink_to(loader)
    return root / "bin/python3"


def test_init_gives_a_musl_board_the_managed_python(project, dropbear, musl_python, tmp_path):
    (dropbear.folder / "bin/python3").symlink_to(musl_python)
    # The server has loaded its own glibc by now, and the board's busybox needs none.
    for library in [
        *dropbear.folder.glob("lib/lib[cm].so.6"),
        *dropbear.folder.glob("lib*/ld-linux*"),
    ]:
        library.unlink()
    project.configure(alpine=dropbear.settings() | {"runtimes": None})
    model = write_convolutions(project.path / "model.onnx", kernel=1)
    written = project.command("init", model, "--board=alpine", "--rounds=2")
    written.stderr.fnmatch_lines(
        ["*with musl, for which there is no onnxruntime, so it gets a Python*"]
    )
    (project.path / "test_model.py").unlink()
    project.write("def test_it(edgeperf): edgeperf.profile('model.onnx').assert_no_regression()")
    project.run("--edgeperf-board=alpine", "--edgeperf-update").assert_outcomes(passed=1)
    write_convolutions(model, kernel=7)
    project.run("--edgeperf-board=alpine").stdout.fnmatch_lines(["E*regressed on alpine: /block *"])


def test_a_musl_board_gets_wheels_for_musl_or_hears_that_there_are_none(
    make_profiler, dropbear, musl_python, tmp_path
):
    board = dropbear.settings() | {"python": str(musl_python)}
    # The wheels of newer ones need musl 1.2.4.
    runtimes = {"spinning": "1.26.4", "onnxruntime": "1.32.0"}
    profiler = make_profiler({"plugins": [spinning]}, **board, runtimes=runtimes)
    old = profiler.profile(spinning.model(tmp_path, "m400", b=400), rounds=2)
    new = profiler.profile(spinning.model(tmp_path, "m900", b=900), rounds=2)
    assert new.compare(old).findings[0].layer == "b"
    with pytest.raises(RunnerError, match=r"with musl.*No supported version of onnxruntime"):
        profiler.profile(MODELS / "cnn.onnx")


def test_a_windows_host_drives_an_ssh_board(sshd, board_keys, tmp_path):
    folder = unpacked("windows")
    site = tmp_path / "site"
    # Wine 8 lacks calls that newer builds of these make.
    older = "cryptography==41.0.7", "bcrypt==4.0.1", "numpy<2", "pynacl==1.5.0"
    install = [find_uv_bin(), "pip", "install", "-q", "--python", sys.executable, "--target", site]
    subprocess.run(
        [*install, "--python-platform=windows", "--python-version=3.11", ROOT, *older], check=True
    )
    # Nor can it list its pipes, where paramiko looks for an agent.
    (site / "sitecustomize.py").write_text(
        "import os\nlisted = os.listdir\n"
        "os.listdir = lambda path='.': [] if 'pipe' in str(path)[:9] else listed(path)\n"
    )
    work = tmp_path / "a project"
    work.mkdir()
    board = board_keys | sshd.settings()
    runtimes = board.pop("runtimes")
    lines = [f"{key} = {json.dumps(value, default=str)}" for key, value in board.items()]
    lines.append(f'runtimes = {{ litert = "{runtimes["litert"]}" }}')
    (work / "pyproject.toml").write_text("\r\n".join(["[tool.edgeperf.boards.pi]", *lines]))
    (work / "test_it.py").write_text(
        "def test_it(edgeperf):\n"
        "    edgeperf.profile('net.tflite', rounds=2).assert_no_regression()\n"
    )
    wine = folder / "root/usr/lib/wine"
    env = os.environ | {
        "WINEPREFIX": str(tmp_path / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
        "WINESERVER": str(wine / "wineserver64"),
        "WINEPATH": f"Z:{folder}/python/Library/bin",
        "LD_LIBRARY_PATH": library_path(folder / "root"),
        "PYTHONPATH": f"Z:{site}",
    }

    def run(model, *options):
        shutil.copy(DATA / "litert" / f"tinynet_{model}.tflite", work / "net.tflite")
        argv = [wine / "wine64", folder / "python/python.exe", "-m", "pytest", *options]
        done = subprocess.run(argv, cwd=work, env=env, input=b"", capture_output=True, timeout=900)
        return (done.stdout + done.stderr).decode(errors="replace")

    try:
        recorded = run("plain", "--edgeperf-board=pi", "--edgeperf-update")
        assert "platform win32" in recorded
        assert "1 passed" in recorded
        compared = run("slow", "--edgeperf-board=pi", "--edgeperf-report=report.html")
        assert "regressed on pi: block3/pw" in compared
        assert "block3/pw" in (work / "report.html").read_text()
        assert "Windows cannot be the board itself" in run("slow", "--edgeperf-board=local")
    finally:
        subprocess.run([env["WINESERVER"], "-k"], env=env)
