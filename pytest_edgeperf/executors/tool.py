"""A native tool, deployed for one request and run in the board's shell."""

import contextlib
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import PurePosixPath
from typing import Any

from pytest_edgeperf.agent.dissect import next_cuts
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.posix.access import Measured, exported
from pytest_edgeperf.boards.posix.cache import temporary_name
from pytest_edgeperf.contract.plans import ToolOutput, ToolPlan, ToolRound
from pytest_edgeperf.errors import RunnerError, TraceError, UsageError
from pytest_edgeperf.executors.base import ProcessExecutor
from pytest_edgeperf.executors.dissection import dissect
from pytest_edgeperf.executors.generation import checked_prompt
from pytest_edgeperf.formats.limits import MAX_LOG_BYTES
from pytest_edgeperf.formats.machine import machine_of
from pytest_edgeperf.formats.text import cleaned
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.request.request import DEFAULT, Request, local_name

# Digests of what the board itself brings: a tool or a delegate that is installed there, and the
# ML libraries that they link. What the plugin deployed is in the reference already.
_IDENTIFY = """
digest() { sha256sum <"$1" || md5sum <"$1" || cksum <"$1"; } 2>/dev/null
for name in "$@"; do
  for file in "$(command -v "$name")" "$name" /usr/lib/"$name" /usr/lib/*/"$name" \
      /usr/lib64/"$name" /vendor/lib64/"$name"; do [ -f "$file" ] && break; done
  { set -f; echo "$file"; ldd "$file" 2>/dev/null | while read a b path rest; do
    for glob in $globs; do case $a in $glob) echo "$path";; esac; done
  done; } | while read -r path; do
    case $path in ./*|"$PWD"/*) ;; *) [ -f "$path" ] && echo "$(digest "$path") $path";; esac
  done
done; :
"""
# What any runtime's delegate may be built on.
_ACCELERATORS = ("*arm_compute*", "*tim-vx*", "*OpenVX*", "*GAL*", "*ethos*", "*OpenCL*")
_WORTH_SPLITTING = 0.01


