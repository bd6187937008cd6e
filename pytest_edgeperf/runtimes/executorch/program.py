"""What is known of a program: its methods, with their inputs and instructions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

from pytest_edgeperf.extend import InputSpec, Shapes, Tensor
from pytest_edgeperf.runtimes.executorch.xnn_graph import Weights, XnnNode

if TYPE_CHECKING:
    from pytest_edgeperf.runtimes.executorch.driver import MethodInput


class Address(NamedTuple):
    """Where an instruction is in its method: the chain, and its index in that chain."""

    chain: int
    instruction: int


@dataclass(frozen=True)
class Instruction:
    """One step of a method."""

    #: "kernel", "delegate", "move", "jump", "free" or "other".
    kind: str
    #: A kernel's operator, such as aten::add, or a delegate's back end.
    name: str = ""
    shapes: Shapes = ()
    #: What an XNNPACK partition runs, in order. None for any other instruction.
    xnn_nodes: tuple[XnnNode, ...] | None = None

    @property
    def short_name(self) -> str:
        """Return the name without its namespace, as a trace gives it."""
        return self.name.rpartition("::")[2]

    @property
    def xnn_weights(self) -> list[Weights] | None:
        """Return the weights of an XNNPACK partition's layers in order, or None if it is none."""
        if self.xnn_nodes is None:
            return None
        return [node.weights for node in self.xnn_nodes if node.weights is not None]


@dataclass(frozen=True)
class Method:
    """One entry point of a program, such as forward."""

    name: str
    #: Their names are empty, as only an ETRecord has those.
    inputs: tuple[MethodInput, ...]
    instructions: dict[Address, Instruction]
    #: Whether some of its tensors are kept in a .ptd file.
    needs_data_file: bool
    output_count: int
    #: The number that it returns, if it does nothing else.
    constant: float | None


def largest_shape(spec: InputSpec) -> list[int]:
    """Return the shape of a method's input, or its upper bound if it is dynamic."""
    if "bound" in spec:
        return spec["bound"]
    # A program gives every dynamic input a bound.
    return cast("list[int]", spec["shape"])


def end_tensors(
    methods: Mapping[str, Method], end: Literal["input", "output"], names: Sequence[str]
) -> list[Tensor]:
    """Return the inputs or the outputs that have these names, with their quantisation.

    A program gives that through constant methods, such as input0_scale and input0_zp.
    """
    constants = {name: method.constant for name, method in methods.items()}
    tensors = []
    for index, name in enumerate(names):
        scale = constants.get(f"{end}{index}_scale")
        zero_point = constants.get(f"{end}{index}_zp") or 0
        tensors.append(Tensor(name, scale, int(zero_point)))
    return tensors
