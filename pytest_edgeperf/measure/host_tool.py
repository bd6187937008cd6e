"""The user's own tools, run on the host."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_edgeperf.errors import RunnerError
from pytest_edgeperf.formats.text import cleaned, without_secrets


def find_tool(name: str, advice: str) -> str:
    """On the path, or in the environment that runs the tests."""
    found = shutil.which(name) or shutil.which(name, path=sysconfig.get_path("scripts"))
    if not found:
        raise RunnerError(f"cannot find the program {name} on this machine. {advice}")
    return os.path.abspath(found)


def run_tool(
    name: str, argv: Sequence[str], folder: Path, timeout: float, env: Mapping[str, str]
) -> str:
    """Its standard output."""
    try:
        done = subprocess.run(
            argv,
            cwd=folder,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise RunnerError(f"{name} took over {timeout:g} s and was killed") from None
    except OSError as error:
        raise RunnerError(f"cannot run {name}: {error.strerror}") from error
    if done.returncode:
        lines = without_secrets(cleaned(done.stderr or done.stdout), env).strip().splitlines()
        quoted = "".join(f"\n  | {line[:300]}" for line in lines[-8:])
        raise RunnerError(f"{name} exited with status {done.returncode}{quoted}")
    return cleaned(done.stdout)
