"""The time and memory of whole processes, measured in turn."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

EDGEPERF = Path(sysconfig.get_path("scripts"), "edgeperf")
# A child's peak starts at its parent's size, so the parent is a small process of its own.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def cost(argv, cwd=None, status=0):
    """Seconds, and the peak resident megabytes."""
    command = [sys.executable, "-Sc", _MEASURE, *map(str, argv)]
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    code, seconds, kilobytes = map(float, done.stdout.split())
    if code != status:
        raise RuntimeError(f"{argv} exited with {code:g}:\n{done.stderr[-3000:]}")
    return seconds, kilobytes * 1024 / 1e6


def in_turn(commands, trials, **options):
    """By name, an array of [trial, (seconds, megabytes)]. A first turn warms the caches."""
    turns = [[cost(argv, **options) for argv in commands.values()] for _ in range(1 + trials)]
    return dict(zip(commands, np.array(turns[1:]).swapaxes(0, 1), strict=True))
