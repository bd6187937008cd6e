"""What a third party's runtime, board or trace reader is built from. See docs/extending.md."""

from pytest_edgeperf.boards.child import ChildProcess
from pytest_edgeperf.boards.transport import LinkLost, Process, Transport
from pytest_edgeperf.profile.op import Node, Op, Source
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.runtimes.base import HostPlan, Packages, Plan
from pytest_edgeperf.runtimes.request import Request
from pytest_edgeperf.runtimes.trace import TraceFile
from pytest_edgeperf.settings import BoardSettings

__all__ = [
    "BoardSettings",
    "ChildProcess",
    "HostPlan",
    "LinkLost",
    "Node",
    "Op",
    "Packages",
    "Plan",
    "Process",
    "Profile",
    "Request",
    "Samples",
    "Source",
    "TraceFile",
    "Transport",
]
