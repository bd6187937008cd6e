"""What two models return for the same inputs."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.compare.outputs import Outputs
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.executors.agent import AgentExecutor
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.profile.tensor import Tensor
from pytest_edgeperf.request.inputs import pack_inputs

NO_OUTPUTS = "neither a trace file nor a runner gives the model's outputs"
Arrays = Sequence[NDArray[Any]]


def with_outputs(executor: Executor | None) -> AgentExecutor:
    if not isinstance(executor, AgentExecutor):
        raise CheckFailed(NO_OUTPUTS)
    return executor


def on_same_inputs(
    before: AgentExecutor, after: AgentExecutor, inputs_before: Sequence[str]
) -> tuple[Outputs, Outputs]:
    """Both run on those of `after`. `inputs_before` describes those that `before` had."""
    if {before.request.workload, after.request.workload} != {"inference"}:
        if before.request.generation != after.request.generation:
            raise CheckFailed("the two sides are given other prompts or lengths")
        theirs, ours = (
            titled(s, [outputs for _, outputs in s.evaluate()]) for s in (before, after)
        )
        return theirs, ours
    inputs, got = zip(*after.evaluate(with_inputs=True), strict=True)
    dtypes = re.findall(r"(\w+)\[", inputs_before[0])
    sets = [_converted(arrays, after, before, dtypes) for arrays in inputs]
    same = before.with_samples(pack_inputs(None, sets, Path()))
    return titled(before, [outputs for _, outputs in same.evaluate()]), titled(after, got)


def titled(executor: AgentExecutor, sets: Sequence[Arrays]) -> Outputs:
    outputs = {}
    for sample, arrays in enumerate(sets):
        tensors = executor.plan.output_tensors
        plain = executor.request.workload == "inference"
        tensors = tensors if plain and len(tensors) == len(arrays) else ()
        for index, (array, tensor) in enumerate(zip(arrays, _padded(tensors), strict=False)):
            title = f"output {tensor.name or index!r}" + f" for sample {sample}" * (len(sets) > 1)
            if array.dtype.kind in "biufc":
                title += f" ({index})" * (title in outputs)
                outputs[title] = tensor.dequantised(array)
    return outputs


def _converted(
    arrays: Arrays, source: AgentExecutor, target: AgentExecutor, dtypes: Sequence[str]
) -> list[NDArray[Any]]:
    """In the order, the types and the quantisation that the other model takes."""
    if len(arrays) != len(dtypes):
        raise CheckFailed(f"the model has {len(arrays)} inputs, and the other has {len(dtypes)}")
    ours, theirs = (
        list(itertools.islice(_padded(side.plan.input_tensors), len(arrays)))
        for side in (source, target)
    )
    names = [tensor.name for tensor in ours]
    by_name = len(set(names)) == len(names) and set(names) == {tensor.name for tensor in theirs}
    converted = []
    for position, (wanted, dtype) in enumerate(zip(theirs, dtypes, strict=True)):
        index = names.index(wanted.name) if by_name else position
        array, own = arrays[index], ours[index]
        if (own.scale, own.zero_point, str(array.dtype)) != (
            wanted.scale,
            wanted.zero_point,
            dtype,
        ):
            array = own.dequantised(array)
            if (array.dtype.kind == "f") != (np.dtype(dtype).kind == "f" or bool(wanted.scale)):
                raise CheckFailed(
                    f"input {own.name or index!r} is {arrays[index].dtype} in this model and "
                    f"{dtype} in the other, and no scale is known by which to convert it"
                )
            array = wanted.quantised(array, dtype)
        converted.append(array)
    return converted


def _padded(tensors: Iterable[Tensor]) -> Iterator[Tensor]:
    return itertools.chain(tensors, itertools.repeat(Tensor()))
