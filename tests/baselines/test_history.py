import os
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from unittest import mock

import pytest

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.against import Against
from pytest_edgeperf.baselines.ancestry import Ancestry
from pytest_edgeperf.baselines.git import Checkout, Git, GitError
from pytest_edgeperf.baselines.history import History
from pytest_edgeperf.baselines.ownership import origin_of
from pytest_edgeperf.baselines.store import Store
from pytest_edgeperf.cli import main
from tests.support.minio import Minio
from tests.support.records import KEY, commit, git, record
from tests.support.tools import ROOT

WRITER = """
import sys
from pathlib import Path
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.store import Store
from pytest_edgeperf.baselines.history import History
from tests.support.records import record

store = Store(sys.argv[1], Path())
store.names("history")
print(flush=True)
input()
for day in range(5):
    store.keep(Artifact.from_bytes("model", bytes([day]) * 300_000))
    History(store, Path()).add(record(day, verdict=sys.argv[2]))
"""


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.live)])
def url(request, tmp_path, monkeypatch):
    if request.param == "folder":
        yield str(tmp_path / "store")
        return
    with Minio(tmp_path) as server:
        for name, value in server.credentials.items():
            monkeypatch.setenv(name, value)
        yield "s3://perf/store"
        sys.modules["s3fs"].S3FileSystem.clear_instance_cache()


@pytest.mark.live
def test_eight_writers_at_once_lose_nothing(url, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": ROOT}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, url, str(n)], **pipes) for n in range(8)
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        os.write(writer.stdin.fileno(), b"\n")
    assert [(writer.communicate(timeout=600), writer.returncode)[1] for writer in writers] == [
        0
    ] * 8

    history = History(store := Store(url, tmp_path), tmp_path)
    (names,) = history.series(KEY)
    written = sorted((own.verdict, own.time.day) for own in history.read(names))
    assert written == [(str(n), day) for n in range(8) for day in range(1, 6)]
    assert sorted(run.verdict for run in history.runs(names)) == [own[0] for own in written]
    kept = sorted(content for _, content in store.read(store.names("references")))
    assert kept == [bytes([day]) * 300_000 for day in range(5)]


@pytest.mark.parametrize("content", [b"", b'{"format": 1, "ti', b'{"format": 9}', b"\xff", b"[]"])
def test_a_damaged_record_is_skipped_with_a_warning(store, tmp_path, capsys, content):
    history = History(store, tmp_path)
    for day in range(3):
        history.add(record(day))
    store.put(damaged := next(history.series())[0], Artifact.from_bytes("", content))
    shutil.rmtree(tmp_path / ".edgeperf/summaries")
    assert main(["history"]) == 0
    out, err = capsys.readouterr()
    assert "2 runs" in out
    assert f"warning: skipped the record {damaged}" in err


def against(history, folder, ref):
    return Against(ref, history, Git(folder), Checkout.at(folder))


def test_a_ref_finds_the_first_clean_run_of_its_nearest_ancestor(store, tmp_path):
    git(tmp_path, "init", "-q")
    released = commit(tmp_path)
    git(tmp_path, "tag", "-a", "v1", "-m", "v1")
    later, _ = commit(tmp_path), commit(tmp_path)
    history, early = History(store, tmp_path), record(0, commit=released)
    history.add(replace(early, checkout=replace(early.checkout, dirty=True)))
    for day, own in enumerate([released, released, later, None], 1):
        history.add(record(day, commit=own))
    found = (against(history, tmp_path, ref).find(KEY) for ref in ("v1", released[:8], "main"))
    assert [run.record.time.day for run in found] == [2, 2, 4]
    with pytest.raises(GitError, match="git does not know v2"):
        against(history, tmp_path, "v2").find(KEY)


def test_without_git_a_branch_finds_its_newest_commit_whenever_that_was_run(store, tmp_path):
    history = History(store, tmp_path)
    for own in record(1), record(2), replace(record(1), time=datetime.now(UTC)):
        history.add(own)
    run = against(history, tmp_path, "origin/main").find(KEY)
    assert (run.record.time.day, "no git checkout" in run.relation) == (3, True)


@pytest.mark.parametrize(
    ("recorded", "nearest"), [("ab", "b"), ("bo", "b"), ("ao", "o"), ("bn", "n"), ("", None)]
)
def test_a_merged_branch_is_nearer_only_if_it_has_all_that_its_target_had(recorded, nearest):
    # The old branch left before b, and the new one after.
    parents = {"N": "On", "n": "b", "O": "bo", "o": "a", "b": "a", "a": ""}
    ancestry = Ancestry({commit: list(own) for commit, own in parents.items()})
    assert ancestry.nearest("N", set(recorded)) == nearest


def test_the_store_is_listed_once_however_many_tests_ask_for_a_ref(store, tmp_path):
    (history := History(store, tmp_path)).add(record(0))
    refs = [against(history, tmp_path, ref) for ref in ("main", "mian")]
    with mock.patch.object(history, "series", wraps=history.series) as listing:
        assert [ref.has_runs for ref in refs * 3] == [True, False] * 3
    assert listing.call_count == 2


def test_pruning_keeps_tags_recent_runs_and_what_any_branch_needs(store, tmp_path, capsys):
    files = {name: Artifact.from_bytes(name, name.encode()) for name in ("old", "new", "unused")}
    for artifact in files.values():
        store.keep(artifact)
        os.utime(tmp_path / ".edgeperf/references" / artifact.sha256, (0, 0))
    store.keep(fresh := Artifact.from_bytes("fresh", b"a job is still writing its record"))
    assert main(["prune", "--older-than", "30"]) == 2

    (baseline := tmp_path / "edgeperf-baselines/t.json").parent.mkdir()
    baseline.write_text(files["old"].sha256)
    git(tmp_path, "init", "-q")
    released = commit(tmp_path)
    git(tmp_path, "tag", "v1")
    baseline.write_text(files["new"].sha256)
    history = History(store, tmp_path)
    for own in (record(0, commit=released), record(1), replace(record(2), time=datetime.now(UTC))):
        history.add(replace(own, origin=origin_of(tmp_path)))
    before = store.names("")
    assert main(["prune", "--older-than", "30", "--dry-run"]) == 0
    assert store.names("") == before

    assert main(["prune", "--older-than", "30"]) == 0
    assert "Removed 1 records and 1 files" in capsys.readouterr().out
    left = [own.checkout.commit[:4] for own in history.read(next(history.series()))]
    assert left == [released[:4], "c002"]
    kept = {name.removeprefix("references/") for name in store.names("references")}
    assert kept == {files["old"].sha256, files["new"].sha256, fresh.sha256}
