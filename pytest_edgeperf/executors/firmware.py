"""Firmware on a microcontroller. Each profile that it prints is a round."""

import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from pytest_edgeperf.agent.messages import SetPlan
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.firmware.console import Console
from pytest_edgeperf.contract.runtime import FirmwareRuntime, Runtime
from pytest_edgeperf.errors import RunnerError, TraceError, UsageError
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.lengths import MOST_ROUNDS
from pytest_edgeperf.profile.joining import join_rounds
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.request.request import Request

#: So many inferences that take the same time need no more.
_ENOUGH_IF_EXACT = 3
#: The shortest silence after which firmware that has printed a profile is taken to be done.
_PAUSE_SECONDS = 1.0
#: A later profile may take this many times as long to come as the first did.
_PATIENCE_FACTOR = 3
#: The arguments of profile() that firmware cannot honour.
_REFUSED_ARGUMENTS = (
    "samples",
    "shapes",
    "threads",
    "iterations",
    "delegate",
    "delegate_options",
    "env",
    "custom_ops",
    "runner_args",
    "dissect",
    "native",
    "duration",
    "files",
)


class _PrintedProfiles:
    """The profiles on a console, each of which is handed out once."""

    def __init__(
        self, console: Console, find_profiles: Callable[[str], Sequence[Profile]], skipped: int
    ) -> None:
        """The first `skipped` profiles are not handed out."""
        self.console = console
        self._find_profiles = find_profiles
        #: How many profiles were skipped or found so far.
        self.count = skipped
        self._bytes_searched = 0
        self._waiting: deque[Profile] = deque()

    def take(self) -> Profile | None:
        """Return the next profile if it has been printed already. This does not wait."""
        if not self._waiting and len(self.console.data) > self._bytes_searched:
            self._search()
        return self._waiting.popleft() if self._waiting else None

    def _search(self) -> None:
        self._bytes_searched = len(self.console.data)
        self.console.check_running()
        try:
            profiles = self._find_profiles(self.console.text)
        except (TraceError, ValueError) as error:
            raise self.console.failure(f"cannot be profiled: {error}") from error
        self._waiting.extend(profiles[self.count :])
        self.count = max(self.count, len(profiles))


