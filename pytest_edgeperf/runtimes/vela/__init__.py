"""Vela: a compiler's estimates for Ethos-U NPUs. It runs on the host, and needs no board."""

import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from pytest_edgeperf.extend import (
    DEFAULT,
    HostPlan,
    Profile,
    Request,
    RunnerError,
    Runtime,
    TraceFile,
    UsageError,
    find_tool,
    hookimpl,
    run_tool,
)
from pytest_edgeperf.formats.tflite import read_model
from pytest_edgeperf.runtimes.vela.reports import gather, read_reports

_ADVICE = 'Install ethos-u-vela, or set runtimes = { vela = "5.2.0" }.'


class Vela:
    name = "vela"
    suffixes = ()
    arguments = frozenset({"runner", "runner_args", "delegate"})

    def plan(self, request: Request) -> HostPlan:
        request.refuse("vela", "threads", "warmup", "iterations", "samples", "shapes")
        if request.rounds != 1:
            request.refuse("vela", "rounds")
        if not isinstance(request.delegate, str):
            raise UsageError('for vela, delegate= names the NPU, such as "ethos-u55-128"')
        read_model(request.model, RunnerError)
        return HostPlan(lambda _: _compile(request), exact=True)


def _command(request: Request) -> list[str]:
    if not request.managed:
        return [find_tool(str(request.runner or "vela"), _ADVICE)]
    if not re.fullmatch(r"\d[\w.]*", request.managed):
        raise UsageError('runtimes needs an exact version of vela, such as "5.2.0"')
    from uv import find_uv_bin

    package = f"ethos-u-vela=={request.managed}"
    return [
        find_uv_bin(),
        "tool",
        "run",
        "-q",
        "--python",
        sys.executable,
        "--from",
        package,
        "vela",
    ]


def _compile(request: Request) -> Profile:
    vela = _command(request)
    flags = ["--verbose-performance", "--show-cpu-operations", "--output-dir", "reports"]
    flags += [] if request.delegate == DEFAULT else [f"--accelerator-config={request.delegate}"]
    with tempfile.TemporaryDirectory(prefix="edgeperf-") as scratch:
        folder = Path(scratch)
        replace(request.model, name="model.tflite").save_in(folder)
        for file in request.files:
            file.save_in(folder)
        details = folder, request.timeout, request.env
        version = run_tool("vela", [*vela, "--version"], *details).strip()
        log = run_tool("vela", [*vela, "model.tflite", *flags, *request.runner_args], *details)
        reports = gather(folder / "reports", "")
    if reports is None:
        raise RunnerError(f"vela wrote no report for {request.model.name}")
    profile = read_reports(replace(reports, log=log), "Vela's report")
    return replace(profile, software={**profile.software, "version": version})


@hookimpl
def edgeperf_runtimes() -> list[Runtime]:
    return [Vela()]


@hookimpl
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    if not (reports := gather(trace.path, trace.text)):
        return None
    trace.takes("Vela's report")
    return read_reports(reports, trace.path.name)
