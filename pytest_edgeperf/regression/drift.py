"""How far the baseline's own model is from the time that it took when it was recorded."""

from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.errors import CannotPair
from pytest_edgeperf.profile.corrections import BUSY_SHARE
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.rerun import Rerun

_NOTABLE = 0.10
#: Past this many times its stored time, something on the board has changed that pairs cannot see.
_FAR_SLOWER = 2.0


def drift_of(when_recorded: RoundStats, today: RoundStats) -> float | None:
    """Return how much slower the reference is today, if the two figures can be compared."""
    if not (when_recorded.usual.total and today.usual.total):
        return None
    drift = today.usual.total / when_recorded.usual.total - 1
    # A time by the clock holds what other processes took, so only the other direction is sure.
    if today.is_undisturbed and not when_recorded.is_undisturbed and drift < -_NOTABLE:
        return None
    if when_recorded.is_undisturbed and not today.is_undisturbed and drift > _NOTABLE:
        return None
    return drift


def drift_note(drift: float | None) -> str:
    if drift is None or abs(drift) <= _NOTABLE:
        return ""
    direction = "more" if drift > 0 else "less"
    return (
        f"The baseline's own model takes {abs(drift):.0%} {direction} time than when it was "
        "recorded."
    )


def is_far_slower(drift: float | None, stored: Baseline, rerun: Rerun, today: Candidate) -> bool:
    """Tell whether the very same device now takes far longer, in a second capture too."""
    if drift is None or 1 + drift <= _FAR_SLOWER:
        return False
    board = today.side.executor.board.info
    if board.device is None or stored.board is None:
        return False
    if (stored.board.device, stored.board.hardware) != (board.device, board.hardware):
        return False
    try:
        again = rerun.profile
    except CannotPair:
        return False
    if _was_throttled(today.profile) or _was_throttled(again):
        return False
    suffers_from_others = rerun.outline.threads > 1 or not again.is_undisturbed
    if suffers_from_others and again.lost_share > BUSY_SHARE:
        return False
    fastest = RoundStats.of(again).total.low.min()
    return bool(fastest > _FAR_SLOWER * (stored.stats.usual.total or 0))


def _was_throttled(profile: Profile) -> bool:
    in_rounds = any(reading.get("throttled") for reading in profile.health)
    return in_rounds or any(window.throttled for window in profile.timeline)
