"""Fixtures and helpers for the tests that read traces."""

import os
import re
import resource
import subprocess
import sys
import warnings

import pytest

from pytest_edgeperf import EdgeperfWarning, read_trace
from tests.support.tools import shared


@pytest.fixture
def read_text(tmp_path):
    """Return a function that reads a text as a trace."""

    def read(text, **arguments):
        (tmp_path / "trace").write_text(text)
        return read_trace(tmp_path / "trace", **arguments)

    return read


@pytest.fixture(scope="module")
def read_quietly(tmp_path_factory):
    """Return a function that reads a text or bytes as a trace, and ignores its warnings."""
    path = tmp_path_factory.mktemp("formats") / "trace"

    def read(data, **arguments):
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", EdgeperfWarning)
            return read_trace(path, **arguments)

    return read


def load_shared(name, **arguments):
    """Return the profile in one of the sample traces that lie beside the repository."""
    return read_trace(shared(f"traces/{name}"), **arguments)._profile


def manifest(folder, pattern):
    """Return the answers that `pattern` finds in the manifest of a folder of sample traces."""
    text = shared(f"traces/{folder}/MANIFEST.md").read_text()
    answers = re.findall(pattern, text, re.MULTILINE)
    assert answers
    return answers


def mean(op):
    return op.samples.statistic("mean")


def refusal(*arguments, megabytes=250):
    """Return the one line with which the command refuses a file, when its memory is capped.

    What is only mapped does not count towards the cap.
    """
    done = subprocess.run(
        [sys.executable, "-c", "from pytest_edgeperf.cli import main; exit(main())", *arguments],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2),
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    return done.stderr
