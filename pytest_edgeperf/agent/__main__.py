"""Do one task, as the JSON job in the first argument asks, and reply on stdout."""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any

from .protocol import Refusal, write_reply
from .software import identify


def _perform(job: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
    if job["cpus"]:
        try:
            os.sched_setaffinity(0, job["cpus"])
        except (OSError, AttributeError) as error:
            raise Refusal(f"cannot pin to cpus {job['cpus']}: {error}") from error
    try:
        task = importlib.import_module(f"{__package__}.{job['task']}")
        driver = importlib.import_module(f"{__package__}.{job['driver']}").Driver(job)
    except ImportError as error:
        return {"missing": str(error), "python": sys.executable}, []
    facts, blobs = task.perform(driver, job)
    return dict(facts, software=identify(driver, job) if job["first"] else {}), blobs


def main() -> None:
    job = json.loads(sys.argv[1])
    # Runtimes print; the reply keeps the real stdout to itself.
    reply = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        facts, blobs = _perform(job)
    except Refusal as error:
        facts, blobs = {"refusal": str(error)}, []
    except Exception as error:
        facts, blobs = {"error": f"{type(error).__name__}: {error}"}, []
    write_reply(reply, facts, blobs)
    sys.stdout.flush()
    # Some runtimes crash while the interpreter shuts down, with the work already done.
    os._exit(0)


if __name__ == "__main__":
    main()
