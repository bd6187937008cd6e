"""Embeds a text with MiniLM. The variable FAULT says what is wrong with it."""

import os
import time

import numpy as np

FAULT = os.environ["FAULT"]
ROOM_OF_CACHE = 60
kept = []

if FAULT == "set-up":
    time.sleep(0.3)


def run(models, phase, sample):
    tokens = sample["tokens"]
    for _ in range(3 if FAULT == "samples" and sample["is_odd"] else 1):
        (states,) = models["text"](tokens, np.ones_like(tokens), np.zeros_like(tokens))
    if FAULT == "leak" or (FAULT == "cache" and len(kept) < ROOM_OF_CACHE):
        kept.append(states.tobytes()[:10_000])
    return states.mean(axis=1)
