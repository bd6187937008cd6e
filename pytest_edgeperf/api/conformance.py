"""What every runtime and every kind of board has to do. Their authors call these from a test."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any

from pytest_edgeperf.api.measurement import Measurement
from pytest_edgeperf.api.profiler import Profiler
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.contract.loading import check_profile
from pytest_edgeperf.contract.registry import PathLike
from pytest_edgeperf.errors import BoardError, CheckFailed
from pytest_edgeperf.profile.category import CATEGORIES
from pytest_edgeperf.profile.op import DELEGATE_CALL, KINDS, OPERATOR_CALL

_BASES = ("measured", "inferred", "estimated")
_NAME = 'it\'s "a" $(name) `x` * -é'


def check_runtime(edgeperf: Profiler, model: PathLike, **arguments: Any) -> Measurement:
    """Profile a model, and fail with every rule that its runtime breaks."""
    measurement = edgeperf.profile(model, **arguments)
    profile, executor = edgeperf.checks[-1].profile, measurement._executor
    ids = [op.id for op in profile.ops]
    place = {key: index for index, key in enumerate(ids)}
    rules = {
        "each op needs an id of its own": len(place) == len(ids),
        f"an op's kind must be one of {KINDS}": all(op.kind in KINDS for op in profile.ops),
        f"an op's category must be one of {CATEGORIES}": all(
            op.category in CATEGORIES for op in profile.ops
        ),
        f"an op's basis must be one of {_BASES}": all(op.basis in _BASES for op in profile.ops),
        "an op's parent must be an op that comes before it": all(
            op.parent is None or place.get(op.parent, index) < index
            for index, op in enumerate(profile.ops)
        ),
        "delegated work must name its delegate": all(
            op.delegate or op.kind == OPERATOR_CALL for op in profile.ops
        ),
        "a partition must say why it has no times inside (hidden_because)": all(
            op.hidden_because or any(other.parent == op.id for other in profile.ops)
            for op in profile.ops
            if op.kind == DELEGATE_CALL
        ),
        'the unit must be "us", "cycles" or "ticks"': profile.unit in ("us", "cycles", "ticks"),
        "the profile needs a total": profile.total is not None,
    }
    _hold(f"the runtime {profile.runtime}", rules)
    assert profile.total
    try:
        check_profile(profile)
    except ValueError as error:
        raise CheckFailed(f"the runtime {profile.runtime} does not conform: {error}") from None
    share = measurement.select(partial=True).share.percent if profile.traced_total else 100
    rules = {
        f"ops and total must be in one unit, and the ops take {share:.3g}% of an inference": (
            0.5 < share < 150
        )
    }
    if executor:
        again = executor.round(True, 2)
        counts = {None if s.stated is not None else len(s.values) for s in [again.total] if s}
        rules |= {
            "a round must time as many inferences as it is asked for": counts <= {None, 2},
            "every round must give the same ops": set(again.by_id) == set(ids),
            "every round must identify the same software": again.software == profile.software,
        }
    _hold(f"the runtime {profile.runtime}", rules)
    return measurement


def check_board(board: Board) -> None:
    """Run commands and move files, and fail with every rule that the transport breaks."""
    script = 'printf %s "$NAME"; head -c 3000000 /dev/zero >&2; exit 3'
    result = board.run(["sh", "-c", script], env={"NAME": _NAME})
    rules = {
        "a script must reach sh as it is": result.stdout == _NAME,
        "stderr must come whole, and apart from stdout": result.stderr == "\0" * 3_000_000,
        "the exit status must come back": result.returncode == 3,
    }
    data = bytes(range(256)) + hashlib.shake_128().digest(1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a b.bin").write_bytes(data)
        back = board.pull(board.deploy(Path(folder, "a b.bin")), Path(folder, "back"))
        rules["every byte must pass through stdin and stdout unchanged"] = back.read_bytes() == data
    with board.hold():
        try:
            board.run(["sleep", "60"], timeout=0.5)
            rules["a command that outlasts its time-out must be an error"] = False
        except BoardError:
            board.need_shell().commands.give_up_link()
    rules["start() must connect again after disconnect()"] = not board.run(["true"]).returncode
    _hold(f"the board {board.name}", rules)


def _hold(who: str, rules: dict[str, bool]) -> None:
    if broken := [rule for rule, kept in rules.items() if not kept]:
        raise CheckFailed(f"{who} does not conform:" + "".join(f"\n  {rule}" for rule in broken))
