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
    """Return a table with each value converted to its key's type, or raise UsageError.

    Args:
        table: What the TOML file holds. A string may stand for a list of one string.
        types: The type of each key that the table may have.
        title: The table's name, for messages.
        root: The folder at which a relative path starts.
    """
    if not isinstance(table, dict):
        raise UsageError(f"[{title}] must be a table")
    values = {}
    for key, value in table.items():
        if key not in types:
            raise UsageError(f"unknown key {key!r} in [{title}]. {suggest(key, types)}")
        try:
            values[key] = _converted(value, types[key], root)
        except msgspec.ValidationError:
            raise UsageError(f"{key} in [{title}] must be {_in_words(types[key])}") from None
    return values


def _converted(value: object, wanted: Any, root: Path) -> object:
    if wanted is Path:
        return root / Path(msgspec.convert(value, str)).expanduser()
    if wanted == Sequence[str] and isinstance(value, str):
        return [value]
    return msgspec.convert(value, wanted)


def _in_words(wanted: Any) -> str:
    """Describe a type to someone who writes TOML."""
    if wanted in SCALARS:
        return SCALARS[wanted]
    container = typing.get_origin(wanted)
    if container is Sequence:
        (item_type,) = typing.get_args(wanted)
        return f"a list in which each item is {_in_words(item_type)}"
    if container is Mapping:
        _, value_type = typing.get_args(wanted)
        if value_type in SCALARS:
            return f"a table in which each value is {SCALARS[value_type]}"
        return "a table"
    # What is left is a union such as `str | None`, and TOML has no None.
    return SCALARS[typing.get_args(wanted)[0]]