class ToolExecutor(ProcessExecutor):
    def __init__(self, board: Board, request: Request, plan: ToolPlan) -> None:
        super().__init__(board, request)
        if request.generation:
            checked_prompt(request, plan.language_model)
        if not request.runner:
            raise UsageError(
                f"{request.runtime} needs runner=: its tool, or a folder or an archive"
            )
        self._plan = plan
        self._program = local_name(request.runner)
        self._name = PurePosixPath(self._program).name
        self._output = temporary_name()
        #: The start of a script that runs among the deployed files.
        self._setup = ""
        self._help: str | None = None if plan.wants_help else ""
        self._measured: list[Measured] = []

    def round(self, first: bool, iterations: int | None) -> Profile:
        run = self._round_of(self.request.model.name, iterations)
        self._measured.clear()
        try:
            profile = self._plan.round(run, self._call)
        except TraceError as error:
            raise self._failed(f"{self.title}: {error}") from error
        if profile.cut_short:
            raise TraceError(f"the output of {self._name} for {self.title} is cut short")
        return replace(
            profile,
            software=self._software() if first else {},
            health=(asdict(self._measured[-1].health),),
            incidents=(*profile.incidents, *(text for m in self._measured for text in m.incidents)),
        )

    def _completed(self, profile: Profile) -> Profile:
        if not (self.request.dissect and self._plan.dissector):
            return profile
        with self.board.progress.doing("dissecting"):
            return dissect(profile, self._plan.dissector.order, self.request, self._time_prefixes)

    def _time_prefixes(self, details: dict[str, Any]) -> dict[str, Any]:
        """What the agent's `dissect` task does, with one process for each prefix."""
        dissector, deadline = self._plan.dissector, time.monotonic() + details["seconds"]
        assert dissector
        times: dict[int, list[float]] = {0: [0.0]}
        tried, wanted = {0}, [cut for cut in details["cuts"] if cut]
        while wanted:
            for cut in wanted:
                if cut in details["cuts"] or time.monotonic() < deadline:
                    prefix = dissector.prefix(cut)
                    folder = self.board.need_shell().link.persist(
                        lambda: self.board.need_shell().cache.deploy([prefix])  # noqa: B023
                    )
                    run = self._round_of(f"{folder}/{prefix.name}", self.request.iterations)
                    with contextlib.suppress(RunnerError, TraceError):
                        cost = dissector.time(run, self._call, cut, details["delegated"])
                        times |= {} if cost is None else {cut: [cost]}
            tried.update(wanted)
            wanted = next_cuts(times, details["spans"], tried, _WORTH_SPLITTING)
            wanted = wanted[: max(0, details["most"] - len(times)) if details["refine"] else 0]
        return {"cuts": sorted(times), "times": [times[cut] for cut in sorted(times)]}

    def _round_of(self, model: str, iterations: int | None) -> ToolRound:
        if self._help is None:
            self._help = self._execute(["--help"], {})[1].log
        return ToolRound(
            model, iterations, f"{self.board.need_shell().workdir}/tmp/{self._output}", self._help
        )

    def _call(
        self, arguments: Sequence[str], env: Mapping[str, str], untimed: float = 0
    ) -> ToolOutput:
        measured, output = self._execute([*arguments, *self.request.runner_args], env, untimed)
        self._measured.append(measured)
        if status := measured.result.returncode:
            result = replace(measured.result, stderr=output.log)
            if status == 127 and self.board.settings.cpus and "taskset" in output.log:
                raise UsageError(
                    f"{self.board.name} has no taskset, with which a runner is pinned to cpus: add "
                    "it to the image (CONFIG_TASKSET in busybox), or leave cpus out"
                )
            if status in (126, 127):
                raise self._failed(
                    f"{self.board.name} cannot run {self._program}. It has to be built for that "
                    "system, with its libraries in its folder or in files=.",
                    output.log,
                )
            raise self._died(self._name, result)
        return output

    def _execute(
        self, arguments: Sequence[str], env: Mapping[str, str], longer: float = 0
    ) -> tuple[Measured, ToolOutput]:
        cpus = self.board.settings.cpus
        pin = ["taskset", f"{sum(1 << cpu for cpu in set(cpus)):x}"] if cpus else []
        file = shlex.quote(f"{self.board.need_shell().workdir}/tmp/{self._output}")
        script = (
            f"{exported(env)}rm -f {file}; {shlex.join([*pin, self._program, *arguments])} 2>&1; "
            f"s=$?; echo {self._output}:; cat {file} 2>/dev/null; rm -f {file}; exit $s"
        )
        measured = self._run(lambda: self._setup + script, longer=longer)
        log, _, data = measured.result.stdout_bytes.rpartition(f"{self._output}:\n".encode())
        if len(log) > MAX_LOG_BYTES:
            raise RunnerError(
                f"{self._name} printed over {MAX_LOG_BYTES >> 20} MiB in one round of "
                f"{self.title}: turn its logging down, or lower iterations="
            )
        return measured, ToolOutput(cleaned(log.decode(errors="replace")), data)

    def _deploy(self) -> None:
        board, request = self.board, self.request
        if isinstance(request.runner, Artifact):
            self._need_exec()
            machine = machine_of(request.runner, library=False)
            if machine and not board.info.runs(machine):
                raise RunnerError(
                    f"{self._name} was built for {machine}, but {board.name} is "
                    f"{board.info.machine}"
                )
        files = [file for file in request.deployed() if file not in request.samples]
        folder = shlex.quote(board.need_shell().cache.deploy([*files, *self._plan.files]))
        libraries = 'export LD_LIBRARY_PATH="$PWD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"'
        self._setup = f"{exported(request.env)}cd {folder} || exit; {libraries}; "

    def _software(self) -> dict[str, str]:
        delegate = self.request.delegate
        names = [self._program, *([] if delegate in (None, DEFAULT) else [local_name(delegate)])]
        globs = shlex.quote(" ".join([*self._plan.libraries, *_ACCELERATORS]))
        script = f"globs={globs}; set -- {shlex.join(names)}; {_IDENTIFY}"
        listing = self._run(lambda: self._setup + script).result.stdout
        found = re.findall(r"^(\w{1,16})\w* +\S+ (.+)$", listing, re.MULTILINE)
        return {PurePosixPath(path).name: digest for digest, path in found}
