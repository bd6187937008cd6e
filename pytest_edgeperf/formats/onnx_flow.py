"""An ONNX graph as a flow of values."""

from dataclasses import replace

from pytest_edgeperf.formats.dataflow import ANY, Flow, FlowStep, Loop, Rules
from pytest_edgeperf.formats.onnx_schema import (
    AttributeProto,
    GraphProto,
    NodeProto,
    ValueInfoProto,
)
from pytest_edgeperf.formats.protobuf import Message

RULES = Rules(
    deciding={
        "Loop": (0, 1),
        "If": (0,),
        **dict.fromkeys(["NonMaxSuppression", "NonZero", "Unique", "Range"], ANY),
        **dict.fromkeys(["BeamSearch", "GreedySearch", "Sampling", "WhisperBeamSearch"], ANY),
        **dict.fromkeys(["Compress", "Reshape", "Expand", "Tile", "TopK", "Pad", "OneHot"], (1,)),
        "ConstantOfShape": (0,),
        "Slice": (1, 2, 4),
        "Resize": (2, 3),
    },
    shape_only=frozenset({"Shape", "Size"}),
)


def with_inner_graphs(step: FlowStep, node: Message) -> FlowStep:
    """Give a step the body of its loop, or its branches."""
    if step.op not in ("Loop", "If"):
        return step
    flows: list[Flow] = []
    for attribute in node.messages(NodeProto.ATTRIBUTE):
        flows += map(_flow_of, attribute.messages(AttributeProto.GRAPH))
    if step.op == "If" or not flows:
        return replace(step, branches=flows)
    # A body's first input is the number of the pass, for which it has no output.
    return replace(step, loop=Loop(replace(flows[0], outputs=[None, *flows[0].outputs])))


def _flow_of(graph: Message) -> Flow:
    steps = []
    for node in graph.messages(GraphProto.NODE):
        step = FlowStep(
            op=node.text(NodeProto.OP_TYPE),
            name=node.text(NodeProto.NAME),
            reads=node.texts(NodeProto.INPUT),
            writes=node.texts(NodeProto.OUTPUT),
        )
        steps.append(with_inner_graphs(step, node))
    return Flow(_names(graph, GraphProto.INPUT), _names(graph, GraphProto.OUTPUT), steps)


def _names(graph: Message, field: int) -> list[str]:
    return [value.text(ValueInfoProto.NAME) for value in graph.messages(field)]
