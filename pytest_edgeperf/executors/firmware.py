"""Firmware on a microcontroller. Each profile that it prints is a round."""

import os
import time
from collections import deque
from dataclasses import replace

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.serial.console import Console
from pytest_edgeperf.contract.plans import FirmwareRuntime, Runtime
from pytest_edgeperf.errors import RunnerError, TraceError, UsageError
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.profile.joining import join_rounds
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.request.request import Request

#: So many inferences that take the same time need no more.
_ENOUGH_IF_EXACT = 3
# Seconds of silence after which firmware that has printed a profile is taken to be done.
_PAUSE = 1.0
_UNUSED = (
    *("samples", "shapes", "threads", "iterations", "delegate", "delegate_options", "env"),
    *("custom_ops", "runner_args", "dissect", "native", "duration", "files"),
)


class FirmwareExecutor(Executor):
    def __init__(self, board: Board, request: Request, runtime: Runtime) -> None:
        super().__init__(board, request)
        assert board.firmware
        self._firmware = board.firmware
        if request.workload != "inference" or not isinstance(runtime, FirmwareRuntime):
            raise UsageError(
                f"{board.name} is a microcontroller, which takes profile() of a .tflite or a .pte"
            )
        if not isinstance(request.runner, Artifact):
            missing = f", and there is no {request.runner}" if request.runner else ""
            raise UsageError(f"{board.name} needs its firmware's file as runner={missing}")
        request.refuse("firmware, which is built with its own settings,", *_UNUSED)
        self._files = {"firmware": request.runner} | (
            {"model": request.model} if self._firmware.takes("model") else {}
        )
        self.image = "+".join(file.sha256 for file in self._files.values())
        self._read, self._name = runtime.firmware(request), f"{request.runner.name} on {board.name}"
        self._console: Console | None = None
        self._epoch = self._seen = self._bytes_read = 0
        self._waiting: deque[Profile] = deque()

    @property
    def is_flashed(self) -> bool:
        return self._firmware.flashed.startswith(f"{self.image} ")

    def capture(self) -> Profile:
        with self.board.progress.doing(f"profiling {self.title}"), self.board.hold():
            return self.sized(self._recognised() or self._capture())

    def round(self, first: bool, iterations: int | None) -> Profile:
        ours = self._firmware.flashed.startswith(f"{self.image} {os.getpid()} ")
        if ours and self._epoch != self._firmware.epoch:
            self._listen()
        if not (ours and (profile := self._next())):
            profile = self._flash()
        return profile

    def _capture(self) -> Profile:
        profile = self._gathered(self.round(True, None))
        # The figures let another process know this firmware again.
        self._note(str(_total(profile)) if profile.exact else "")
        return profile

    def _recognised(self) -> Profile | None:
        """Somebody may have flashed the board since, so it has to print the very same figures."""
        image, _, signature = [*self._firmware.flashed.split(" "), "", ""][:3]
        if image != self.image or not signature:
            return None
        self._listen()
        try:
            profile = (first := self._next()) and self._gathered(first)
        except (TraceError, RunnerError):
            profile = None
        if profile and profile.exact and Samples.of([_total(profile), float(signature)]).repeats:
            self._note(signature)
            return profile
        self._firmware.flashed = ""
        return None

    def _gathered(self, first: Profile) -> Profile:
        """Firmware that stops after fewer rounds is not flashed again for more."""
        rounds = [first]
        while True:
            profile = join_rounds(rounds)
            assert profile.total
            enough = len(profile.total.values) >= _ENOUGH_IF_EXACT and profile.total.repeats
            if enough or len(rounds) >= self.request.rounds or not (more := self._next()):
                return _as_one_round(profile) if profile.total.repeats else profile
            rounds.append(more)

    def _note(self, signature: str) -> None:
        self._firmware.flashed = f"{self.image} {os.getpid()} {signature}"

    def _listen(self) -> None:
        """To firmware that is running already."""
        self._firmware.port.close()
        self._start(
            Console(self._firmware.port, self._name, min(self.board.settings.link_timeout, _PAUSE)),
            0,
        )

    def _start(self, console: Console, skipped: int) -> None:
        self._console, self._seen, self._epoch = console, skipped, self._firmware.epoch
        self._bytes_read = 0
        self._waiting.clear()

    def _flash(self) -> Profile:
        board, warmup = self.board, self.request.warmup or 0
        early = self._firmware.flash(self._files, self.request.timeout)
        console = Console(self._firmware.port, self._name, board.settings.link_timeout)
        self._start(console, warmup)
        while not self._take(console):
            if early and console.silence > _PAUSE:
                # It may have printed all that it has to before the flash command ended.
                console.data[:0], early = early, b""
                continue
            if not (early and console.quiet):
                console.check_hopeful(self.request.timeout)
            console.wait()
        console.patience = max(_PAUSE, 3 * (time.monotonic() - console.started))
        self._note("")
        return self._waiting.popleft()

    def _next(self) -> Profile | None:
        """None once the firmware has stopped printing profiles."""
        console, deadline = self._console, time.monotonic() + self.request.timeout
        if console and not self._seen:
            # Whatever is running has yet to show that it is ours.
            deadline = min(deadline, console.started + self.board.settings.link_timeout)
        while console and not self._take(console):
            if console.quiet or time.monotonic() > deadline:
                return None
            console.wait()
        return self._waiting.popleft() if self._waiting else None

    def _take(self, console: Console) -> bool:
        if not self._waiting and len(console.data) > self._bytes_read:
            self._bytes_read = len(console.data)
            console.check_running()
            try:
                found = self._read(console.text)
            except (TraceError, ValueError) as error:
                raise console.failure(f"cannot be profiled: {error}") from error
            self._waiting += found[self._seen :]
            self._seen = max(self._seen, len(found))
        return bool(self._waiting)


def _as_one_round(profile: Profile) -> Profile:
    def whole(samples: Samples | None) -> Samples | None:
        return samples and Samples.of(samples.values)

    ops = tuple(replace(op, samples=whole(op.samples)) for op in profile.ops)
    totals = whole(profile.total), whole(profile.traced_total)
    return replace(profile, ops=ops, total=totals[0], traced_total=totals[1], exact=True)


def _total(profile: Profile) -> float:
    assert profile.total
    return profile.total.statistic("median")
