import numpy as np

ROWS = np.ones((4, 4), "float32")


def run(models, phase):
    with phase("double"):
        (doubled,) = models["double"](ROWS)
    with phase("squash"):
        return models["squash"](doubled.reshape(1, 16))
