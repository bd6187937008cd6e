"""A warm capture of a model of about 1 ms, by link: python -m benchmarks.capture"""

import contextlib
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

from benchmarks.rig import ROOT, over, request_of
from benchmarks.rules import print_row
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.project import Project
from pytest_edgeperf.settings import load_settings
from tests.support.sshd import Sshd
from tests.support.wire import Wire

SETTINGS = load_settings(ROOT / "example_suite")


def capture(board_settings, model):
    """Seconds and commands of a run's first capture, with its login, and the model's time."""
    with contextlib.closing(Project(SETTINGS, Progress())) as project:
        start = time.perf_counter()
        board = project.board(board_settings)
        with mock.patch.object(
            board.shell.commands, "start", wraps=board.shell.commands.start
        ) as commands:
            request = request_of(project, board, model, {}, ROOT / "benchmarks" / "models")
            profile = project.capture(board, request).profile
        return time.perf_counter() - start, commands.call_count, profile.total.statistic("median")


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Sshd(Path(folder, "server")) as server,
        contextlib.closing(Wire(server.port, delay=0.025)) as wire,
    ):
        local = replace(SETTINGS.boards["local"], workdir=f"{folder}/board", python=sys.executable)
        boards = {
            "local": local,
            "SSH on loopback": over(local, server.settings()),
            "SSH, 50 ms round trip": over(local, wire.through(server)),
        }
        print_row("Model", "Board", "Median seconds", "Of local's time", "Commands", "Model's us")
        for model in ("base.pte", "base.tflite"):
            turns = [{name: capture(b, model) for name, b in boards.items()} for _ in range(8)][1:]
            for name in boards:
                seconds, commands, us = map(
                    statistics.median, zip(*(turn[name] for turn in turns), strict=True)
                )
                ratio = statistics.median(turn[name][0] / turn["local"][0] for turn in turns)
                print_row(model, name, f"{seconds:.2f}", f"{ratio:.2f}", commands, f"{us:.0f}")


if __name__ == "__main__":
    main()
