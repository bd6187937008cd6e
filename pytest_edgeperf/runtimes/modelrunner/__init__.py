"""NXP's eIQ modelrunner, a server on the board that runs .tflite models."""

import json
import re
from dataclasses import replace
from typing import Any

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    ITERATIONS,
    OPERATOR_CALL,
    WARMUP,
    HostPlan,
    Op,
    Profile,
    RawInputs,
    Request,
    RunnerError,
    Runtime,
    Samples,
    TraceError,
    TraceFile,
    UsageError,
    categorise,
    hookimpl,
)
from pytest_edgeperf.formats.text import documents
from pytest_edgeperf.formats.tflite import is_partition, layer_of, read_model
from pytest_edgeperf.runtimes.modelrunner.client import Client


class ModelRunner:
    name = "modelrunner"
    suffixes = ()
    arguments = frozenset({"runner"})

    def plan(self, request: Request) -> HostPlan:
        request.refuse("modelrunner", "threads", "shapes", "files", "env")
        if not str(request.runner).startswith("http://"):
            raise UsageError('modelrunner needs its address, as in runner="http://board:10818"')
        client = Client(str(request.runner), request.timeout)
        specs = read_model(request.model, RunnerError).subgraphs[0].inputs
        inputs = RawInputs(request, specs, "modelrunner")
        tensors = {
            spec["tensor"]: array.tobytes()
            for spec, array in zip(specs, inputs.arrays, strict=True)
            if inputs.chosen
        }

        def one_round(iterations: int | None) -> Profile:
            # It holds one model, so the two sides of a comparison each bring theirs.
            client.upload(request.model)
            client.run(1 + (WARMUP if request.warmup is None else request.warmup), tensors)
            client.run(iterations or ITERATIONS, tensors)
            reply = client.ask("GET", "/v1/model")
            try:
                return replace(_read(reply), inputs=inputs.described)
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise TraceError(
                    f"modelrunner gave no layer times: {json.dumps(reply)[:200]}"
                ) from error

        return HostPlan(one_round)


def _read(reply: Any) -> Profile:
    """Its times are in nanoseconds."""
    if reply["layer_count"] != len(reply["layers"]) or not reply["timing"] > 0:
        raise ValueError("it lacks the times of some layers")
    ops = []
    for index, layer in enumerate(reply["layers"]):
        kind, samples = layer["type"], Samples.average(layer["avg_timing"] / 1000)
        op = Op(id=str(index), kind=OPERATOR_CALL, op=kind, category=categorise(kind))
        op = replace(op, layer=layer_of(layer["name"]), samples=samples)
        if is_partition(kind):
            why = "modelrunner reports no times inside it"
            op = replace(op, kind=DELEGATE_CALL, layer=None, delegate=kind, hidden_because=why)
        ops.append(op)
    total = Samples.average(reply["timing"] / 1000)
    return Profile(runtime="modelrunner", ops=tuple(ops), total=total, traced_total=total)


@hookimpl
def edgeperf_runtimes() -> list[Runtime]:
    return [ModelRunner()]


@hookimpl
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    if not re.search(r'"(layer_count|avg_timing)"\s*:', trace.text):
        return None
    trace.takes("modelrunner's reply")
    opening = r'\{\s*"(timing|inputs|layer_count|layers)"'
    replies = list(documents(trace.text, opening, trace.path.name))
    return _read(replies[-1])
