import os

import pytest

from pytest_edgeperf import artifact
from pytest_edgeperf.artifact import Artifact

DATA = bytes(range(256)) * 4000


@pytest.fixture(params=[-1, 3600], ids=["long unchanged", "just written"])
def file(request, tmp_path, monkeypatch):
    monkeypatch.setattr(artifact, "_CLOCK_TICK", request.param)
    (tmp_path / "model").write_bytes(DATA)
    return Artifact.from_path(tmp_path / "model")


def test_an_unchanged_file_is_sent_whole_even_if_it_was_touched(file):
    assert b"".join(file.chunks()) == DATA
    file.origin.touch()
    assert b"".join(file.chunks()) == DATA


@pytest.mark.parametrize("sent", [0, 2])
def test_a_file_that_changes_before_or_while_it_is_sent_is_cut_short(file, sent):
    chunks = file.chunks()
    start = b"".join(next(chunks) for _ in range(sent))
    file.origin.write_bytes(DATA[::-1])
    # A change within one tick of the file system's clock would not show.
    os.utime(file.origin, (1, 1))
    assert len(start + b"".join(chunks)) < len(DATA)
