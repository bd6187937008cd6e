"""Keeps the values that may not be disclosed out of text."""

import itertools
import json
import re
import urllib.parse
from collections.abc import Mapping

# One or two characters cannot be told from the rest of a message.
SHORTEST_MASKED = 3
# A shorter value, such as 1234, would also match inside other words and numbers.
_SHORTEST_DISTINCTIVE = 6
#: A program may cut, wrap or split what it echoes, so any part of this length is masked.
MASKED_PART = 8

# The user:password of https://user:password@host
_LOGIN = re.compile(r"//(?P<login>[^/\s]{1,500})@")


def masked(text: str, secrets: Mapping[str, str]) -> str:
    """Return the text with $NAME in place of each secret, and with no login in a URL.

    `secrets` maps each secret to its name.
    """
    if not secrets:
        return _LOGIN.sub("//", text)
    # For each character, the name of the secret that it belongs to.
    owners: list[str | None] = [None] * len(text)
    for secret, name in secrets.items():
        for start, end in _places_of(secret, text):
            owners[start:end] = [name] * (end - start)
    pieces = []
    position = 0
    for owner, run in itertools.groupby(owners):
        length = len(list(run))
        pieces.append(text[position : position + length] if owner is None else f"${owner}")
        position += length
    return _LOGIN.sub("//", "".join(pieces))


def _places_of(secret: str, text: str) -> list[tuple[int, int]]:
    """Find a long secret's parts anywhere, and a short secret only as a whole word."""
    if len(secret) < SHORTEST_MASKED:
        return []
    patterns = set()
    for spelling in _spellings(secret):
        if len(secret) < _SHORTEST_DISTINCTIVE:
            patterns.add(rf"(?<![\w.]){re.escape(spelling)}(?!\.?\w)")
            continue
        for start in range(max(len(spelling) - MASKED_PART, 0) + 1):
            part = spelling[start : start + MASKED_PART]
            if part in text:
                patterns.add(re.escape(part))
    places = []
    for pattern in patterns:
        # The lookahead finds matches that overlap too.
        places += [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)]
    return places


def _spellings(secret: str) -> set[str]:
    """List a secret as it is, and as JSON, Python and a URL quote it."""
    in_url = urllib.parse.quote(secret, safe="", errors="replace")
    return {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], in_url}
