"""Short digests, by which a baseline tells that a value has changed without keeping it."""

import functools
import hashlib
import json

from pytest_edgeperf.request.request import Request

# Slow and short: a fingerprint shows a change without confirming a guess, least of all a password.
_HASH_ROUNDS = 50_000
_DIGITS = 4
_DIGITS_OF_INPUTS = 16


def fingerprint(name: str, value: str) -> str:
    return _slow_hash(name, value)[:_DIGITS]


def fits(stored: str, name: str, value: str) -> bool:
    """Tell whether a fingerprint of any length is that of a value."""
    return _slow_hash(name, value).startswith(stored)


def digest_of_inputs(request: Request) -> str | None:
    """Identify the samples or the prompt that a request gives. Generated inputs have None."""
    given: list[object] = [sample.sha256 for sample in request.samples]
    if request.generation:
        given += request.generation.prompt
    if not given:
        return None
    return hashlib.sha256(json.dumps(given).encode()).hexdigest()[:_DIGITS_OF_INPUTS]


@functools.cache
def _slow_hash(name: str, value: str) -> str:
    password = value.encode(errors="surrogateescape")
    return hashlib.pbkdf2_hmac("sha256", password, name.encode(), _HASH_ROUNDS).hex()
