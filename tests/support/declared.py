"""A third party's runtime whose models state their layers' times, so that nothing has to run.

Each number among its options multiplies the time of the last layer.
"""

import json
import math
import re

import numpy as np

from pytest_edgeperf import RunnerError, hookimpl
from pytest_edgeperf.extend import HostPlan, Op, Profile, Samples

NOISE = np.random.default_rng(0)


def profile_of(layers, unit="us"):
    times = {name: us * NOISE.uniform(1, 1.002, 10) for name, us in layers.items()}
    ops = tuple(
        Op(id=n, kind="OPERATOR_CALL", op="op", category="other", layer=n, samples=Samples.of(us))
        for n, us in times.items()
    )
    total = Samples.of(sum(times.values()))
    return Profile(runtime="declared", unit=unit, ops=ops, total=total, traced_total=total)


class Declared:
    name, suffixes = "declared", (".times",)
    arguments = frozenset({"delegate_options", "runner_args"})

    def plan(self, request):
        with request.model.open() as file:
            model = json.load(file)
        words = [*request.delegate_options.values(), *request.runner_args]
        factors = [int(n) for word in words for n in re.findall(r"(?:^|=)(\d+)$", word)]
        *_, last = layers = model["layers"]
        layers[last] *= math.prod(factors)

        def one_round(iterations):
            if model.get("fails"):
                raise RunnerError(f"refused {words} {dict(request.env)}")
            with open(model.get("log", "/dev/null"), "a") as log:
                print("round", file=log)
            return profile_of(layers, model.get("unit", "us"))

        return HostPlan(one_round)


@hookimpl
def edgeperf_runtimes():
    return [Declared()]


def write_model(path, b=100, **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"layers": {"a": 100, "b": b}} | more, default=str))
