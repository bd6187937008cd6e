"""Another agent in a new process, with the runtime and the environment of its own workload."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from typing import TYPE_CHECKING

from .channel import Channel
from .process import RUN_COMMAND

if TYPE_CHECKING:
    from .messages import Neighbour, Task, WorkloadTask

#: If it is set, it holds commands that give a shell the variables which the board itself has.
BOARDS_VARIABLES = "EDGEPERF_BOARDS_VARIABLES"
_SIGNALLED = 128


class Launched:
    def __init__(self, job: Neighbour, module: str, parent_task: Task) -> None:
        """Start an agent that has this module do the job."""
        self.title = job["title"]
        if BOARDS_VARIABLES in os.environ:
            # This process has the variables of another workload.
            env = {"EDGEPERF_COMMAND": f"{os.environ[BOARDS_VARIABLES]}\n{job['command']}"}
        else:
            env = {**os.environ, "EDGEPERF_COMMAND": job["command"]}
        task: WorkloadTask = {
            "module": module,
            "cpus": parent_task["cpus"],
            "health_command": parent_task["health_command"],
            "workload": job["workload"],
        }
        self.process = subprocess.Popen(
            [shutil.which("sh") or "sh", "-c", RUN_COMMAND],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.process.stdin
        assert self.process.stdout
        with self.process.stdin as stdin:
            stdin.write(json.dumps(task).encode())
        self.replies = Channel(self.process.stdout.fileno())

    def await_reply(self) -> str | None:
        """Wait for its next reply. Returns why it failed, if that is the reply or there is none."""
        try:
            failure = self.replies.receive().failure
        except EOFError:
            status = self.process.wait()
            return f"its process ended with status {_SIGNALLED - status if status < 0 else status}"
        return failure["message"] if failure else None

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
