"""A third party's runtime whose models spin for set times, so that verdicts on them do not vary."""

import json
from pathlib import Path

from pytest_edgeperf.extend import Op, Packages, Plan, Profile, Samples, hookimpl


def read(trace):
    ops = tuple(
        Op(id=n, kind="OPERATOR_CALL", op="spin", category="other", layer=n, samples=Samples.of(us))
        for n, us in json.loads(trace).items()
    )
    return Profile(runtime="spinning", ops=ops, total=None, traced_total=None)


class Spinning:
    name, suffixes, arguments, tested_version, sample = "spinning", (".spin",), (), "2", "numpy"

    def packages(self, version):
        return Packages([f"numpy=={version}"])

    def plan(self, request):
        return Plan(Path(__file__).with_name("spinning_driver.py"), read)


@hookimpl
def edgeperf_runtimes():
    return [Spinning()]


def model(folder, name, a=400, b=400, **more):
    path = folder / f"{name}.spin"
    path.write_text(json.dumps({"name": name, "layers": {"a": a, "b": b}, **more}, default=str))
    return path
