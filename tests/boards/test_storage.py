import filecmp
import os
import shutil
import tarfile
import tracemalloc
from pathlib import Path

import pytest

from pytest_edgeperf import BoardError, artifact
from tests.support.tools import MODELS


@pytest.fixture
def file(tmp_path):
    def make(name, size):
        (tmp_path / name).write_bytes(os.urandom(size))
        return tmp_path / name

    return make


def test_a_full_disk_is_named_and_left_usable(make_board, dropbear, file):
    board = make_board(**dropbear.settings() | {"workdir": "/small/work"})
    with pytest.raises(BoardError, match="its disk is full"):
        board.deploy(file("large", 3_000_000))
    assert board.deploy(file("small", 700_000)).endswith("/small")


def test_a_noexec_folder_is_named(make_profiler, dropbear):
    with pytest.raises(BoardError, match="/noexec/work on unit is mounted noexec"):
        make_profiler(**dropbear.settings() | {"workdir": "/noexec/work"}).profile(
            MODELS / "cnn.onnx"
        )


def test_the_cache_drops_what_was_used_longest_ago(make_board, dropbear, file):
    board = make_board(**dropbear.settings(), cache_mb=1)
    files = {name: file(name, 400_000) for name in "abc"}
    paths = {name: board.deploy(files[name]) for name in "ab"}
    board.run(["touch", "-d", "2020-01-01 00:00:00", *paths.values()])
    board.deploy(files["a"])
    paths["c"] = board.deploy(files["c"])
    kept = [name for name, path in paths.items() if not board.run(["test", "-e", path]).returncode]
    assert kept == ["a", "c"]
    assert int(board.run(["du", "-sk", board.shell.workdir]).stdout.split()[0]) < 1000


def test_what_a_hold_needs_stays_even_past_the_limit(make_board, dropbear, file):
    board = make_board(**dropbear.settings(), cache_mb=1)
    with board.hold():
        paths = [board.deploy(file(name, 700_000)) for name in "ab"]
        assert board.run(["ls", *paths]).returncode == 0


def test_a_file_rewritten_under_its_old_date_is_sent_again(make_board, file, monkeypatch):
    board = make_board()
    path = file("model", 100)
    monkeypatch.setattr(artifact, "_CLOCK_TICK", 0)
    stat = path.stat()
    first = board.deploy(path)
    file("model", 100)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert board.deploy(path) != first


def test_a_large_file_is_streamed_both_ways(make_board, tmp_path):
    board = make_board(workdir=str(tmp_path / "board"))
    model = tmp_path / "model"
    model.write_bytes(b"head")
    os.truncate(model, 100_000_000)
    tracemalloc.start()
    try:
        back = board.pull(board.deploy(model), tmp_path / "back")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert filecmp.cmp(model, back, shallow=False)
    assert peak < 20_000_000


def test_a_large_file_is_hashed_on_the_board_only_after_a_reboot(
    make_board, file, tmp_path, monkeypatch
):
    log = tmp_path / "log"
    spy = tmp_path / "sha256sum"
    spy.write_text(f'#!/bin/sh\necho >>{log}\nexec {shutil.which("sha256sum")} "$@"\n')
    spy.chmod(0o755)
    log.touch()
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    model = file("model", 3_000_000)
    keys = {"workdir": str(tmp_path / "board")}
    for _ in range(3):
        make_board(**keys).deploy(model)
    assert log.read_text() == ""
    (stamp,) = tmp_path.glob("board/checked/*")
    stamp.write_text(f"another boot {stamp.read_text().partition(' ')[2]}")
    for _ in range(2):
        make_board(**keys).deploy(model)
    assert log.read_text() == "\n"


def test_an_installed_runtime_that_was_damaged_is_installed_again(
    make_board, dropbear, file, tmp_path
):
    with tarfile.open(tmp_path / "site.tar", "w") as tar:
        tar.add(file("library.so", 1000), "library.so")
    board = make_board(**dropbear.settings())
    with board.hold():
        folder = board.shell.cache.deploy_tree(
            "site", artifact.Artifact.from_path(tmp_path / "site.tar")
        )
    cached = "mkdir __pycache__; echo >__pycache__/a.pyc; touch -d '2099-01-01 00:00:00' *.so"
    zeroed = "head -c 1000 /dev/zero >library.so; touch -d '2099-01-01 00:00:00' *.so"
    for change, expected in (cached, folder), (zeroed, None):
        board = make_board(**dropbear.settings())
        with board.hold():
            assert board.run(["sh", "-c", f'cd "$0"; {change}', folder]).returncode == 0
            assert board.shell.cache.find_tree("site") == expected


def test_a_round_may_log_without_end(make_board):
    board = make_board()
    tracemalloc.start()
    try:
        with board.hold():
            script = "yes 'a line of a log' | head -c 120000000 >&2; echo last >&2; echo reply"
            measured = board.shell.measure(script, 600)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (measured.result.stdout, measured.result.stderr[-5:]) == ("reply\n", "last\n")
    assert peak < 30_000_000
    assert board.shell.link.drops == 0


def test_copies_count_where_hard_links_are_forbidden(make_board, toybox, file):
    (toybox.folder / "bin" / "ln").unlink()
    board = make_board(**toybox.settings(), cache_mb=1)
    for name in "abc":
        board.deploy(file(name, 300_000))
    kept = (path for path in toybox.folder.glob("tmp/work*/**/*") if path.is_file())
    assert sum(path.stat().st_size for path in kept) <= 1_000_000


def test_only_the_plugins_own_files_are_deleted_from_a_shared_folder(make_board, file, tmp_path):
    home = tmp_path / "home"
    same = file("same", 3_000_000)
    digest = artifact.Artifact.from_path(same).sha256
    names = ["tmp/notes", "tmp/old/data", "tmp/edgeperf-results", "trees/oak/leaf", "sets/a/b"]
    names += ["blobs/photo", f"blobs/{'a' * 64}", "checked/oak", "checked/photo"]
    names += ["holder", "beat", "job", "pid", "governors"]
    users_files = {home / name: name.encode() for name in names}
    users_files[home / "blobs" / digest] = same.read_bytes()
    abandoned = home / "tmp" / "edgeperf-0123456789abcdef.tar"
    for path, content in (users_files | {abandoned: b""}).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    for path in home.rglob("*"):
        os.utime(path, (1, 1))

    board = make_board(workdir=str(home), lock=str(home), cache_mb=1)
    board.deploy(same)
    first = board.deploy(file("a", 700_000))
    second = board.deploy(file("b", 700_000))

    assert {path: path.read_bytes() for path in users_files} == users_files
    assert not abandoned.exists()
    assert not os.path.exists(first)
    assert os.path.exists(second)


def test_a_board_without_sha256sum_notices_a_damaged_file_of_the_right_size(
    make_board, file, tmp_path, monkeypatch
):
    programs = tmp_path / "bin"
    programs.mkdir()
    for folder in os.environ["PATH"].split(":"):
        for program in Path(folder).glob("*"):
            link = programs / program.name
            if not (program.name.startswith("sha") or link.is_symlink()):
                link.symlink_to(program)
    monkeypatch.setenv("PATH", str(programs))
    model = file("model", 1000)
    keys = {"workdir": str(tmp_path / "board")}
    deployed = Path(make_board(**keys).deploy(model))
    deployed.chmod(0o644)
    deployed.write_bytes(bytes(1000))
    assert Path(make_board(**keys).deploy(model)).read_bytes() == model.read_bytes()
