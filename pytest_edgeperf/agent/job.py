"""What the host tells a driver, and how a driver describes a model's inputs."""

from __future__ import annotations

from typing import Any, TypedDict


class GenerationJob(TypedDict):
    prompt: list[int]
    new_tokens: int


class Job(TypedDict):
    """One model, with how to run it. Every path is on the board."""

    model: str
    #: The folder that holds the model and its other files.
    folder: str
    files: list[str]
    method: str | None
    threads: int
    #: A name, a library's path, "default", or None for no delegate.
    delegate: str | None
    delegate_options: dict[str, str]
    custom_ops: list[str]
    #: The `options` of the runtime's plan.
    options: Any
    #: By name, the arguments that the runtime declares. A file is given by its path.
    own: dict[str, Any]
    #: Set if the model is to generate.
    generation: GenerationJob | None
    #: The start of a path for temporary files, which no other process has.
    scratch: str


class _Described(TypedDict):
    #: Empty if the model does not name it.
    name: str
    #: None if the model does not describe it, so that the user has to give it.
    dtype: str | None
    #: None or a name stands for a dynamic dimension.
    shape: list[int | str | None]


class InputSpec(_Described, total=False):
    """One input of a model."""

    #: The largest size of each dimension.
    bound: list[int]
    #: The size to give a dynamic first dimension.
    batch: int | None
    #: The value of an input that is a plain number.
    scalar: float
