"""The text of a file that is committed: JSON in which each line of a diff says one thing."""

import json
from typing import Any

_LONGEST_LINE = 100
# Each item of these gets one line, however long.
_LISTS_OF_ROWS = ("ops", "nodes")


def laid_out(data: dict[str, Any]) -> str:
    return _block(data, indent="") + "\n"


def _block(value: dict[str, Any] | list[Any], indent: str, one_line_each: bool = False) -> str:
    """Write a table or a list with its items on lines of their own."""
    inner = indent + "  "
    lines = []
    if isinstance(value, dict):
        for key, item in value.items():
            lines.append(_item(f"{inner}{json.dumps(key)}: ", item, inner, key in _LISTS_OF_ROWS))
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    for item in value:
        lines.append(inner + json.dumps(item) if one_line_each else _item(inner, item, inner))
    return "[\n" + ",\n".join(lines) + f"\n{indent}]"


def _item(start: str, value: Any, indent: str, is_list_of_rows: bool = False) -> str:
    one_line = start + json.dumps(value)
    if isinstance(value, tuple):
        value = list(value)
    if not (value and isinstance(value, dict | list)):
        return one_line
    if is_list_of_rows and isinstance(value, list):
        return start + _block(value, indent, one_line_each=True)
    are_numbers = isinstance(value, list) and isinstance(value[0], int | float)
    if len(one_line) <= _LONGEST_LINE or are_numbers:
        return one_line
    return start + _block(value, indent)
