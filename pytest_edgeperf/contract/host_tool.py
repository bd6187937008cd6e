"""Finds and runs the user's own tools on the host."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from pytest_edgeperf.errors import RunnerError
from pytest_edgeperf.formats.text import cleaned, quoted
from pytest_edgeperf.masking import masked

# How many of a failed tool's last lines the error shows.
_QUOTED_LINES = 8


def find_tool(name: str, advice: str) -> str:
    """Return the absolute path of a program on the path, or in the environment that runs the tests.

    Args:
        name: The program's name, or a path to it.
        advice: How to get the program. It ends the RunnerError that is raised if there is none.
    """
    path = shutil.which(name) or shutil.which(name, path=sysconfig.get_path("scripts"))
    if not path:
        raise RunnerError(f"cannot find the program {name} on this machine. {advice}")
    return os.path.abspath(path)


def run_tool(
    name: str, argv: Sequence[str], folder: Path, timeout: float, env: Mapping[str, str]
) -> str:
    """Run a program and return its standard output, or raise RunnerError if it fails.

    Args:
        name: What messages call the program.
        argv: The program and its arguments.
        folder: Where it runs.
        timeout: The seconds after which it is killed.
        env: Variables to add to its environment.
    """
    # Files, because a pipe stays open for as long as any child of the tool lives.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            process = subprocess.run(
                argv,
                cwd=folder,
                env={**os.environ, **env},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise RunnerError(f"{name} took over {timeout:g} s and was killed") from None
        except OSError as error:
            raise RunnerError(f"cannot run {name}: {error.strerror}") from error

        if process.returncode == 0:
            return _read_log(stdout)
        wrote_to_stderr = os.fstat(stderr.fileno()).st_size > 0
        log = _read_log(stderr if wrote_to_stderr else stdout)

    lines = masked(log, {}).strip().splitlines()
    last_lines = quoted(lines[-_QUOTED_LINES:])
    raise RunnerError(f"{name} exited with status {process.returncode}{last_lines}")


def _read_log(file: IO[bytes]) -> str:
    file.seek(0)
    return cleaned(file.read().decode(errors="replace"))
