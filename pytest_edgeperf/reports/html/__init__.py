"""The HTML report: one file that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2

from pytest_edgeperf.compare.causes import causes_in_words
from pytest_edgeperf.compare.message import happened, metric_in_words, metric_title
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.reports.history import change_in_words
from pytest_edgeperf.reports.html import breakdowns, charts
from pytest_edgeperf.reports.overview import (
    Line,
    Overview,
    against_limit,
    counts,
    worst_first,
)
from pytest_edgeperf.reports.result import Result


def page(results: Sequence[Result]) -> str:
    overviews = worst_first(results)
    matrix: dict[str, dict[str, list[tuple[int, Overview]]]] = {}
    for index, overview in enumerate(overviews):
        cells = matrix.setdefault(overview.title, {})
        cells.setdefault(overview.result.board or "no board", []).append((index, overview))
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
        "happened": happened,
        "causes_in_words": causes_in_words,
        "metric_in_words": metric_in_words,
        "metric_title": metric_title,
        "change_in_words": change_in_words,
        "breakdowns": breakdowns,
        "charts": charts,
    }
    return environment.get_template("page.html").render(
        overviews=overviews,
        counts=counts(overviews),
        matrix=matrix,
        boards=list(dict.fromkeys(overview.result.board or "no board" for overview in overviews)),
        style=_asset("page.css"),
        scripts=scripts,
        allowed_scripts=" ".join(f"'sha256-{digest}'" for digest in digests),
    )


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _encodable(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
