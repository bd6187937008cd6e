"""A profile, for other tools: spreadsheets, Perfetto and Model Explorer."""

from pytest_edgeperf.reports.exports.fields import Changes
from pytest_edgeperf.reports.exports.model_explorer import as_overlays
from pytest_edgeperf.reports.exports.perfetto import as_perfetto
from pytest_edgeperf.reports.exports.spreadsheet import as_csv

__all__ = ["Changes", "as_csv", "as_overlays", "as_perfetto"]
