"""The total and the ops of a whole profile, or of one of its phases."""

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.api.distribution import Distribution
from pytest_edgeperf.api.selection import Selection
from pytest_edgeperf.profile.metric import TOTAL
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.selector import Globs, Selector, as_globs
from pytest_edgeperf.profile.subjects import Query, WholeModel


class Part:
    """A whole profile, or one of its phases."""

    def __init__(self, checks: Checks, phase: str | None) -> None:
        self._checks = checks
        self._phase = phase
        # This fails at once for a phase that the profile does not have.
        checks.in_phase(phase)

    @property
    def _profile(self) -> Profile:
        return self._checks.in_phase(self._phase)

    def __repr__(self) -> str:
        return f"<phase {self._phase} of {len(self.ops)} ops on {self._checks.board}>"

    @property
    def ops(self) -> tuple[Op, ...]:
        """The ops, in running order."""
        return self._profile.ops

    @property
    def total(self) -> Distribution:
        """The time of the whole inference or phase, with tracing off."""
        return Distribution(WholeModel(TOTAL), self._checks, self._phase)

    def select(
        self,
        kind: Globs = None,
        *,
        op: Globs = None,
        category: Globs = None,
        layer: Globs = None,
        delegate: Globs = None,
        source: Globs = None,
        exclude: Globs = None,
        partial: bool = False,
    ) -> Selection:
        """Select the ops that fit every condition. Each is a glob in any case, or a list of them.

        Args:
            kind: "OPERATOR_CALL", "DELEGATE_CALL" or "DELEGATE_OP".
            op: The runtime's own name for an op.
            category: Such as "conv" or "matmul", which are the same for every runtime.
            layer: A layer of the model, which includes everything below it.
            delegate: The delegate that ran an op.
            source: A file such as "net.py", or a line such as "net.py:41".
            exclude: Leaves out the ops whose name, category or layer fits.
            partial: Accepts a time that is only known in part.
        """
        selector = Selector(
            kind=as_globs(kind),
            op=as_globs(op),
            category=as_globs(category),
            layer=as_globs(layer),
            delegate=as_globs(delegate),
            source=as_globs(source),
            exclude=as_globs(exclude),
        )
        with self._checks.checking():
            # This fails at once for a name that the model does not have.
            selector.apply(self._profile)
        return Selection(Query(selector, partial), self._checks, self._phase)
