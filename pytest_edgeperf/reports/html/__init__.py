"""The HTML report: one file that needs no network."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from pytest_edgeperf.baselines.levels import name_of
from pytest_edgeperf.compare.causes import causes_in_words
from pytest_edgeperf.compare.message import happened, metric_in_words
from pytest_edgeperf.compare.ranking_table import ranking_rows
from pytest_edgeperf.profile.metric import metric_title
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.reports.history import change_in_words
from pytest_edgeperf.reports.html import breakdowns, charts
from pytest_edgeperf.reports.overview import (
    Line,
    Overview,
    against_limit,
    counts,
    headroom_in_words,
    worst_first,
)
from pytest_edgeperf.reports.result import Result


def page(results: Sequence[Result]) -> str:
    overviews = worst_first(results)
    matrix: dict[str, dict[str, list[tuple[str, Overview]]]] = {}
    anchors = list(_anchors(overviews))
    for anchor, overview in zip(anchors, overviews, strict=True):
        cells = matrix.setdefault(overview.title, {})
        cells.setdefault(overview.result.board or "no board", []).append((anchor, overview))
    scripts = [_asset(name) for name in ("vendor/chart.umd.min.js", "charts.js", "page.js")]
    digests = (base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts)
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # A lone surrogate in a name could not be written as UTF-8.
        finalize=lambda value: _encodable(value) if type(value) is str else value,
    )
    environment.globals |= {
        "Quantity": Quantity,
        "Line": Line,
        "against_limit": against_limit,
        "headroom_in_words": headroom_in_words,
        "happened": happened,
        "name_of": name_of,
        "link_to": lambda own: quote(own.layer or own.op, safe="", errors="replace"),
        "ranking_rows": ranking_rows,
        "breakable": _breakable,
        "causes_in_words": causes_in_words,
        "metric_in_words": metric_in_words,
        "metric_title": metric_title,
        "change_in_words": change_in_words,
        "breakdowns": breakdowns,
        "charts": charts,
    }
    return environment.get_template("page.html").render(
        overviews=overviews,
        anchors=anchors,
        about=_about(results),
        counts=counts(overviews),
        matrix=matrix,
        boards=list(dict.fromkeys(overview.result.board or "no board" for overview in overviews)),
        style=_asset("page.css"),
        scripts=scripts,
        allowed_scripts=" ".join(f"'sha256-{digest}'" for digest in digests),
    )


def _anchors(overviews: Sequence[Overview]) -> Iterator[str]:
    """From what names a result, so that a link to it holds in the next run too."""
    seen: Counter[str] = Counter()
    for result in (overview.result for overview in overviews):
        digest = hashlib.sha256(ascii((result.test, result.name, result.board)).encode())
        seen[anchor := f"r{digest.hexdigest()[:10]}"] += 1
        yield anchor + f"-{seen[anchor]}" * (seen[anchor] > 1)


def _about(results: Sequence[Result]) -> list[str]:
    """The commits, dates and runtimes, each once."""
    runs = (own.trend.runs[-1].name for own in results if own.trend and own.trend.runs)
    profiles = (own.profile for own in results if own.profile)
    # A scenario's versions are in no order that tells whose each one is.
    runtimes = (
        f"{own.runtime} {own.version}"
        if own.version and " and " not in own.runtime
        else own.runtime
        for own in profiles
    )
    return [*list(dict.fromkeys(runs))[:3], *list(dict.fromkeys(runtimes))[:6]]


def _breakable(name: str) -> Markup:
    """A long name breaks between its parts, and not inside a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/_.:\[])(?=[^\W_])", _encodable(name)))


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _encodable(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
