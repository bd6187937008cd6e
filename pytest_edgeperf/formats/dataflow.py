"""Finds where the values of a model's inputs, and not only their shapes, decide its work."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pytest_edgeperf.agent import InputSpec
from pytest_edgeperf.agent.roles import role_of

#: In place of the places of an op's inputs: any of them.
ANY = None


@dataclass(frozen=True)
class Flow:
    """A graph. Its tensors go by names or by numbers."""

    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    steps: Sequence["FlowStep"]


@dataclass(frozen=True)
class Loop:
    """The graphs of a loop. Their inputs are what the loop reads, one for one."""

    #: Its outputs are the inputs of the next pass, one for one.
    body: Flow
    #: Gives whether there is another pass. With None, that is the second of those inputs.
    condition: Flow | None = None


@dataclass(frozen=True)
class FlowStep:
    op: str
    name: str
    reads: Sequence[Hashable]
    writes: Sequence[Hashable]
    loop: Loop | None = None
    #: Other graphs that it runs, which see the tensors around it.
    branches: Sequence[Flow] = ()


@dataclass(frozen=True)
class Rules:
    """What one format's operators do with values."""

    #: By operator, the places of the inputs whose values decide its work or its output's size.
    deciding: Mapping[str, Sequence[int] | None]
    #: The operators that read only their input's shape.
    shape_only: frozenset[str]


class _Found(Exception):
    """Holds the step that was looked for."""


def deciding_op(flow: Flow, specs: Sequence[InputSpec], rules: Rules) -> str | None:
    """Name the first op whose work follows from the values of the inputs, if there is one.

    Lengths, masks and positions do not count, as generated ones follow their sequence.
    """
    described = [spec for spec in specs if role_of(spec, specs)]
    exempt = {name for name, spec in zip(flow.inputs, specs, strict=False) if spec in described}
    try:
        _follow(flow, set(flow.inputs) - exempt, rules)
    except _Found as found:
        (step,) = found.args
        return f"{step.name} ({step.op})"
    return None


def _follow(flow: Flow, given: Iterable[Hashable], rules: Rules) -> set[Hashable]:
    """Return all tensors whose values depend on those of `given`. Raises _Found."""
    dependent = set(given)
    for step in flow.steps:
        is_dependent = [tensor in dependent for tensor in step.reads]
        places = rules.deciding.get(step.op, ())
        for place, depends in enumerate(is_dependent):
            if depends and (places is ANY or place in places):
                raise _Found(step)
        passes_values_on = any(is_dependent) and step.op not in rules.shape_only
        if step.loop:
            passes_values_on |= _follow_loop(step, step.loop, dependent, rules)
        for branch in step.branches:
            passes_values_on |= not _follow(branch, dependent, rules).isdisjoint(branch.outputs)
        if passes_values_on:
            dependent.update(step.writes)
    return dependent


def _follow_loop(step: FlowStep, loop: Loop, outside: set[Hashable], rules: Rules) -> bool:
    """Go round until no more of what a loop carries depends on values. Tell whether any does."""
    carried = {place for place, tensor in enumerate(step.reads) if tensor in outside}
    while True:
        inside = _follow(loop.body, outside | _inputs_at(loop.body, carried), rules)
        results = {place for place, tensor in enumerate(loop.body.outputs) if tensor in inside}
        if results <= carried:
            break
        carried |= results
    if loop.condition:
        in_condition = _follow(loop.condition, _inputs_at(loop.condition, carried), rules)
        ends_by_value = not in_condition.isdisjoint(loop.condition.outputs)
    else:
        ends_by_value = 1 in carried
    if ends_by_value:
        raise _Found(step)
    return bool(carried)


def _inputs_at(flow: Flow, places: set[int]) -> set[Hashable]:
    return {tensor for place, tensor in enumerate(flow.inputs) if place in places}
