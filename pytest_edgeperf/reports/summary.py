"""The section at the end of a pytest run, made from the results of the JSON report."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_edgeperf.compare.comparison import IMPROVED, INCONCLUSIVE, NEW, RECORDED, REGRESSED
from pytest_edgeperf.compare.message import explain, notes_of, other_metrics
from pytest_edgeperf.compare.ranking_table import ranking_rows
from pytest_edgeperf.profile.budget import AT_LEAST, COUNTS
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.table import printable, table
from pytest_edgeperf.reports.overview import Overview, against_limit, headroom_in_words
from pytest_edgeperf.reports.result import BudgetResult, Result

_ADVICE = {
    IMPROVED: "A baseline is stale: keep the gain with --edgeperf-update.",
    INCONCLUSIVE: "An inconclusive comparison passes unless you add --edgeperf-strict.",
    NEW: "Record the missing baselines with --edgeperf-update-new.",
}


def summary(results: Sequence[Result], verbose: bool = False) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is bad news. What needs attention comes first, and in full."""
    shown: set[str] = set()
    for overview in sorted(map(Overview.of, results), key=lambda own: (not own.bad, own.fine)):
        result = overview.result
        title = result.test + (f" ({result.name})" if result.name else "")
        # An update whose change is unknown may have accepted a regression.
        doubtful = result.verdict == RECORDED and result.comparison.notes
        if overview.fine and not (verbose or doubtful):
            yield printable(f"{title}: {_in_one_line(overview)}"), False
            continue
        yield printable(title), False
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
        if result.ranking:
            yield from ((line, False) for line in table(ranking_rows(result.ranking)).splitlines())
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


def _in_one_line(overview: Overview) -> str:
    result, count = overview.result, len(overview.result.budgets)
    compared = result.summary if result.comparison.total else None
    parts = [compared or ", ".join(filter(None, [overview.status, overview.total]))]
    parts += [f"{count} budget{'s' * (count > 1)} met"] * bool(count)
    parts += [f"{own.variant} is {'among the ' * own.tied}fastest" for own in result.ranking[:1]]
    notes = result.comparison.notes or (result.profile and result.profile.incidents)
    return "; ".join(parts) + " (-v shows its notes)" * bool(notes)


def _budget_row(budget: BudgetResult) -> tuple[str, ...]:
    measured, limit = Quantity(budget.measured, budget.unit), Quantity(budget.limit, budget.unit)
    headroom = ""
    if budget.headroom is not None:
        headroom = headroom_in_words(budget)
    figures = against_limit(budget) if budget.statistic == AT_LEAST else f"{measured} of {limit}"
    if budget.statistic in COUNTS:
        figures = f"{measured.value:g} of {limit.value:g}"
    mark = "ok" if budget.passed else "MISSED"
    return mark, budget.subject, budget.statistic, figures, headroom
