"""TOML tables, checked against the types that their keys should have."""

import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from pytest_edgeperf.errors import UsageError, suggest

#: What a single value may be, in words.
SCALARS: dict[object, str] = {
    str: "a string",
    Path: "a path",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
}


def checked(table: object, types: Mapping[str, Any], title: str, root: Path) -> dict[str, Any]:
    """A string stands for a list of one, and a relative path starts at `root`."""
    if not isinstance(table, dict):
        raise UsageError(f"[{title}] must be a table")
    values = {}
    for key, value in table.items():
        if key not in types:
            raise UsageError(f"unknown key {key!r} in [{title}]. {suggest(key, types)}")
        wanted = types[key]
        if wanted == Sequence[str] and isinstance(value, str):
            value = [value]
        try:
            value = msgspec.convert(value, str if wanted is Path else wanted)
        except msgspec.ValidationError:
            raise UsageError(f"{key} in [{title}] must be {_in_words(wanted)}") from None
        values[key] = root / Path(value).expanduser() if wanted is Path else value
    return values


def _in_words(wanted: Any) -> str:
    origin, parts = typing.get_origin(wanted), typing.get_args(wanted)
    if origin is Sequence:
        return f"a list in which each item is {_in_words(parts[0])}"
    if origin is Mapping:
        each = SCALARS.get(parts[1])
        return f"a table in which each value is {each}" if each else "a table"
    return SCALARS[parts[0] if parts else wanted]
