"""What every task does around its work: importing the runtime, and saying what went wrong."""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import TYPE_CHECKING, Any, NoReturn

from .protocol import Refusal

if TYPE_CHECKING:
    from .protocol import Job


class Missing(Exception):
    """The runtime cannot be imported."""


def preload(job: Job) -> Any:
    """Import the driver and its runtime, which is all that forked processes have in common."""
    if job["cpus"]:
        try:
            os.sched_setaffinity(0, job["cpus"])
        except (OSError, AttributeError) as error:
            raise Refusal(f"cannot pin to cpus {job['cpus']}: {error}") from error
    try:
        importlib.import_module("numpy")
        module = importlib.import_module(f"{__package__}.{job['driver']}")
        if hasattr(module, "preload"):
            module.preload(job)
    except ImportError as error:
        raise Missing(str(error), job["driver"]) from error
    return module


def driver_for(job: Job) -> Any:
    module = preload(job)
    try:
        return module.Driver(dict(job, scratch=f"{job['scratch']}-{os.getpid()}"))
    except ImportError as error:
        raise Missing(str(error), job["driver"]) from error


def hand_over(job: Job, argv: list[str]) -> NoReturn:
    """Become another process of the agent. A job may be too long for a command line."""
    path = f"{job['scratch']}-{os.getpid()}.json"
    with open(path, "w") as file:
        json.dump(job, file)
    os.dup2(os.open(path, os.O_RDONLY), 0)
    os.remove(path)
    os.execvp(argv[0], argv)


def failure(error: Exception) -> dict[str, Any]:
    if isinstance(error, Missing):
        return {"missing": error.args[0], "driver": error.args[1], "python": sys.executable}
    if isinstance(error, Refusal):
        return {"refusal": str(error)}
    return {"error": f"{type(error).__name__}: {error}", "running": hasattr(error, "running")}


def peak_memory() -> int:
    """In bytes."""
    # Not at the top: the host imports this file too, and Windows has no such module.
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def read_health(job: Job) -> None:
    """Add a reading to those that the shell takes before and after the whole task."""
    os.system(job["health"])


def end(status: int) -> NoReturn:
    sys.stdout.flush()
    sys.stderr.flush()
    # Some runtimes crash while the interpreter shuts down, with the work already done.
    os._exit(status)
