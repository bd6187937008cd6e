"""Results as a run would report them, from profiles with chosen figures."""

import json
from dataclasses import replace

from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.experiment.experiment import Experiment
from pytest_edgeperf.experiment.ledger import Ledger
from pytest_edgeperf.reports.document import BLANK
from tests.support.made import cpu, held, inner, made, node, partition

HOSTILE = [
    "<script>alert(1)</script>",
    "</script><img src=x onerror=alert(1)>",
    "=1+1",
    "a|b",
    "`x` *y* [z](http://example.invalid) @team &lt;",
    '"a", b',
]


def net(slow=1.0, culprit="block.conv", more=0):
    """Two layers on a delegate, of which `culprit` is the second, and one on the CPU."""
    nodes = [node("stem", size=4, line=1), node(culprit, line=2)]
    rows = [partition(nodes, 300 + 200 * slow), inner(nodes[0], 300), inner(nodes[1], 200 * slow)]
    rows.append(cpu(node("head", "softmax", line=3), 100))
    rows += [cpu(node(f"extra.{n}", "add", size=n, line=4), 0.1) for n in range(more)]
    return replace(made(rows, rounds=3), exact=True)


def result(test="t.py::test_net", board="pi4", slow=1.0, budget="10 ms", **shape):
    ledger = Ledger(net(slow, **shape), board, model="net.pte")
    profile, failure = Experiment(ledger), None
    try:
        with profile.checks():
            profile.total.assert_budget(median=budget)
            profile.assert_no_regression(held(net(**shape)))
    except CheckFailed as miss:
        failure = str(miss)
    head = {"test": f"{test}[{board}]", "case": test, "board": board, "failure": failure}
    head["outcome"] = "failed" if failure else "passed"
    head["sources"] = {"net.py": {"path": "src/net.py", "lines": {"2": "y = x if a<b else z"}}}
    return json.loads(json.dumps(BLANK | head | ledger.to_json()))
