"""Do one task, as the JSON job on stdin asks, and reply on stdout."""

from __future__ import annotations

import importlib
import json
import os
import sys

from .protocol import Replies
from .tasks import end, failure, preload


def main() -> None:
    job = json.load(sys.stdin.buffer)
    # Runtimes print; the replies keep the real stdout to themselves.
    replies = Replies(os.dup(1))
    os.dup2(2, 1)
    try:
        if "driver" in job:
            for own in job.get("models", {"": job}).values():
                preload(own)
        importlib.import_module(f"{__package__}.{job['task']}").main(job, replies)
    except Exception as error:
        replies.send(failure(error))
    end(0)


if __name__ == "__main__":
    main()
