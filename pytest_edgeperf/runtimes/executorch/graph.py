"""What an ETRecord says of one method: its nodes, and the instructions that they became."""

import functools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from pytest_edgeperf.formats.xnnpack import Step
from pytest_edgeperf.formats.xnnpack_labels import plain_name

XNNPACK_BACKEND = "XnnpackBackend"


@dataclass(frozen=True)
class Partition:
    """A part of the graph that was given to a delegate."""

    backend: str
    #: By label, the debug handles of each inner event, from back ends that record them.
    event_handles: dict[str, list[int]]


@dataclass(frozen=True)
class Graph:
    """One method's graph. Instructions lead to debug handles, and handles to steps."""

    #: By the index of an instruction.
    handles: dict[int, list[int]]
    #: By debug handle. The parts of a decomposed op share one.
    steps: dict[int, list[Step]]
    #: By the index of an instruction.
    partitions: dict[int, Partition]
    input_names: list[str]
    has_branches: bool

    @functools.cached_property
    def shared_handles(self) -> set[int]:
        """Return the handles that belong to more than one instruction."""
        instruction_counts: Counter[int] = Counter()
        for handles in self.handles.values():
            instruction_counts.update(set(handles))
        return {handle for handle, count in instruction_counts.items() if count > 1}

    @functools.cached_property
    def branch_steps(self) -> list[Step]:
        """Return the steps that are inside a branch."""
        return [step for step in self.steps_of_handles(self.steps) if in_branch(step)]

    def steps_of_handles(self, handles: Iterable[int]) -> list[Step]:
        """Return the steps that have these handles, each once."""
        steps: list[Step] = []
        for handle in dict.fromkeys(handles):
            steps.extend(self.steps.get(handle, []))
        return steps

    def steps_of_instruction(self, index: int) -> list[Step]:
        """Return the steps that an instruction may have been made from."""
        return self.steps_of_handles(self.handles.get(index, []))


def in_branch(step: Step) -> bool:
    """Return whether a step is inside a branch. Its id is then a path: cond/true_graph_0/sin."""
    return "/" in step.node.id


def has_operator(step: Step, operator: str) -> bool:
    """Return whether a step runs this operator, in any namespace or variant."""
    return plain_name(operator) == plain_name(step.node.op)


def has_weights(anchor: str | None) -> bool:
    """Return whether a step with this anchor is a convolution or a dense layer."""
    return anchor not in (None, "bmm")


def weight_count(step: Step) -> int | None:
    """Return how many weights a convolution or a dense layer has, or None if a size is dynamic."""
    shape = step.node.weights or ()
    if None in shape:
        return None
    return math.prod(size for size in shape if size)
