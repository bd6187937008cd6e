"""What every runtime and every kind of board has to do. Their authors call these from a test."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pytest_edgeperf.api.measurement import Measurement, candidate_of
from pytest_edgeperf.api.profiler import Profiler
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.info import BoardInfo
from pytest_edgeperf.contract.loading import check_profile
from pytest_edgeperf.errors import BoardError, CheckFailed
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.lengths import alone_plan
from pytest_edgeperf.profile.category import CATEGORIES
from pytest_edgeperf.profile.op import DELEGATE_CALL, KINDS, OPERATOR_CALL
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.request.kinds import PathLike

_BASES = ("measured", "inferred", "estimated")
# The ops' part of an inference, in percent, outside which they must be in another unit.
_LEAST_SHARE = 0.5
_MOST_SHARE = 150
_ITERATIONS = 2
_AWKWARD_TEXT = 'it\'s "a" $(name) `x` * -é'
# More than any pipe holds.
_STDERR_BYTES = 3_000_000


def check_runtime(edgeperf: Profiler, model: PathLike, **arguments: Any) -> Measurement:
    """Profile a model, and fail with every rule that its runtime breaks.

    Args:
        edgeperf: The fixture.
        model: A model that the runtime runs.
        **arguments: Those of `profile()`.
    """
    measurement = edgeperf.profile(model, **arguments)
    candidate = candidate_of(measurement)
    profile = candidate.profile
    who = f"the runtime {profile.runtime}"
    _fail_if_any(who, _broken_by_ops(profile))
    try:
        check_profile(profile)
    except ValueError as error:
        raise CheckFailed(f"{who} does not conform: {error}") from None

    broken = []
    if profile.traced_total:
        share = measurement.select(partial=True).share.percent
        if not _LEAST_SHARE < share < _MOST_SHARE:
            broken.append(
                f"ops and total must be in one unit, and the ops take {share:.3g}% of an inference"
            )
    if candidate.executor:
        broken += _broken_by_another_round(candidate.executor, profile)
    _fail_if_any(who, broken)
    return measurement


def _broken_by_ops(profile: Profile) -> Iterator[str]:
    """Yield a rule each time that the profile breaks it."""
    parents = {op.parent for op in profile.ops}
    seen: set[str] = set()
    for op in profile.ops:
        if op.id in seen:
            yield "each op needs an id of its own"
        if op.kind not in KINDS:
            yield f"an op's kind must be one of {KINDS}"
        if op.category not in CATEGORIES:
            yield f"an op's category must be one of {CATEGORIES}"
        if op.basis not in _BASES:
            yield f"an op's basis must be one of {_BASES}"
        if op.parent is not None and op.parent not in seen:
            yield "an op's parent must be an op that comes before it"
        if op.kind != OPERATOR_CALL and not op.delegate:
            yield "delegated work must name its delegate"
        if op.kind == DELEGATE_CALL and op.id not in parents and not op.hidden_because:
            yield "a partition must say why it has no times inside (hidden_because)"
        seen.add(op.id)
    if profile.unit not in ("us", "cycles", "ticks"):
        yield 'the unit must be "us", "cycles" or "ticks"'
    if profile.total is None:
        yield "the profile needs a total"


def _broken_by_another_round(executor: Executor, captured: Profile) -> Iterator[str]:
    again = executor.round(True, alone_plan(executor.request, _ITERATIONS))
    total = again.total
    if total and total.stated is None and len(total.values) != _ITERATIONS:
        yield "a round must time as many inferences as it is asked for"
    if set(again.by_id) != set(captured.by_id):
        yield "every round must give the same ops"
    if again.software != captured.software:
        yield "every round must identify the same software"


def check_board(board: Board) -> None:
    """Try a board out, and fail with every rule that the board's kind breaks.

    Args:
        board: The fixture `edge_board`.
    """
    broken_rules = _broken_by_transport(board) if board.shell else _broken_by_device(board)
    _fail_if_any(f"the board {board.name}", broken_rules)


def _broken_by_device(board: Board) -> Iterator[str]:
    with board.hold():
        if not isinstance(board.info, BoardInfo):
            yield "its info must be a BoardInfo"
        if board.firmware:
            # This raises BoardError if it cannot be flashed or read.
            board.firmware.check()


def _broken_by_transport(board: Board) -> Iterator[str]:
    script = f'printf %s "$NAME"; head -c {_STDERR_BYTES} /dev/zero >&2; exit 3'
    result = board.run(["sh", "-c", script], env={"NAME": _AWKWARD_TEXT})
    if result.stdout != _AWKWARD_TEXT:
        yield "a script must reach sh as it is"
    if result.stderr != "\0" * _STDERR_BYTES:
        yield "stderr must come whole, and apart from stdout"
    if result.returncode != 3:
        yield "the exit status must come back"

    content = bytes(range(256)) + hashlib.shake_128().digest(1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        sent = Path(folder, "a b.bin")
        sent.write_bytes(content)
        fetched = board.pull(board.deploy(sent), Path(folder, "back"))
        if fetched.read_bytes() != content:
            yield "every byte must pass through stdin and stdout unchanged"

    with board.hold():
        try:
            board.run(["sleep", "60"], timeout=0.5)
            yield "a command that outlasts its time-out must be an error"
        except BoardError:
            board.need_shell().commands.give_up_link()
    if board.run(["true"]).returncode != 0:
        yield "start() must connect again after disconnect()"


def _fail_if_any(who: str, broken_rules: Iterable[str]) -> None:
    rules = dict.fromkeys(broken_rules)
    if rules:
        raise CheckFailed(f"{who} does not conform:" + "".join(f"\n  {rule}" for rule in rules))
