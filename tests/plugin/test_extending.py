import re

import numpy as np

from tests.support.tools import ROOT


def test_the_manuals_runtime_and_board_catch_a_regression(project):
    page = (ROOT / "docs/extending.md").read_text()
    conftest, driver = re.findall(r"```python\n(.*?)```", page, re.S)
    project.pytester.makepyfile(conftest=conftest, matrices_driver=driver)
    project.configure(quiet={"url": "nice://host"})
    project.write("""
        def test_it(edgeperf, edge_board):
            assert int(edge_board.run(["nice"]).stdout) >= 10
            profile = edgeperf.profile("model.npz", rounds=2)
            profile.select(layer="last").assert_budget(median="1 s", count=1)
            profile.assert_no_regression()
    """)
    for width, option in ((64, "--edgeperf-update"), (6400, "--edgeperf-report=report.json")):
        np.savez(project.path / "model.npz", first=np.ones((64, 64)), last=np.ones((64, width)))
        project.run("--edgeperf-board=quiet", option)
    (result,) = project.results()
    assert (result["verdict"], result["paired"]) == ("regressed", True)
    assert result["findings"][0]["layer"] == "last"
