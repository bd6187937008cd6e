"""What stands between a board and trustworthy figures, and what to do about each thing."""

import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.contract.runtime import PythonRuntime
from pytest_edgeperf.errors import EdgeperfError, RunnerError
from pytest_edgeperf.executors.agent import MissingRuntime
from pytest_edgeperf.install.runtimes import install
from pytest_edgeperf.project import Project
from pytest_edgeperf.request.request import Workload

OK, NOTE, PROBLEM = "ok", "note", "problem"
_NOISE_ROUNDS = 12
_WORKLOAD = """
import os, sys, time, zlib
if sys.argv[1:]: os.sched_setaffinity(0, map(int, sys.argv[1:]))
data, times = bytes(range(256)) * 400, []
for _ in range(30):
    start = time.perf_counter(); zlib.compress(data); times.append(time.perf_counter() - start)
print(sum(sorted(times)[:6]))
"""
_NOISY = 0.03


@dataclass(frozen=True)
class Observation:
    topic: str
    status: str
    found: str
    advice: str | None = None


def examine(project: Project, board: Board) -> Iterator[Observation]:
    try:
        if board.firmware:
            yield Observation("connection", OK, board.firmware.check())
            return
        with board.hold():
            yield from _connection(board)
            yield from _health(board)
            if board.run([board.need_shell().python, "-c", ""]).returncode:
                advice = "Set python for the board, or profile with a native runner=."
                yield Observation(
                    "python", NOTE, f"{board.need_shell().python} does not run", advice
                )
                return
            for runtime in project.registry.runtimes.values():
                if isinstance(runtime, PythonRuntime):
                    yield _runtime(project, board, runtime)
            yield _noise(board)
    except EdgeperfError as error:
        yield Observation("connection", PROBLEM, str(error))


def _connection(board: Board) -> Iterator[Observation]:
    info, start = board.info, time.monotonic()
    board.run(["true"])
    what = ", ".join(
        filter(None, [info.model, f"{info.system} {info.kernel}", info.machine, info.cpu])
    )
    yield Observation(
        "connection", OK, f"{what}; {1000 * (time.monotonic() - start):.0f} ms a command"
    )
    if board.need_shell().survey.noexec:
        yield Observation(
            "workdir",
            PROBLEM,
            f"{board.need_shell().workdir} is mounted noexec",
            "Set another workdir.",
        )
    else:
        yield Observation("workdir", OK, board.need_shell().workdir)


def _health(board: Board) -> Iterator[Observation]:
    health = board.health()
    readings = {
        "{} governor": health.governor,
        "{:.0f} MHz": health.mhz,
        "{:.0f} C": health.celsius,
        "load {}": health.load,
    }
    found = ", ".join(text.format(value) for text, value in readings.items() if value is not None)
    if health.throttled:
        yield Observation(
            "health", PROBLEM, health.throttled, "Improve the board's cooling or power."
        )
    elif health.governor not in (None, "performance"):
        yield Observation(
            "health", NOTE, found, 'For steadier clocks, set governor = "performance".'
        )
    else:
        yield Observation("health", OK, found or "the board reports nothing")


def _runtime(project: Project, board: Board, runtime: PythonRuntime) -> Observation:
    managed = board.settings.runtimes.get(runtime.name)
    setting = f'To use it, set runtimes = {{ {runtime.name} = "{runtime.tested_version}" }}.'
    try:
        if isinstance(runtime.sample, Path):
            arguments = {"runtime": runtime.name, "rounds": 1, "iterations": 1}
            requests = project.requests(replace(board.settings, defaults={}), Path())
            request = requests.for_model(runtime.sample, arguments, Workload())
            profile = project.capture(board, request).profile
            return Observation(
                runtime.name, OK, f"{profile.software['version']}, and it traces ops"
            )
        env = {"PYTHONPATH": install(board, runtime, managed)} if managed else {}
        module = runtime.sample
        result = board.run(
            [board.need_shell().python, "-c", f"import {module}; print({module}.__version__)"],
            env=env,
            timeout=300,
        )
        if result.returncode:
            raise MissingRuntime(runtime, result.stderr.strip().rpartition("\n")[2])
        return Observation(runtime.name, OK, f"{result.stdout.strip()}; tracing was not tried")
    except RunnerError as error:
        if isinstance(error, MissingRuntime) and not managed:
            return Observation(runtime.name, NOTE, "not installed", setting)
        return Observation(runtime.name, PROBLEM, str(error))


def _noise(board: Board) -> Observation:
    script = shlex.join(
        [board.need_shell().python, "-Sc", _WORKLOAD, *map(str, board.settings.cpus)]
    )
    times = [
        float(board.need_shell().commands.output(script, "measuring its noise").stdout)
        for _ in range(_NOISE_ROUNDS)
    ]
    noise = float(np.diff(np.log(times)).std())
    found = f"a fixed workload changes by {noise:.1%} from one process to the next"
    if noise < _NOISY:
        return Observation("noise", OK, found)
    advice = "Comparisons will take more rounds. Stop other work on the board, and set cpus."
    return Observation("noise", NOTE, found, advice)
