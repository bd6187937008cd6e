import contextlib
import secrets
import signal
import subprocess
import sys
import threading

import pytest

from pytest_edgeperf import BoardError, RunnerError
from tests.support.server import eventually, free_port, hear_interrupts, need_root, processes_with
from tests.support.sshd import Sshd
from tests.support.tools import MODELS
from tests.support.wire import Wire

MODEL = MODELS / "mobilenet.tflite"


def python_that(action, path):
    """Write a Python that runs these shell commands before it measures a round."""
    path.write_text(
        f"""#!/bin/sh
case "$*" in *agent*) job=$(cat);; *) exec {sys.executable} "$@";; esac
case "$job" in *'"module": "rounds"'*) {action};; esac
exec {sys.executable} "$@" <<end
$job
end
"""
    )
    path.chmod(0o755)


@pytest.fixture
def stalling_python(tmp_path):
    """Return a function that acts during a round that never ends, and gives the board's keys."""
    python = tmp_path / "python"
    count = tmp_path / "count"
    nap = f"600.{secrets.randbelow(10**9)}"
    python_that(f'printf x >>{count}; [ "$(cat {count})" = x ] && sleep {nap}', python)

    def meanwhile(act):
        def wait():
            eventually(lambda: processes_with(f"sleep {nap}"), "the round runs", 300)
            act()

        threading.Thread(target=wait, daemon=True).start()
        return {"python": str(python), "link_timeout": 5}

    yield meanwhile
    eventually(lambda: not processes_with(nap), "the stalled round is gone from the board")


def test_a_round_is_repeated_after_a_silent_cut(make_profiler, sshd, stalling_python, tmp_path):
    with contextlib.closing(Wire(sshd.port)) as wire:
        profiler = make_profiler(**wire.through(sshd), **stalling_python(wire.cut))
        profile = profiler.profile(MODEL, rounds=3, iterations=5)
        assert list(map(len, profile.total.samples)) == [5, 5, 5]
        assert profile.incidents == ("The link dropped, and a round was repeated.",)
        # Checked before the link is closed, which would tell the board.
        assert not processes_with(str(tmp_path / "python"))


def test_a_round_is_repeated_after_a_reboot(make_profiler, tmp_path, stalling_python):
    need_root("a board that reboots")
    with Sshd(tmp_path / "server") as server:

        def reboot():
            server.stop()
            server.start()

        keys = stalling_python(reboot)
        profile = make_profiler(**server.settings(), **keys).profile(MODEL, rounds=3, iterations=5)
    assert list(map(len, profile.total.samples)) == [5, 5, 5]
    assert profile.incidents


def test_a_board_that_stays_dead_is_not_waited_for_twice(make_profiler, tmp_path, stalling_python):
    need_root("a board that dies")
    with Sshd(tmp_path / "server") as server:
        profiler = make_profiler(
            **server.settings(), **stalling_python(server.stop), reconnect_timeout=2
        )
        with pytest.raises(BoardError, match="did not come back in 2 s"):
            profiler.profile(MODEL)
        server.start()
        with pytest.raises(BoardError, match="found earlier in this run"):
            profiler.profile(MODEL)


def test_a_link_that_keeps_dropping_is_given_up(make_board, dropbear):
    board = make_board(**dropbear.settings())
    tries = []

    def work():
        tries.append(None)
        board.shell.commands.run(
            "kill -KILL $(pidof dropbear | tr ' ' '\\n' | grep -vx 1); sleep 9", "working"
        )

    with pytest.raises(BoardError, match="was lost"):
        board.shell.link.persist(work)
    assert len(tries) == 3


@pytest.mark.parametrize("kind", ["local", "sshd", "dropbear", "adbd"])
@pytest.mark.parametrize(
    "blow",
    [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)],
    ids=["killed", "ctrl-c"],
)
def test_a_client_that_ends_leaves_no_lock_and_no_process(request, project, make_board, kind, blow):
    if kind == "local":
        name = "local"
        keys = {}
    else:
        name = "remote"
        keys = request.getfixturevalue(kind).settings()
    nap = f"600.{secrets.randbelow(10**9)}"
    project.configure(**{name: keys})
    project.write(f"def test_it(edge_board): edge_board.run(['sleep', '{nap}'], timeout=600)")
    argv = [sys.executable, "-m", "pytest", "--edgeperf-board", name]
    with subprocess.Popen(
        argv, cwd=project.path, stdout=subprocess.DEVNULL, preexec_fn=hear_interrupts
    ) as client:
        eventually(lambda: f"sleep {nap} " in processes_with(nap), "the command runs")
        client.send_signal(blow)
    eventually(lambda: not processes_with(nap), "the command is gone")
    assert make_board(**keys, lock_timeout=30).run(["true"]).returncode == 0


def test_of_many_who_race_for_a_lock_without_flock_one_holds_it(make_board, dropbear):
    boards = [make_board(**dropbear.settings()) for _ in range(4)]
    script = "mkdir /tmp/inside && sleep 0.1 && rmdir /tmp/inside"
    statuses = []

    def compete(board):
        statuses.extend(board.run(["sh", "-c", script]).returncode for _ in range(3))

    threads = [threading.Thread(target=compete, args=[board]) for board in boards]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert boards[0].run(["which", "flock"]).returncode
    assert statuses == [0] * 12


def test_a_pool_takes_a_member_that_is_up_and_free(make_board, dropbear, sshd, tmp_path):
    known = tmp_path / "known"
    known.write_text(sshd.known_hosts.read_text() + dropbear.settings()["known_hosts"].read_text())
    dead = f"ssh://root@127.0.0.1:{free_port()}"
    pool = (dropbear.settings()["url"], sshd.url)
    keys = sshd.settings() | {"url": dead, "pool": pool, "known_hosts": known}
    (dropbear.folder / tmp_path.relative_to("/")).mkdir(parents=True)
    with make_board(**dropbear.settings() | {"lock": str(tmp_path / "lock")}).hold():
        port = make_board(**keys).run(["printenv", "SSH_CONNECTION"]).stdout.split()[-1]
    assert int(port) == sshd.port


def test_a_runtime_killed_for_memory_is_named(make_profiler, tmp_path):
    python = tmp_path / "python"
    python_that("kill -KILL $$", python)
    with pytest.raises(RunnerError, match=r"SIGKILL.*ran out of memory"):
        make_profiler(python=str(python)).profile(MODEL)


def test_dropbear_takes_command_after_command_without_a_drop(make_board, dropbear):
    board = make_board(**dropbear.settings())
    with board.hold():
        for number in range(150):
            assert board.run(["echo", str(number)]).stdout == f"{number}\n"
    assert board.shell.link.drops == 0
