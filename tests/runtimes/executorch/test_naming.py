from pytest_edgeperf.formats.xnnpack import Step
from pytest_edgeperf.profile.op import Node
from pytest_edgeperf.runtimes.executorch.calls import Call
from pytest_edgeperf.runtimes.executorch.graph import Graph
from pytest_edgeperf.runtimes.executorch.naming import Namer
from pytest_edgeperf.runtimes.executorch.program import Address


def test_a_kernel_that_a_loop_runs_twice_keeps_its_node():
    node = Node("map/body/sin", "aten::sin", "elementwise", layer="body", shapes=((4,), (4,)))
    graph = Graph(
        handles={},
        steps={1: [Step(node, None, ())]},
        partitions={},
        input_names=[],
        has_branches=True,
    )
    calls = [Call("kernel", Address(0, 3), column, "sin", ()) for column in (1, 5)]

    ops = [op for op, _ in Namer("forward", None, graph).ops(calls)]

    assert [(op.op, op.nodes, op.shapes) for op in ops] == 2 * [("aten::sin", (node,), node.shapes)]
