"""Which options and variables are secret, and keeping their values out of text."""

import fnmatch
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

# Matched against a name's words, so that max_tokens and tokenizer_path are not taken for secrets.
_CREDENTIAL = re.compile(
    r"""(^|_)(secrets?|pass(word|wd|phrase)|credentials?)(_|$)
    | (^|_)(auth|authorization|licen[sc]e|pwd)$ | password$
    | (^|(^|_)(api|access|private|licen[sc]e|auth|(en|de)cryption|signing|ssh|model)_?)key(_id)?$
    | (^|_)(api|access|auth)token$
    | ^(?!(.*_)?(bos|eos|pad|unk|sep|cls|mask|start|stop|first|last|per|max|min|num)_token$)
      (.*_)?token$""",
    re.VERBOSE,
)
_LOGIN = re.compile(r"//([^/\s]{1,500})@")
_INNER = re.compile(r"(?<![\w.-])([\w.-]{1,80})[\"']? ?[=:] ?[\"']?([^\s;,&\"']+)")


def is_credential(name: str) -> bool:
    """Whether the name plainly is that of a password, a token or a key."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    return _CREDENTIAL.search("_".join(words)) is not None


def is_listed(name: str, listed: Iterable[str]) -> bool:
    """`listed` is the `secrets` setting."""
    own = name.lstrip("-").lower()
    return any(fnmatch.fnmatchcase(own, g.lstrip("-").lower()) for g in listed)


def secrets_in(name: str, value: str, listed: Sequence[str]) -> dict[str, str]:
    """From each secret text in an option to its name. An option may hold options, or a URL."""
    found = {}
    for key, text in [(name, value), *_INNER.findall(value)]:
        if key and (is_credential(key) or is_listed(key, listed)):
            found[text] = key
    return found | {login.rpartition(":")[2]: name for login in _LOGIN.findall(value)}


def flags(words: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """For each word of a command line: the flag that it belongs to, its start, and its value."""
    for before, word in zip(["", *words], words, strict=False):
        if before.startswith("-") and "=" not in before and not word.startswith("--"):
            yield before.lstrip("-"), "", word
        elif found := re.fullmatch(r"(-*([\w.-]+)=)(.*)", word, re.DOTALL):
            yield found[2], found[1], found[3]
        else:
            yield "", "", word


def masked(text: str, values: Mapping[str, str]) -> str:
    """The text with no login in a URL, and with its name in place of each value."""
    for value in sorted(values, key=len, reverse=True):
        # One or two characters cannot be told from the rest of a message.
        forms = {value, json.dumps(value)[1:-1], repr(value)[1:-1]} if value[2:] else set()
        for form in sorted(forms, key=len, reverse=True):
            pattern = re.escape(form) if form[5:] else rf"(?<![\w.]){re.escape(form)}(?!\.?\w)"
            text = re.sub(pattern, f"${values[value]}".replace("\\", ""), text)
    return _LOGIN.sub("//", text)


def long_values(env: Mapping[str, str]) -> dict[str, str]:
    """Any variable may hold a secret, but short values such as 1 or true would match all over."""
    return {value: name for name, value in env.items() if value[5:]}
