import subprocess
import sys

import pytest

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.reports.formats import check_report_name, render


@pytest.mark.parametrize(
    ("name", "start"),
    [("r.html", "<!doctype html>"), ("r.md", "### edgeperf"), ("r.md.json", '{"format": 1')],
)
def test_the_end_of_a_name_chooses_the_format(name, start):
    check_report_name(name)
    assert render(name, []).lstrip().startswith(start)


def test_a_name_of_no_format_is_refused_with_the_list_of_them():
    with pytest.raises(UsageError) as refusal:
        check_report_name("r.txt")
    assert str(refusal.value) == (
        "cannot write the report r.txt: its name must end in .html, .md or .json"
    )


def test_knowing_the_formats_imports_no_renderer():
    script = "import sys, pytest_edgeperf.reports.formats; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    of_reports = {name for name in modules if name.startswith("pytest_edgeperf.reports.")}
    assert of_reports == {"pytest_edgeperf.reports.formats"}
    assert modules.isdisjoint({"jinja2", "msgspec", "numpy"})
