"""One request on one board, ready to run round after round."""

import functools
import io
import json
import secrets
import shlex
import signal
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_edgeperf.agent.protocol import read_reply
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board, exported
from pytest_edgeperf.boards.shell import Result, Timeout
from pytest_edgeperf.capture.dissection import dissect
from pytest_edgeperf.capture.managed import install, no_python
from pytest_edgeperf.errors import RunnerError, TraceError
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.profile import Profile, join_rounds
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.runtimes.base import AGENT, Runtime
from pytest_edgeperf.runtimes.request import Library, Request

_PACKAGE = "edgeperf_agent"
# numpy's BLAS would start a spinning thread for each core, beside the model's own.
_QUIET = {"OPENBLAS_NUM_THREADS": "1"}


class MissingRuntime(RunnerError):
    """The board's Python cannot import the runtime."""


class Job:
    def __init__(self, board: Board, runtime: Runtime, request: Request) -> None:
        self.board = board
        self.request = request
        self.runtime = runtime
        self.plan = runtime.plan(request)
        self._exports = exported({**_QUIET, **self.plan.env, **request.env})

    def capture(self) -> Profile:
        request, board = self.request, self.board
        with board.progress.doing(f"profiling {request.model.name} on {board.name}"), board.hold():
            rounds = [self.round(first=True)]
            for index in range(1, request.rounds):
                with board.progress.doing(f"round {index + 1} of {request.rounds}"):
                    rounds.append(self.round())
            profile = join_rounds(rounds)
            if request.dissect:
                with board.progress.doing("dissecting"):
                    profile = dissect(profile, self.plan.order, request, self.ask)
            if request.native:
                stacks = self.ask("native", {})[0]["stacks"]
                profile = replace(profile, native=NativeProfile(stacks))
        return profile

    def round(self, first: bool = False, iterations: int | None = None) -> Profile:
        """One fresh process. The first also brings the outputs and identifies the software."""
        facts, (trace, *outputs) = self.ask(
            "measure", {"first": first, "iterations": iterations or self.request.iterations}
        )
        traced = self.plan.read(trace)
        count = len(facts["total"])
        if any(op.samples and len(op.samples.values) != count for op in traced.ops):
            raise TraceError(
                f"{self.runtime.name} ran {count} inferences but did not trace them all"
            )
        return replace(
            traced,
            total=Samples.of(facts["total"]),
            traced_total=traced.traced_total or Samples.of(facts["traced_total"]),
            load_time=Samples.of([facts["load_time"]]),
            first_inference=Samples.of([facts["first_inference"]]),
            peak_memory=Samples.of([facts["peak_memory"]]),
            outputs=tuple(np.load(io.BytesIO(blob), allow_pickle=False) for blob in outputs),
            inputs=tuple(facts["inputs"]),
            cycle=len(facts["inputs"]),
            software=facts["software"],
        )

    def ask(self, task: str, details: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
        """Run the agent's module `task` once, with `details` added to what the request says."""
        script, job = self._deployment
        scratch = f"{self.board.workdir}/tmp/{secrets.token_hex(8)}"
        script += shlex.quote(json.dumps(job | details | {"task": task, "scratch": scratch}))
        try:
            result = self.board.shell.run(script, "running", self.request.timeout)
        except Timeout as error:
            raise RunnerError(
                f"a round of {self._title} took over {self.request.timeout:g} s and was killed: "
                "raise timeout= or lower iterations="
            ) from error
        try:
            facts, blobs = read_reply(result.stdout_bytes)
        except ValueError:
            raise self._died(result) from None
        if "missing" in facts:
            raise self._missing(facts)
        if "refusal" in facts:
            raise RunnerError(self._scrubbed(f"cannot profile {self._title}: {facts['refusal']}"))
        if "error" in facts:
            text = f"{self.runtime.name} failed on {self._title}: {facts['error'][:1500]}"
            raise RunnerError(self._scrubbed(text) + self._last_words(result))
        return facts, blobs

    @property
    def _title(self) -> str:
        return f"{self.request.model.name} on {self.board.name}"

    @functools.cached_property
    def _deployment(self) -> tuple[str, dict[str, Any]]:
        """The command that starts the agent, up to its job, and the job."""
        board, request = self.board, self.request
        if self.plan.machine and not board.info.runs(self.plan.machine):
            raise RunnerError(
                f"{request.model.name} was compiled for {self.plan.machine}, but {board.name} is "
                f"{board.info.machine}: compile it for that target"
            )
        sources = sorted({*AGENT.glob("*.py"), self.plan.driver})
        agent = board.cache.deploy(Artifact.from_path(p, f"{_PACKAGE}/{p.name}") for p in sources)
        folder = board.cache.deploy([*request.deployed(), *self.plan.files])
        python = [board.python, "-m", _PACKAGE]
        path = f'{shlex.quote(agent)}"${{PYTHONPATH:+:$PYTHONPATH}}"'
        if request.managed:
            # -S keeps the board's own packages out.
            python.insert(1, "-S")
            path = shlex.quote(f"{agent}:{install(board, self.runtime, request.managed)}")

        def place(item: Library | None) -> str | None:
            return f"{folder}/{item.name}" if isinstance(item, Artifact) else item

        job = {
            "first": False,
            "driver": self.plan.driver.stem,
            "options": dict(self.plan.options),
            "workdir": board.workdir,
            "cpus": list(board.settings.cpus),
            "model": place(request.model),
            "files": list(map(place, request.files)),
            "samples": list(map(place, request.samples)),
            "custom_ops": list(map(place, request.custom_ops)),
            "delegate": place(request.delegate),
            "delegate_options": dict(request.delegate_options),
            "shapes": dict(request.shapes),
            "method": request.method,
            "threads": request.threads,
            "warmup": request.warmup,
        }
        # Without its bytecode cache a managed numpy would be compiled again in every round.
        setup = (
            f"ulimit -c 0; unset PYTHONDONTWRITEBYTECODE; {self._exports}cd {shlex.quote(folder)}"
        )
        return f"{setup} && PYTHONPATH={path} exec {shlex.join(python)} ", job

    def _died(self, result: Result) -> RunnerError:
        if result.returncode in (126, 127) and self.board.python in result.stderr:
            return no_python(self.board)
        how = f"exited with status {result.returncode} and no result"
        if result.returncode == 128 + 9:
            how = "was killed (SIGKILL), which usually means that the board ran out of memory"
        elif result.returncode - 128 in list(signal.Signals):
            how = f"crashed ({signal.Signals(result.returncode - 128).name})"
        return RunnerError(
            f"{self.runtime.name} {how} running {self._title}{self._last_words(result)}"
        )

    def _missing(self, facts: dict[str, Any]) -> MissingRuntime:
        name, why = self.runtime.name, facts["missing"].strip()[:400]
        setting = f'runtimes = {{ {name} = "{self.runtime.tested_version}" }}'
        if self.request.managed:
            return MissingRuntime(
                f"{name} {self.request.managed} was installed on {self.board.name} but does not "
                f"import there by itself: {why}\nThe version known to do so: {setting}"
            )
        return MissingRuntime(
            f"{facts['python']} on {self.board.name} cannot import {name}: {why}\n"
            f"To have the plugin install it, add this to pyproject.toml:\n\n"
            f"  [tool.edgeperf.boards.{json.dumps(self.board.name)}]\n  {setting}\n\n"
            "Or install it yourself, and set python if it is in another environment."
        )

    def _last_words(self, result: Result) -> str:
        lines = self._scrubbed(result.stderr).strip().splitlines()[-6:]
        return "".join(f"\n  | {line[:300]}" for line in lines)

    def _scrubbed(self, text: str) -> str:
        for name, value in self.request.env.items():
            # Short values, such as 1 or true, are no secrets and would match all over.
            text = text.replace(value, f"${name}") if len(value) > 5 else text
        return text