class FirmwareExecutor(Executor):
    """Runs a request as firmware, which it flashes as seldom as it safely can."""

    def __init__(self, board: Board, request: Request, runtime: Runtime) -> None:
        super().__init__(board, request)
        assert board.firmware is not None
        self._access = board.firmware
        self.flashing = self
        # Firmware decides for itself how many rounds it prints, so they all count as one.
        self.capture_rounds = 1
        refusal = f"{board.name} runs only firmware"
        if not request.workload.is_one_call:
            raise UsageError(f"{refusal}, and a {request.workload.kind} does not run as firmware")
        if not isinstance(runtime, FirmwareRuntime):
            raise UsageError(f"{refusal}, and the runtime {runtime.name} does not run as firmware")
        self._firmware = _firmware_file(board, request)
        request.refuse("firmware, which is built with its own settings,", *_REFUSED_ARGUMENTS)

        #: Stands for all that is flashed: two executors with the same image run the same thing.
        self.image = self._firmware.sha256
        self._separate_model: Artifact | None = None
        if self._access.writes_model:
            self._separate_model = request.model
            self.image += f"+{request.model.sha256}"

        self._find_profiles = runtime.firmware(request)
        self._printed: _PrintedProfiles | None = None
        #: The board's epoch when this executor last began to listen.
        self._epoch: int | None = None

    @property
    def is_flashed(self) -> bool:
        """Whether this image is the last that any process of this host put on the board."""
        flashed = self._access.last_flashed()
        return flashed is not None and flashed.image == self.image

    def rounds(self, first: bool, plan: SetPlan, most: int, most_us: float | None) -> list[Profile]:
        """Profile the firmware. It is flashed unless it proves to be on the board already."""
        profile = self._capture_if_recognised()
        if profile is None:
            profile = self._with_more_rounds(self.round(True, plan))
            exact_total = _median_total(profile) if profile.exact else None
            self._access.note_flashed(self.image, exact_total)
        return [profile]

    def round(self, first: bool, plan: SetPlan) -> Profile:
        """Return the next profile that the firmware prints. Flash it if it prints no more."""
        with self.board.hold():
            if self._was_seen_by_this_process():
                if self._epoch != self._access.epoch:
                    self._listen_to_running_firmware()
                profile = self._next_profile()
                if profile is not None:
                    return profile
            return self._flash()

    def _was_seen_by_this_process(self) -> bool:
        flashed = self._access.last_flashed()
        if flashed is None:
            return False
        return flashed.image == self.image and flashed.process_id == os.getpid()

    def _capture_if_recognised(self) -> Profile | None:
        """Profile the firmware that is running, if it is this image.

        Somebody may have flashed the board since it was noted, so the firmware has to print the
        very same figures as then.
        """
        flashed = self._access.last_flashed()
        if flashed is None or flashed.image != self.image or flashed.exact_total is None:
            return None
        profile = self._capture_running_firmware()
        if profile is not None and profile.exact:
            totals = Samples.of([_median_total(profile), flashed.exact_total])
            if totals.repeats:
                self._access.note_flashed(self.image, flashed.exact_total)
                return profile
        self._access.forget_flashed()
        return None

    def _capture_running_firmware(self) -> Profile | None:
        """Profile whatever is running, or return None if it prints no profile of this model."""
        self._listen_to_running_firmware()
        try:
            first_round = self._next_profile()
            if first_round is None:
                return None
            return self._with_more_rounds(first_round)
        except (TraceError, RunnerError):
            return None

    def _with_more_rounds(self, first_round: Profile) -> Profile:
        """Add as many rounds as are needed. Firmware that stops sooner is not flashed again."""
        rounds = [first_round]
        profile = join_rounds(rounds)
        while len(rounds) < (self.request.rounds or MOST_ROUNDS) and not _is_proven_exact(profile):
            next_round = self._next_profile()
            if next_round is None:
                break
            rounds.append(next_round)
            profile = join_rounds(rounds)
        if _totals(profile).repeats:
            return _as_one_exact_round(profile)
        return profile

    def _listen(self, patience: float, skipped: int) -> _PrintedProfiles:
        console = self._access.console(self._firmware.name, patience)
        self._printed = _PrintedProfiles(console, self._find_profiles, skipped)
        self._epoch = self._access.epoch
        return self._printed

    def _listen_to_running_firmware(self) -> None:
        self._access.drop_unread()
        self._listen(min(self.board.settings.link_timeout, _PAUSE_SECONDS), skipped=0)

    def _flash(self) -> Profile:
        """Flash the image, and return the first profile after the warm-up."""
        timeout = self.request.timeout
        early_output = self._access.flash(self._firmware, self._separate_model, timeout)
        printed = self._listen(self.board.settings.link_timeout, self.request.warmup or 0)
        console = printed.console
        while (profile := printed.take()) is None:
            if early_output and console.silence > _PAUSE_SECONDS:
                # It may have printed all that it has to before the flash command ended.
                console.prepend(early_output)
                early_output = b""
                continue
            if not (early_output and console.is_quiet):
                console.check_hopeful(timeout)
            console.wait()
        waited = time.monotonic() - console.started
        console.patience = max(_PAUSE_SECONDS, _PATIENCE_FACTOR * waited)
        self._access.note_flashed(self.image)
        return profile

    def _next_profile(self) -> Profile | None:
        """Wait for one more profile. Return None once the firmware has stopped printing them."""
        printed = self._printed
        assert printed is not None
        console = printed.console
        deadline = time.monotonic() + self.request.timeout
        if printed.count == 0:
            # Whatever is running has yet to show that it is this image.
            deadline = min(deadline, console.started + self.board.settings.link_timeout)
        while (profile := printed.take()) is None:
            if console.is_quiet or time.monotonic() > deadline:
                return None
            console.wait()
        return profile


def _firmware_file(board: Board, request: Request) -> Artifact:
    """Return the request's runner. Raise UsageError if that is not a file on the host."""
    if isinstance(request.runner, Artifact):
        return request.runner
    problem = f"{board.name} needs its firmware's file as runner="
    if request.runner:
        raise UsageError(f"{problem}, and there is no {request.runner}")
    raise UsageError(problem)


def _totals(profile: Profile) -> Samples:
    assert profile.total
    return profile.total


def _median_total(profile: Profile) -> float:
    return _totals(profile).statistic("median")


def _is_proven_exact(profile: Profile) -> bool:
    totals = _totals(profile)
    return len(totals.values) >= _ENOUGH_IF_EXACT and totals.repeats


def _as_one_exact_round(profile: Profile) -> Profile:
    ops = tuple(replace(op, samples=_in_one_round(op.samples)) for op in profile.ops)
    return replace(
        profile,
        ops=ops,
        total=_in_one_round(profile.total),
        traced_total=_in_one_round(profile.traced_total),
        exact=True,
    )


def _in_one_round(samples: Samples | None) -> Samples | None:
    if samples is None:
        return None
    return Samples.of(samples.values)
