"""Which executor runs a request on a board."""

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.contract.plans import HostPlan, Plan, ToolPlan
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.contract.runtime import PythonRuntime, ToolRuntime
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.executors.agent import AgentExecutor
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.deployment import PlannedModel
from pytest_edgeperf.executors.firmware import FirmwareExecutor
from pytest_edgeperf.executors.host import HostExecutor
from pytest_edgeperf.executors.tool import ToolExecutor
from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.request.request import Request


def executor_for(board: Board, request: Request, registry: Registry) -> Executor:
    """Have the runtime plan a request, and make the executor for that plan. No board is touched."""
    runtime = registry.runtimes[request.runtime]
    metrics = list(registry.metrics.values())
    if board.firmware:
        return FirmwareExecutor(board, request, runtime)
    if parts := request.workload.parts:
        models = [_planned_part(name, part, registry) for name, part in parts.items()]
        return AgentExecutor(board, request, models, metrics)

    plan = runtime.plan(request)
    if isinstance(plan, Plan | ToolPlan):
        _check_inputs_may_be_generated(request, plan.depends_on_values)
    if isinstance(plan, Plan) and isinstance(runtime, PythonRuntime):
        return AgentExecutor(board, request, [PlannedModel(None, runtime, request, plan)], metrics)
    if not isinstance(plan, Plan):
        request.refuse("a runner or a compiler", "duration")
    if isinstance(plan, ToolPlan) and isinstance(runtime, ToolRuntime):
        return ToolExecutor(board, request, plan)
    if isinstance(plan, HostPlan):
        return HostExecutor(board, request, plan)
    raise UsageError(
        f"the runtime {runtime.name} is faulty: its plan must be a Plan (which takes packages, "
        "sample and tested_version too), a ToolPlan (which takes program) or a HostPlan"
    )


def _check_inputs_may_be_generated(request: Request, deciding_op: str | None) -> None:
    has_made_up_inputs = request.workload.is_one_call and not request.samples
    if deciding_op and has_made_up_inputs and not request.accepts_generated:
        raise UsageError(
            f"the values of its inputs decide how much work {request.model.name} does, in "
            f"{printable(deciding_op)}, so made-up ones would measure something else. Pass real "
            'ones with inputs=, or inputs="generated" if made-up ones will do.'
        )


def _planned_part(name: str, request: Request, registry: Registry) -> PlannedModel:
    runtime = registry.runtimes[request.runtime]
    if isinstance(runtime, PythonRuntime):
        plan = runtime.plan(request)
        if isinstance(plan, Plan):
            return PlannedModel(name, runtime, request, plan)
    raise UsageError(f"a scenario cannot use {runtime.name}, which does not run in Python")
