"""An Arm board, as qemu-user behind sshd: right answers and meaningless times."""

import subprocess

import pytest

from tests.support.sshd import Sshd
from tests.support.tools import DATA, MODELS, ROOT, tool

pytestmark = pytest.mark.slow
ARM = ROOT / ".tools" / "aarch64"
# The runtimes choose their kernels by this, and crash on an x86 one.
CPUINFO = (
    "processor\t: 0\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n"
    "CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"
)


def test_runtimes_are_installed_for_an_arm_board_and_profile_there(make_profiler, tmp_path):
    if not ARM.exists():
        subprocess.run(
            ["sh", ROOT / "tests/support/unpack-tools.sh", ARM.parent, "aarch64"], check=True
        )
    (ARM / "proc").mkdir(exist_ok=True)
    (ARM / "proc" / "cpuinfo").write_text(CPUINFO)
    emulate = f"env -u LD_LIBRARY_PATH {tool('qemu-aarch64-static')} -cpu cortex-a72 -L {ARM}"
    (tmp_path / "bin").mkdir()
    for name, script in {
        "python3": f'PYTHONHOME={ARM}/usr exec {emulate} {ARM}/usr/bin/python3 "$@"',
        "uname": '[ "$1" = -m ] && echo aarch64 || exec /bin/uname "$@"',
    }.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    with Sshd(tmp_path / "server", f"SetEnv PATH={tmp_path}/bin:/usr/bin:/bin") as server:
        profiler = make_profiler(**server.settings(), python=None, workdir=str(tmp_path / "work"))
        few = {"rounds": 1, "iterations": 2, "warmup": 0}
        program = profiler.profile(DATA / "executorch" / "split_xnnpack.pte", **few)
        lite = profiler.profile(DATA / "litert" / "tinynet_fallback.tflite", **few)
        onnx = profiler.profile(MODELS / "cnn.onnx", **few)
    assert program.select("DELEGATE_CALL").count == 3
    assert lite.select("OPERATOR_CALL", layer="block2/lrn").median.us > 0
    assert onnx.select(category="conv").median.us > 0
    headers = {path.read_bytes()[18] for path in tmp_path.glob("work/trees/*/numpy/_core/*.so")}
    assert headers == {183}
