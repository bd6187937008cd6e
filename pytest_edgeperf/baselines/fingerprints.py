"""The values that a reference does not keep, and how it tells whether they have changed.

Each such value has a place, as in env['MODE'] or runner_args['token'], and a short fingerprint.
"""

import functools
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from pytest_edgeperf.baselines.schema import Reference
from pytest_edgeperf.masking import flags, is_credential, secrets_in
from pytest_edgeperf.request.request import Request

# Slow and short: a fingerprint shows a change without confirming a guess, least of all a password.
_HASH_ROUNDS = 50_000
_DIGITS = 5
_DIGITS_OF_CREDENTIAL = 3


class Option(NamedTuple):
    name: str
    value: str


class Word(NamedTuple):
    """One of a runner's arguments."""

    #: The flag that it belongs to, if any.
    flag: str
    #: What stands before its value, as in "--token=".
    start: str
    value: str


class Withheld(NamedTuple):
    """A value that a reference does not keep."""

    place: str
    name: str
    #: Whether today's request has the same value there. None if that cannot be known.
    is_same: bool | None


def delegate_place(name: str) -> str:
    return f"delegate_options[{name!r}]"


def words_by_place(arguments: Sequence[str]) -> dict[str, Word]:
    """Name each word's place by its flag, so that it stays the same when another flag is added."""
    words: dict[str, Word] = {}
    for flag, start, value in flags(arguments):
        place = f"runner_args[{flag!r}]"
        while place in words:
            place += "'"
        words[place] = Word(flag, start, value)
    return words


def options_by_place(request: Request) -> dict[str, Option]:
    """List a request's options that are text, and so could be secret."""
    options = {}
    for name, value in request.delegate_options.items():
        options[delegate_place(name)] = Option(name, value)
    for place, word in words_by_place(request.runner_args).items():
        options[place] = Option(word.flag, word.value)
    for argument, value in request.added_arguments.items():
        if isinstance(value, str):
            options[argument.name] = Option(argument.name, value)
    return options


def secret_fingerprints(request: Request) -> dict[str, str | None]:
    """Fingerprint each of a request's options that is secret, by its place."""
    fingerprints: dict[str, str | None] = {}
    for place, option in options_by_place(request).items():
        if secrets_in(option.name, option.value, request.secrets):
            fingerprints[place] = fingerprint(option.name, option.value)
    return fingerprints


def withheld_values(reference: Reference, today: Request) -> list[Withheld]:
    """List what a reference does not keep, each held against today's request."""
    todays_options = options_by_place(today)
    names = {delegate_place(name): name for name in reference.delegate_options}
    for place, word in words_by_place(reference.runner_args or ()).items():
        names[place] = word.flag
    withheld = []
    for name, stored in reference.env.items():
        todays_variable = Option(name, today.env[name]) if name in today.env else None
        withheld.append(Withheld(f"env[{name!r}]", name, _matches(stored, todays_variable)))
    for place, stored in reference.fingerprints.items():
        is_same = _matches(stored, todays_options.get(place))
        withheld.append(Withheld(place, names.get(place, place), is_same))
    return withheld


def fingerprint(name: str, value: str) -> str:
    digits = _DIGITS_OF_CREDENTIAL if is_credential(name) else _DIGITS
    return _slow_hash(name, value)[:digits]


def _matches(stored: str | None, option: Option | None) -> bool | None:
    if not stored:
        return None
    return option is not None and stored.startswith(fingerprint(option.name, option.value))


@functools.cache
def _slow_hash(name: str, value: str) -> str:
    return hashlib.pbkdf2_hmac("sha256", value.encode(), name.encode(), _HASH_ROUNDS).hex()
