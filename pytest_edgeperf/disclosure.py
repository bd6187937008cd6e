"""Which texts among a test's arguments may be stored and shown.

No name tells whether a value is secret. So a text is disclosed only if that gives nothing away: the
test's own files spell it out already, or it is a small number, a switch or a flag.
"""

import contextlib
import fnmatch
import functools
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from pytest_edgeperf.defaults import ENVIRONMENT_AT_START
from pytest_edgeperf.masking import MASKED_PART, SHORTEST_MASKED

#: What stands for the project's folder, and for any temporary one, in a path that is stored.
PROJECT = "<project>"
TEMPORARY = "<temporary>"

_WORD = re.compile(r"""[^\s,;:=&?@/\\{}\[\]"'()<>._-]+""")
_FLAG = re.compile(r"--[a-z]+([_-][a-z]+)*")
_SWITCHES = {"true", "false", "none", "on", "off", "yes", "no"}
# The e is that of 1e-05.
_NUMBER = re.compile(r"\d+e?")
# More digits than this may well be a key.
_MOST_DIGITS = 8
# Some variable or other always holds a value as short as 1.
_SHORTEST_TELLING_VARIABLE = 4
_START_OF_PATH = r"(?<![\w/.-])"
_PART_OF_PATH = r"""/[^\s/;,:"']+"""


@dataclass(frozen=True)
class Disclosure:
    root: Path | None = None
    #: The setting `secrets`: globs for the names whose values are never disclosed, and may change.
    listed: Sequence[str] = ()
    #: The text of the test's own files and settings.
    sources: str = field(default="", repr=False)

    @classmethod
    def of(cls, root: Path, listed: Sequence[str], test_file: Path | None = None) -> Self:
        """Read the project's settings, a test's file, and each conftest.py above that."""
        files = [root / "pyproject.toml"]
        texts = []
        if test_file:
            folders = [folder for folder in test_file.parents if folder.is_relative_to(root)]
            files += [test_file, *(folder / "conftest.py" for folder in folders)]
            texts.append(os.path.relpath(test_file, root))
        for file in files:
            with contextlib.suppress(OSError):
                texts.append(file.read_text("utf-8", errors="replace"))
        return cls(root, tuple(listed), "\n".join(texts))

    def with_known(self, texts: Iterable[str]) -> Self:
        """Return a copy for which these texts are no secret either."""
        return replace(self, sources="\n".join([self.sources, *texts]))

    def allows(self, name: str, text: str) -> bool:
        """Tell whether the `portable` form of the option `name` may be stored and shown."""
        if self.lists(name, text):
            return False
        text = self.portable(text)
        if self._spells_out(text) or (_FLAG.fullmatch(text) and text not in os.environ.values()):
            return True
        text = text.replace(PROJECT, "/").replace(TEMPORARY, "/")
        words = _WORD.findall(text)
        if not words:
            return len(text) < SHORTEST_MASKED
        if self._holds_a_variable(text, words):
            return False
        unknown = self._unknown(words)
        are_numbers = all(_NUMBER.fullmatch(word) for word in unknown)
        return are_numbers and sum(map(len, unknown)) <= _MOST_DIGITS

    def lists(self, name: str, text: str) -> bool:
        """Tell whether `secrets` names an option, one inside its text, or a variable it holds."""
        if not self.listed:
            return False
        inner_names = re.findall(r"([\w.-]+)[\"']?\s*[=:]", text)
        if any(map(self._is_listed, [name, *inner_names])):
            return True
        for value in self.listed_variables():
            if value == text or (len(value) >= _SHORTEST_TELLING_VARIABLE and value in text):
                return True
        return False

    def listed_variables(self) -> dict[str, str]:
        """Return the host's variables that `secrets` names, as a map from value to name."""
        return {value: name for name, value in os.environ.items() if self._is_listed(name)}

    def secrets_in(self, name: str, text: str) -> dict[str, str]:
        """Map what has to be masked of an option to its name. A program may echo just one word."""
        if self.allows(name, text):
            return {}
        short_words = []
        for word in self._unknown(_WORD.findall(self.portable(text))):
            if len(word) < MASKED_PART:
                short_words.append(word)
        return dict.fromkeys([text, *short_words], name or "argument")

    def variables_in(self, text: str) -> list[str]:
        """List the values of the host's variables that a text holds, and that the test does not."""
        values = []
        for name, value in (ENVIRONMENT_AT_START | dict(os.environ)).items():
            # A short value, such as a user's name, can be in a text by chance.
            is_telling = len(value) >= MASKED_PART or self._spells_out(name)
            if is_telling and len(value) >= _SHORTEST_TELLING_VARIABLE and value in text:
                values.append(value)
        return [value for value in values if not self._spells_out(value)]

    def portable(self, text: str) -> str:
        """Put a mark in place of the folders that differ between machines and between runs."""
        if "/" not in text or self._spells_out(text):
            return text
        if self.root and self.root.name:
            root = re.escape(self.root.as_posix())
            text = re.sub(rf"{_START_OF_PATH}{root}(?![\w.-])", PROJECT, text)
        for folder in {tempfile.gettempdir(), os.path.realpath(tempfile.gettempdir())}:
            # Only the last part of such a path is the same in the next run.
            temporary = rf"{_START_OF_PATH}{re.escape(folder)}{_PART_OF_PATH}({_PART_OF_PATH})*"
            text = re.sub(temporary, rf"{TEMPORARY}\1", text)
        return text

    def _is_listed(self, name: str) -> bool:
        plain_name = name.lstrip("-").lower()
        return any(
            fnmatch.fnmatchcase(plain_name, glob.lstrip("-").lower()) for glob in self.listed
        )

    def _spells_out(self, text: str) -> bool:
        if text not in self.sources:
            return False
        return re.search(rf"(?<!\w){re.escape(text)}(?!\w)", self.sources) is not None

    @functools.cached_property
    def _known_words(self) -> set[str]:
        return set(_WORD.findall(self.sources))

    def _unknown(self, words: Iterable[str]) -> list[str]:
        unspelt = [word for word in words if word not in self._known_words]
        return [word for word in unspelt if word.lower() not in _SWITCHES]

    def _holds_a_variable(self, text: str, words: Sequence[str]) -> bool:
        """Tell whether a part of a text is likely to have come from the host's environment."""
        telling = [word for word in self._unknown(words) if len(word) >= _SHORTEST_TELLING_VARIABLE]
        for name, value in (ENVIRONMENT_AT_START | dict(os.environ)).items():
            if any(word in value for word in telling) and self._spells_out(name):
                return True
            if len(value) >= _SHORTEST_TELLING_VARIABLE and value.lower() not in _SWITCHES:
                is_held = value in text
            else:
                is_held = value in (text, *words) and self._spells_out(name)
            if is_held and not self._spells_out(value):
                return True
        return False
