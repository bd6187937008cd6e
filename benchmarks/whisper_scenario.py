"""Whisper-tiny, asked to transcribe 30 s of silence."""

import numpy as np

SILENCE = np.full((1, 80, 3000), -1.5, np.float32)
# Start, English, transcribe, and no timestamps.
START = [50258, 50259, 50359, 50363]


def run(models, phase):
    with phase("encode"):
        features = models["encoder"](SILENCE)[0]
    with phase("decode"):
        tokens = list(START)
        for _ in range(3):
            tokens.append(int(models["decoder"](np.array([tokens]), features)[0][0, -1].argmax()))
    return tokens
