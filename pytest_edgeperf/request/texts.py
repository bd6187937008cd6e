"""The texts among a request's arguments, each with a place that stays when others are added."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

#: The arguments that name a method, a delegate or a program. Messages need those names.
NAMING = ("method", "delegate", "custom_ops", "runner")
#: All the fields that may hold text, in a request and in a baseline's reference.
FIELDS_WITH_TEXT = (*NAMING, "runner_args", "delegate_options", "env", "added_arguments")
#: The value of `delegate` that leaves the choice to the runtime.
DEFAULT = "default"

# --flag=value, or NAME=value
_ASSIGNMENT = re.compile(r"(?P<start>-*(?P<flag>[\w.-]+)=)(?P<value>.*)", re.DOTALL)


class Text(NamedTuple):
    #: Such as env['MODE'] or runner_args['token'].
    place: str
    #: That of its option, flag or variable. Empty for a runner's argument that has no flag.
    name: str
    value: str


class Word(NamedTuple):
    """A word of a command line, which is `start` followed by `value`."""

    #: The flag that the value belongs to, without its dashes. Empty if there is none.
    flag: str
    #: Such as "--token=". Empty if the whole word is the value.
    start: str
    value: str


def with_texts_changed(
    fields: Mapping[str, Any], change: Callable[[Text], str], is_flag: Callable[[str], bool]
) -> dict[str, Any]:
    """Return FIELDS_WITH_TEXT with each text replaced.

    Args:
        fields: Their values, with the added arguments by name.
        change: Gives the new value of a text.
        is_flag: Tells whether what looks like a flag of the runner is one. A key may look so too.
    """

    def changed(place: str, name: str, value: Any) -> Any:
        is_text = isinstance(value, str) and (place, value) != ("delegate", DEFAULT)
        return change(Text(place, name, value)) if is_text else value

    result = {name: changed(name, name, fields[name]) for name in ("method", "delegate", "runner")}
    result["custom_ops"] = tuple(
        changed(f"custom_ops[{index}]", "custom_ops", library)
        for index, library in enumerate(fields["custom_ops"])
    )
    for argument in ("delegate_options", "env"):
        result[argument] = {
            name: changed(f"{argument}[{name!r}]", name, value)
            for name, value in fields[argument].items()
        }
    result["added_arguments"] = {}
    for name, value in fields["added_arguments"].items():
        if isinstance(value, dict):
            value = {key: changed(f"{name}[{key!r}]", key, text) for key, text in value.items()}
        result["added_arguments"][name] = changed(name, name, value)
    words_by_place: dict[str, str] = {}
    for word in flags(fields["runner_args"], is_flag):
        place = f"runner_args[{word.flag!r}]"
        while place in words_by_place:
            place += "'"
        words_by_place[place] = word.start + changed(place, word.flag, word.value)
    result["runner_args"] = tuple(words_by_place.values())
    return result


def texts_in(fields: Mapping[str, Any], is_flag: Callable[[str], bool]) -> dict[str, Text]:
    """List by their places the texts that `with_texts_changed` would change."""
    texts = {}

    def note(text: Text) -> str:
        texts[text.place] = text
        return text.value

    with_texts_changed(fields, note, is_flag)
    return texts


def flags(words: Sequence[str], is_flag: Callable[[str], bool]) -> Iterator[Word]:
    """Yield each word of a command line with the flag that it belongs to."""
    previous = ""
    for word in words:
        follows_flag = previous.startswith("-") and "=" not in previous and is_flag(previous)
        assignment = _ASSIGNMENT.fullmatch(word)
        if follows_flag and not word.startswith("--"):
            yield Word(flag=previous.lstrip("-"), start="", value=word)
        elif assignment and is_flag(assignment["start"]):
            yield Word(assignment["flag"], assignment["start"], assignment["value"])
        else:
            yield Word(flag="", start="", value=word)
        previous = word
