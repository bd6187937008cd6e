import json
from time import perf_counter

import numpy as np


class Driver:
    version = np.__version__
    libraries = ()  # files on the board whose digests identify the runtime

    def __init__(self, job):
        self.path = job["model"]  # also: threads, method, files, delegate and the Plan's options

    def load(self, traced):
        return Session(dict(np.load(self.path)), traced)


class Session:
    def __init__(self, layers, traced):
        self.layers, self.traced = layers, traced
        self.inputs = [{"name": "x", "dtype": "float32", "shape": [64, 64]}]
        self.start_trace()

    def bind(self, arrays):  # returns what runs one inference: only that is timed
        def infer():
            x = arrays[0]
            for name, weights in self.layers.items():
                start = perf_counter()
                x = x @ weights
                if self.traced:
                    self.times[name].append(1e6 * (perf_counter() - start))
            return x

        return infer

    def outputs(self, result):
        return [result]

    def start_trace(self):  # the warm-up is over
        self.times = {name: [] for name in self.layers}

    def take_trace(self):
        return json.dumps(self.times).encode()
