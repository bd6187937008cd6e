"""Summaries save time, and never change an answer."""

import errno
import os
import random
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from unittest import mock

import pytest
from fsspec.implementations.local import LocalFileSystem

from pytest_edgeperf.baselines.history import History
from pytest_edgeperf.baselines.ownership import origin_of
from pytest_edgeperf.baselines.store import Store
from pytest_edgeperf.baselines.summaries import Summaries
from pytest_edgeperf.cli import main
from tests.support.records import KEY, commit, git, record, runs_of

# Two in January, and one in February.
DAYS = (0, 1, 40)


@pytest.fixture
def history(store, tmp_path):
    history = History(store, tmp_path)
    for day in DAYS:
        history.add(replace(record(day), origin=origin_of(tmp_path)))
    return history


def records_read_by_the_command():
    with mock.patch.object(Store, "read", autospec=True, side_effect=Store.read) as read:
        assert main(["history"]) == 0
    names = [name for call in read.call_args_list for name in call.args[1]]
    return [name for name in names if name.startswith("history/")]


def refusing_summaries(code):
    move = LocalFileSystem.mv

    def refuse(system, source, target):
        if "/summaries/" in target:
            raise OSError(code, os.strerror(code))
        move(system, source, target)

    return mock.patch.object(LocalFileSystem, "mv", autospec=True, side_effect=refuse)


def test_the_first_call_of_the_command_reads_no_record(history, store, capsys):
    assert records_read_by_the_command() == []
    assert "3 runs" in capsys.readouterr().out
    assert len(store.names("summaries")) == 2


def test_records_without_a_summary_are_read_once(history, store, tmp_path):
    shutil.rmtree(tmp_path / ".edgeperf/summaries")
    history.add(record(41))
    assert records_read_by_the_command() == store.names("history")[:3]
    assert records_read_by_the_command() == []


@pytest.mark.parametrize("code", [errno.EROFS, errno.EACCES, errno.ENOSPC])
def test_a_store_that_takes_no_summary_is_asked_once(history, tmp_path, capsys, code):
    shutil.rmtree(tmp_path / ".edgeperf/summaries")
    with refusing_summaries(code) as move:
        assert main(["history"]) == 0
        assert move.call_count == 1
        history.add(record(41))
    assert "3 runs" in capsys.readouterr().out
    assert len(history.runs(next(history.series()))) == 4


def test_a_name_that_is_not_unicode_is_read_from_its_record(store, tmp_path):
    history = History(store, tmp_path)
    history.add(record(0, branch="caf\udce9"))
    assert [run.branch for run in history.runs(next(history.series()))] == ["caf\udce9"]


def test_pruning_leaves_nothing_of_a_record_in_the_summaries(history, store, tmp_path):
    (tmp_path / "edgeperf-baselines").mkdir()
    git(tmp_path, "init", "-q")
    commit(tmp_path)
    history.add(replace(record(2), time=datetime.now(UTC)))
    names = store.names("history")
    of_another_release = tmp_path / ".edgeperf" / f"{store.names('summaries')[0][:-8]}00000000"
    of_another_release.touch()
    unfinished = of_another_release.with_suffix(".0123abcd.part")
    unfinished.touch()
    os.utime(unfinished, (0, 0))

    assert main(["prune", "--older-than=30"]) == 0
    assert list(Summaries(store).read(names)) == store.names("history") == names[-1:]
    assert len(store.names("summaries")) == 1


@pytest.mark.parametrize("seed", range(5))
def test_whatever_becomes_of_summaries_the_runs_are_those_of_the_records(store, tmp_path, seed):
    rng = random.Random(seed)
    history = History(store, tmp_path)
    records = {}
    earlier_contents = []
    for day in rng.sample(range(70), 20):
        before = set(store.names("history"))
        history.add(record(day))
        (name,) = set(store.names("history")) - before
        records[name] = record(day)
        if rng.random() < 0.2 and len(records) > 1:
            removed = rng.choice(sorted(records))
            store.remove(removed)
            del records[removed]

        summary = tmp_path / ".edgeperf" / rng.choice(store.names("summaries"))
        content = summary.read_bytes()
        earlier_contents.append(content)
        flipped = bytearray(content)
        if flipped:
            flipped[rng.randrange(len(flipped))] ^= 1
        halved = content[: len(content) // 2]
        summary.write_bytes(rng.choice([b"", halved, flipped, rng.choice(earlier_contents)]))

        names = next(history.series(KEY))
        runs = history.runs(names, may_write=rng.random() < 0.5)
        assert runs == runs_of(records[name] for name in names)
    assert history.damage == []
