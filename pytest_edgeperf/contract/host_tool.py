"""The user's own tools, run on the host."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_edgeperf.errors import RunnerError
from pytest_edgeperf.formats.text import cleaned, quoted
from pytest_edgeperf.masking import long_values, masked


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
    # Files, because a pipe stays open for as long as any child of the tool lives.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            status = subprocess.run(
                argv,
                cwd=folder,
                env={**os.environ, **env},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                timeout=timeout,
            ).returncode
        except subprocess.TimeoutExpired:
            raise RunnerError(f"{name} took over {timeout:g} s and was killed") from None
        except OSError as error:
            raise RunnerError(f"cannot run {name}: {error.strerror}") from error
        log = err if status and os.fstat(err.fileno()).st_size else out
        log.seek(0)
        text = cleaned(log.read().decode(errors="replace"))
    if status:
        lines = masked(text, long_values(env)).strip().splitlines()
        raise RunnerError(f"{name} exited with status {status}{quoted(lines[-8:])}")
    return text
