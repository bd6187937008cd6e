"""What the head of a .gguf file says of its model."""

import struct

from pytest_edgeperf.extend import Artifact, LanguageModel, RunnerError
from pytest_edgeperf.formats.flatbuffer import contents, damage_as

# By its number, the form of each type of value that has a fixed size.
_FORMS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
_TEXT, _ARRAY = 8, 9


def language_model(model: Artifact) -> LanguageModel:
    data, at = contents(model), 16
    if data[:4] != b"GGUF":
        raise RunnerError(f"{model.name} is not a GGUF file: it lacks the GGUF marker")

    def take(form: str) -> int:
        nonlocal at
        (value,) = struct.unpack_from(f"<{form}", data, at)
        at += struct.calcsize(form)
        return int(value) if form not in "fd" else 0

    with damage_as(RunnerError, model.name):
        for _ in range(take("Q")):
            length = take("Q")
            key, at = data[at : at + length], at + length
            kind, count = take("I"), 1
            if key.endswith(b".context_length") and kind in _FORMS:
                return LanguageModel(take(_FORMS[kind]), None)
            if kind == _ARRAY:
                kind, count = take("I"), take("Q")
            if kind in _FORMS:
                at += count * struct.calcsize(_FORMS[kind])
            for _ in range(count if kind == _TEXT else 0):
                length = take("Q")
                at += length
    return LanguageModel(None, None)
