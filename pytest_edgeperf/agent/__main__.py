"""Do the task that stdin holds as JSON, and reply on stdout."""

from __future__ import annotations

import importlib
import json
import os
import sys

from .channel import Channel
from .drivers import preload
from .failures import as_failure
from .process import end, pin_to


def main() -> None:
    task = json.load(sys.stdin.buffer)
    # Runtimes print; the replies keep the real stdout to themselves.
    replies = Channel(os.dup(1))
    os.dup2(2, 1)
    try:
        pin_to(task["cpus"])
        # A process that only conducts others has no workload, and may have no runtime.
        if task["workload"]:
            for model in task["workload"]["models"]:
                preload(model)
        importlib.import_module(f"{__package__}.{task['module']}").main(task, replies)
    except Exception as error:
        replies.fail(as_failure(error))
    end(0)


if __name__ == "__main__":
    main()
