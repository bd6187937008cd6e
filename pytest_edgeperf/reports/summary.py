"""The section at the end of a pytest run, made from the results of the JSON report."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_edgeperf.compare.comparison import IMPROVED, INCONCLUSIVE, NEW, RECORDED, REGRESSED
from pytest_edgeperf.compare.message import explain, notes_of, other_metrics
from pytest_edgeperf.profile.budget import COUNTS
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.table import printable, table
from pytest_edgeperf.reports.result import BudgetResult, Result

_ADVICE = {
    IMPROVED: "A baseline is stale: keep the gain with --edgeperf-update.",
    INCONCLUSIVE: "An inconclusive comparison passes unless you add --edgeperf-strict.",
    NEW: "Record the missing baselines with --edgeperf-update-new.",
}


def summary(results: Sequence[Result]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is bad news."""
    shown: set[str] = set()
    for result in results:
        yield printable(result.test + (f" ({result.name})" if result.name else "")), False
        if result.error:
            yield f"  {result.error.type}: no verdict", True
        comparison = result.comparison
        if comparison.accepted in (REGRESSED, IMPROVED):
            lines = explain(comparison, result.board or "").splitlines()
            yield from ((f"  {line}", comparison.accepted == REGRESSED) for line in lines if line)
        elif result.verdict and (result.verdict != RECORDED or notes_of(comparison)):
            yield f"  {result.summary}", result.verdict == REGRESSED
            said = [*other_metrics(comparison), *notes_of(comparison)]
            yield from ((f"  {text}", False) for text in said)
        yield from ((f"  {printable(str(error))}", not error.passed) for error in result.outputs)
        if result.profile:
            yield from ((f"  {printable(text)}", False) for text in result.profile.incidents)
        if budgets := result.budgets:
            if result.comparison.paired and not result.comparison.identical:
                yield "  budgets, held against the capture that came before the pairs:", False
            lines = table(map(_budget_row, budgets)).splitlines()
            yield from zip(lines, (not budget.passed for budget in budgets), strict=True)
        # Tests that share a capture would repeat the same table.
        if result.slowest and result.slowest not in shown:
            shown.add(result.slowest)
            yield "  slowest layers:", False
            yield from ((f"  {line}", False) for line in result.slowest.splitlines())
    verdicts = Counter(r.verdict for r in results if r.verdict and r.verdict != RECORDED)
    if verdicts:
        yield ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())), False
    if slower := sum(result.comparison.accepted == REGRESSED for result in results):
        yield f"Regressions that this update accepts: {slower}", True
    yield from ((_ADVICE[verdict], False) for verdict in verdicts if verdict in _ADVICE)


def _budget_row(budget: BudgetResult) -> tuple[str, ...]:
    measured, limit = Quantity(budget.measured, budget.unit), Quantity(budget.limit, budget.unit)
    headroom = ""
    if budget.headroom is not None:
        headroom = f"{abs(budget.headroom):.0%} {'headroom' if budget.passed else 'over'}"
    figures = f"{measured} of {limit}"
    if budget.statistic in COUNTS:
        figures = f"{measured.value:g} of {limit.value:g}"
    mark = "ok" if budget.passed else "MISSED"
    return mark, budget.subject, budget.statistic, figures, headroom
