import json
from pathlib import Path

from pytest_edgeperf import hookimpl
from pytest_edgeperf.extend import BoardKind, ChildProcess, Op, Packages, Plan, Profile, Samples


def read(trace):
    ops = tuple(
        Op(
            id=name,
            kind="OPERATOR_CALL",
            op="dot",
            category="matmul",
            layer=name,
            samples=Samples.of(microseconds),
        )
        for name, microseconds in json.loads(trace).items()
    )
    return Profile(runtime="matrices", ops=ops, total=None, traced_total=None)


class Matrices:
    name = "matrices"
    suffixes = (".npz",)
    arguments = frozenset()  # the optional arguments of profile() that it honours
    tested_version = "2.3.0"  # suggested for `runtimes = {...}`
    sample = "numpy"  # for edgeperf doctor: a module to import, or a tiny model's Path

    def packages(self, version):
        return Packages([f"numpy=={version}"])

    def plan(self, request):
        return Plan(driver=Path(__file__).with_name("matrices_driver.py"), read=read)


class Nice:
    default_python = "python3"

    def start(self, script):
        return ChildProcess(["nice", "sh", "-c", script])

    def disconnect(self):
        """There is no link to drop."""

    close = disconnect


@hookimpl
def edgeperf_runtimes():
    return [Matrices()]


@hookimpl
def edgeperf_board_kinds():
    return [BoardKind("nice", lambda settings: Nice())]
