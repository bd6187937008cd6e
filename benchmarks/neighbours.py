"""Noise beside a measurement: on each core, a process that comes and goes."""

import contextlib
import multiprocessing
import os
import random
import time

import numpy as np


def neighbour(core):
    """Streams memory in bursts of up to 6 s, half of the time."""
    os.sched_setaffinity(0, [core])
    source, target = np.ones(2**24), np.ones(2**24)
    while True:
        end = time.monotonic() + random.SystemRandom().uniform(0, 6)
        while time.monotonic() < end:
            np.copyto(target, source)
        time.sleep(random.SystemRandom().uniform(0, 6))


@contextlib.contextmanager
def neighbours():
    cores = os.sched_getaffinity(0)
    processes = [multiprocessing.Process(target=neighbour, args=[c], daemon=True) for c in cores]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.terminate()
