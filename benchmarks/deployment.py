"""Sending 100 MB to a real sshd on loopback, beside scp: python -m benchmarks.deployment"""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.rules import print_row
from pytest_edgeperf import artifact
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.project import Project
from pytest_edgeperf.settings import Settings
from tests.support.fixtures import board_settings
from tests.support.sshd import Sshd
from tests.support.tools import tool


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def trial(server, folder):
    model = folder / "model"
    model.write_bytes(os.urandom(100_000_000))
    time.sleep(3)
    scp = [tool("scp"), "-qO", "-S", tool("ssh"), "-F", "none", "-P", str(server.port)]
    scp += ["-i", server.identity, "-o", f"UserKnownHostsFile={server.known_hosts}"]
    scp += [model, f"{server.user}@127.0.0.1:{folder}/copy"]
    keys = server.settings() | {"workdir": str(folder / "board"), "lock": str(folder / "lock")}
    times = {"scp": seconds(subprocess.check_call, scp)}
    with contextlib.closing(Project(Settings(folder, {}), Progress())) as project:
        board = project.board(board_settings("b", **keys))
        times["first, with the login"] = seconds(board.deploy, model)
        times["repeat"] = seconds(board.deploy, model)
        with board.hold():
            times["repeat, with the board held"] = seconds(board.deploy, model)
            artifact._hash.cache_clear()
            times["repeat, held, hashing the file again"] = seconds(board.deploy, model)
    return times


def main():
    trials = []
    with tempfile.TemporaryDirectory() as top:
        scp_folder = Path(tool("scp")).parent
        with Sshd(Path(top, "server"), f"SetEnv PATH={scp_folder}:/usr/bin:/bin") as server:
            for _ in range(9):
                with tempfile.TemporaryDirectory() as folder:
                    trials.append(trial(server, Path(folder)))
    print_row("Deployment", "Median seconds", "Of scp's time")
    for name in trials[0]:
        ratio = statistics.median(times[name] / times["scp"] for times in trials)
        print_row(name, f"{statistics.median(t[name] for t in trials):.3f}", f"{ratio:.1%}")


if __name__ == "__main__":
    main()
