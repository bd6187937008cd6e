"""Takes off what a log put before each line that a tool printed, such as a time or a job's name.

No kind of prefix is known in advance. One line shows what the prefix looks like, and whatever
looks the same is taken off every line.
"""

import itertools
import re
from collections.abc import Iterator

#: How a line of JSON with a key starts, as a known line for `without_prefixes`.
JSON_LINE = r'(?:[\[{,][ \t]{0,4}){0,4}"[^"\n]{1,200}"[ \t]{0,4}:'

_LONGEST_PREFIX = 300
# How many known lines are looked at, and how many kinds of prefix one text may have.
_MOST_KNOWN_LINES = 5000
_MOST_KINDS = 20
# A number, a word or a mark.
_TOKEN = re.compile(r"\d+|[^\W\d]+|\S")
_SPACES = r"[ \t]*+"

# Where no line is known, so many lines at the start show what they share.
_SAMPLED_LINES = 200
_MOST_GUESSES = 4
_SAMPLED_CHARACTERS = 2**20
# Such as "10:01:02" or "[  12.345678]".
_CLOCK = re.compile(r"\d\d:\d\d:\d\d|\[ *\d+\.\d{3,}\]")
# How a prefix may end: with a mark, a time, or a code such as "01O".
_LAST_FIELD = re.compile(r"(?:[:|>\])]|\d\d:\d\d:\d\d\S*| \d+[A-Z])(?=[ \t])")
# The lines that a logger stamped with the time are at least this share of a log.
_STAMPED_SHARE = 0.8


def without_prefixes(text: str, known_lines: str) -> str:
    """Return a text without whatever stands before the tool's own text on its lines.

    Args:
        text: A log, in which any line may have a prefix.
        known_lines: A regular expression for some lines that the tool prints. A match must start
            where the tool's own text does, and any indentation may be left out of it.
    """
    known = list(_known_lines(text, known_lines))
    candidates: dict[str, str] = {}
    for prefix in dict.fromkeys(line[:start] for line, start in known):
        if _can_be_prefix(prefix) and len(candidates) < _MOST_KINDS:
            candidates[_pattern_like(prefix)] = prefix
    prefixes = []
    for pattern, prefix in candidates.items():
        # What stands before only one line is a part of that line, such as a column that was added.
        if _starts_two_lines(pattern, text) and not _takes_own_text(pattern, known):
            prefixes.append(prefix)
    return take_off(text, *prefixes)


def shared_prefixes(text: str) -> list[str]:
    """List what may be the prefix of a text of which no line is known, the longest first.

    That is a start with the same words on every line, or on most lines if it tells the time.
    """
    lines = [line for line in text[:_SAMPLED_CHARACTERS].split("\n") if line.strip()]
    lines = lines[:_SAMPLED_LINES]
    if not lines:
        return []
    example = lines[len(lines) // 2][:_LONGEST_PREFIX]
    prefixes = []
    for last_field in _LAST_FIELD.finditer(example):
        prefix = example[: last_field.end() + 1]
        if _can_be_prefix(prefix) and _is_shared(prefix, lines):
            prefixes.append(prefix)
    return prefixes[::-1][:_MOST_GUESSES]


def take_off(text: str, *prefixes: str) -> str:
    """Return a text without what looks like one of these prefixes at the start of any line."""
    if not prefixes:
        return text
    longest_first = sorted(prefixes, key=lambda prefix: -len(_TOKEN.findall(prefix)))
    alternatives = []
    for prefix in longest_first:
        pattern = _pattern_like(prefix)
        # The gap that all lines have belongs to the prefix. More is the tool's own indentation.
        gaps = re.finditer(rf"^{pattern}(?P<gap>{_SPACES})\S", text, re.MULTILINE)
        width = min((len(line["gap"]) for line in gaps), default=0)
        alternatives.append(rf"{pattern}[ \t]{{0,{width}}}")
    return re.sub(f"^(?:{'|'.join(alternatives)})", "", text, flags=re.MULTILINE)


def _known_lines(text: str, known_lines: str) -> Iterator[tuple[str, int]]:
    """Yield the start of each line that has a match, and where in that the tool's text starts."""
    pattern = re.compile(known_lines, re.MULTILINE)
    line_start = 0
    for _ in range(_MOST_KNOWN_LINES):
        match = pattern.search(text, line_start)
        if not match:
            return
        line_start = text.rfind("\n", 0, match.start()) + 1
        if match.start() - line_start <= _LONGEST_PREFIX:
            yield text[line_start : line_start + 2 * _LONGEST_PREFIX], match.start() - line_start
        line_start = text.find("\n", match.start()) + 1
        if line_start == 0:
            return


def _can_be_prefix(start: str) -> bool:
    """Return whether the start of a line stands apart from the rest, and opens nothing in it."""
    if not start.strip() or start[-1].isalnum() or start.count('"') % 2:
        return False
    return start.count("[") == start.count("]") and start.count("{") == start.count("}")


def _pattern_like(prefix: str) -> str:
    """Return a regular expression for this prefix as it may look on other lines.

    Numbers and their padding differ from line to line. So do single letters, which are levels,
    and the words before the last number, such as a month. Later words could be the tool's own.
    """
    tokens = _TOKEN.findall(prefix)
    numbers = [index for index, token in enumerate(tokens) if token.isdecimal()]
    last_number = max(numbers, default=-1)
    pattern = ""
    for index, token in enumerate(tokens):
        is_word = token[0].isalpha()
        if token.isdecimal():
            part = r"\d++"
        elif is_word and index < last_number:
            part = r"[^\W\d]++"
        elif is_word and len(token) == 1 and len(tokens) > 1:
            part = r"[^\W\d]"
        else:
            part = re.escape(token)
        pattern += _SPACES + part
    if prefix[-1].isspace():
        pattern += r"(?!\S)"
    return pattern


def _starts_two_lines(pattern: str, text: str) -> bool:
    lines = re.finditer(f"^{pattern}", text, re.MULTILINE)
    return len(list(itertools.islice(lines, 2))) == 2


def _takes_own_text(pattern: str, known: list[tuple[str, int]]) -> bool:
    """Return whether a prefix would reach into the tool's own text on any known line."""
    prefix = re.compile(pattern)
    for line, start in known:
        match = prefix.match(line)
        if match and match.end() > start:
            return True
    return False


def _is_shared(prefix: str, lines: list[str]) -> bool:
    pattern = re.compile(_pattern_like(prefix))
    starts = [match.group() for match in map(pattern.match, lines) if match]
    # Where the words differ, they are the names of rows: "conv1:" and "conv2:".
    words = {tuple(re.findall(r"\b[^\W\d]\w+", start)) for start in starts}
    if len(words) > 1:
        return False
    if _CLOCK.search(prefix):
        return len(starts) >= _STAMPED_SHARE * len(lines)
    return len(lines) > 1 and len(starts) == len(lines)
