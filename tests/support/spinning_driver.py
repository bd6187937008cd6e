"""A driver for a model that is JSON: how long each layer spins, and how the model misbehaves."""

import fcntl
import json
import os
import resource
import threading
import time

import numpy as np

if os.getenv("THREAD"):
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()
IMPORTED_IN = os.getpid()
HEAP = bytearray(os.urandom(20_000_000))


class Driver:
    version, libraries = "1", ()

    def __init__(self, job):
        with open(job["model"]) as file:
            self.model = json.load(file)
        if self.model.get("no_fork") and os.getpid() != IMPORTED_IN:
            raise RuntimeError("the device's context is of another process")
        if path := self.model.get("device"):
            self.device = os.open(path, os.O_CREAT)
            fcntl.flock(self.device, fcntl.LOCK_EX | (0 if self.model["waits"] else fcntl.LOCK_NB))

    def load(self, traced):
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        np.frombuffer(HEAP, "uint8")[::4096] = 1
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults
        self.held = np.ones(self.model.get("megabytes", 0) * 10**6, "uint8")
        end = time.thread_time() + self.model.get("load_ms", 0) / 1e3
        while time.thread_time() < end:
            pass
        return Session(self.model, faults)


class Session:
    inputs = ({"name": "x", "dtype": "float32", "shape": [1]},)

    def __init__(self, model, faults):
        self.model, self.faults, self.count = model, faults, 0
        self.started = time.monotonic()
        self.start_trace()

    def bind(self, arrays):
        if path := self.model.get("log"):
            with open(path, "a") as log:
                print(self.model["name"], os.getpid(), os.getenv("SIDE"), file=log)
        return self.infer

    def infer(self):
        self.count += 1
        if self.count == self.model.get("crashes_at"):
            os.abort()
        period = self.model.get("period", [1])
        if (
            hot := (heats := self.model.get("heats"))
            and time.monotonic() > self.started + heats["after"]
        ):
            open(heats["flag"], "w").close()
        for name, us in self.model["layers"].items():
            us *= 3 if hot else period[self.count % len(period)]
            stalls = name == self.model.get("stalls") and self.count % 40 == 0
            start, end = time.perf_counter(), time.thread_time() + (60 if stalls else 1) * us / 1e6
            while time.thread_time() < end:
                pass
            self.times[name].append(1e6 * (time.perf_counter() - start))

    def outputs(self, result):
        return [np.array(self.model.get("output", self.faults))]

    def start_trace(self):
        self.times = {name: [] for name in self.model["layers"]}

    def take_trace(self):
        return json.dumps(self.times).encode()
