"""Apache TVM: libraries from export_library."""

from pathlib import Path

from pytest_edgeperf.extend import (
    DEFAULT,
    Packages,
    Plan,
    Profile,
    Request,
    RunnerError,
    Runtime,
    TraceFile,
    UsageError,
    hookimpl,
)
from pytest_edgeperf.formats.machine import machine_of
from pytest_edgeperf.runtimes.tvm.kernels import as_in_kernel_names
from pytest_edgeperf.runtimes.tvm.reader import read_driver_trace
from pytest_edgeperf.runtimes.tvm.reports import read_report


class Tvm:
    """The runtime for libraries that TVM compiled, with Relax or with Relay."""

    name = "tvm"
    tested_version = "0.27.0.post1"
    sample = "tvm"
    suffixes = (".so",)
    arguments = frozenset({"method", "custom_ops", "delegate", "native"})

    def packages(self, version: str) -> Packages:
        """Return what to install for this version."""
        requirements = [f"apache-tvm=={version}"]
        # 0.25 sets no upper bound on its FFI package, and fails to import with a later one.
        if version.startswith("0.25."):
            requirements.append("apache-tvm-ffi==0.1.12")
        return Packages(requirements)

    def plan(self, request: Request) -> Plan:
        """Check the request, and return how to run it with the agent."""
        if not isinstance(request.delegate, str):
            raise UsageError("TVM's back ends are compiled in: delegate= can only name one of them")
        back_end = None if request.delegate == DEFAULT else request.delegate

        def read(data: bytes) -> Profile:
            profile = read_driver_trace(data, back_end)
            if back_end is not None and not _calls_into(profile, back_end):
                raise RunnerError(f"{request.model.name} made no call into the back end {back_end}")
            return profile

        return Plan(
            driver=Path(__file__).with_name("driver.py"),
            read=read,
            # Left to bind its threads, TVM overrides the board's `cpus`.
            env={"TVM_BIND_THREADS": "0"},
            machine=machine_of(request.model),
        )


def _calls_into(profile: Profile, back_end: str) -> bool:
    delegate = as_in_kernel_names(back_end)
    return any(op.delegate == delegate for op in profile.ops)


@hookimpl
def edgeperf_runtimes() -> list[Runtime]:
    return [Tvm()]


@hookimpl
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    return read_report(trace)
