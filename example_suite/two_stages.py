"""A scenario: one model finds the best crop of a picture, and another classifies it."""

import numpy as np

PICTURE = np.linspace(0, 1, 256 * 256 * 3, dtype=np.float32).reshape(1, 256, 256, 3)


def run(models, phase):
    with phase("find"):
        (scores,) = models["finder"](PICTURE[:, ::8, ::8].transpose(0, 3, 1, 2))
    with phase("classify"):
        corner = 12 * int(scores.argmax())
        return models["classifier"](PICTURE[:, corner : corner + 128, corner : corner + 128])
