"""Which options and variables are secret, and keeping their values out of text."""

import fnmatch
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

# One or two characters cannot be told from the rest of a message.
SHORTEST_MASKED = 3
# A shorter value, such as 1 or true, would also match inside other words and numbers.
_SHORTEST_DISTINCTIVE = 6

# Matched against a name's words, in lower case and joined by underscores, so that max_tokens and
# tokenizer_path are not taken for secrets.
_CREDENTIAL = re.compile(
    r"""
    # In any place: client_secret_file, db_passwd
    (^|_)(secrets?|pass(word|wd|phrase)|credentials?)(_|$)
    # As the last word: proxy_auth, sdk_license
    | (^|_)(auth|authorization|licen[sc]e|pwd)$
    # pgpassword
    | password$
    # key, apikey, aws_access_key_id, but not cache_key
    | (^|(^|_)(api|access|private|licen[sc]e|auth|(en|de)cryption|signing|ssh|model)_?)key(_id)?$
    # apitoken
    | (^|_)(api|access|auth)token$
    # token, hf_token, but not a language model's eos_token
    | ^(?!(.*_)?(bos|eos|pad|unk|sep|cls|mask|start|stop|first|last|per|max|min|num)_token$)
      (.*_)?token$
    """,
    re.VERBOSE,
)
# Between the words of apiKey.
_CAMEL_CASE_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])")
# The user:password of https://user:password@host
_LOGIN = re.compile(r"//(?P<login>[^/\s]{1,500})@")
# An option inside another's value, as in a=1;token=abc or {"token": "abc"}
_INNER_OPTION = re.compile(
    r"(?<![\w.-])(?P<name>[\w.-]{1,80})[\"']? ?[=:] ?[\"']?(?P<value>[^\s;,&\"']+)"
)
# --flag=value, or NAME=value
_ASSIGNMENT = re.compile(r"(?P<start>-*(?P<flag>[\w.-]+)=)(?P<value>.*)", re.DOTALL)


class Word(NamedTuple):
    """A word of a command line, which is `start` followed by `value`."""

    #: The flag that the value belongs to, without its dashes. Empty if there is none.
    flag: str
    #: Such as "--token=". Empty if the whole word is the value.
    start: str
    value: str


def is_credential(name: str) -> bool:
    """Tell whether the name plainly is that of a password, a token or a key."""
    snake_case = _CAMEL_CASE_BREAK.sub("_", name).lower()
    words = re.findall(r"[a-z]+", snake_case)
    return _CREDENTIAL.search("_".join(words)) is not None


def is_listed(name: str, listed: Iterable[str]) -> bool:
    """Tell whether a glob of `listed`, which is the `secrets` setting, matches the name."""
    plain_name = _without_dashes_or_case(name)
    return any(fnmatch.fnmatchcase(plain_name, _without_dashes_or_case(glob)) for glob in listed)


def _without_dashes_or_case(name: str) -> str:
    return name.lstrip("-").lower()


def secrets_in(name: str, value: str, listed: Sequence[str]) -> dict[str, str]:
    """Map each secret text in an option to its name. An option may hold options, or a URL."""
    options = [(name, value), *_INNER_OPTION.findall(value)]
    secrets = {}
    for option_name, text in options:
        if option_name and (is_credential(option_name) or is_listed(option_name, listed)):
            secrets[text] = option_name
    for login in _LOGIN.findall(value):
        password = login.rpartition(":")[2]
        secrets[password] = name
    return secrets


def flags(words: Sequence[str]) -> Iterator[Word]:
    """Yield each word of a command line with the flag that it belongs to."""
    previous = ""
    for word in words:
        follows_flag = previous.startswith("-") and "=" not in previous
        if follows_flag and not word.startswith("--"):
            yield Word(flag=previous.lstrip("-"), start="", value=word)
        elif assignment := _ASSIGNMENT.fullmatch(word):
            yield Word(assignment["flag"], assignment["start"], assignment["value"])
        else:
            yield Word(flag="", start="", value=word)
        previous = word


def masked(text: str, values: Mapping[str, str]) -> str:
    """Return the text with $NAME in place of each secret, and with no login in a URL.

    `values` maps each secret to its name.
    """
    # The longest go first, as one secret may hold another.
    for value in sorted(values, key=len, reverse=True):
        if len(value) < SHORTEST_MASKED:
            continue
        # re.sub would take a backslash for the start of an escape.
        placeholder = f"${values[value]}".replace("\\", "")
        for spelling in _spellings(value):
            text = re.sub(_pattern_for(spelling), placeholder, text)
    return _LOGIN.sub("//", text)


def _spellings(value: str) -> list[str]:
    """List a value as it is and as JSON and Python quote it, the longest first."""
    in_json = json.dumps(value)[1:-1]
    in_python = repr(value)[1:-1]
    return sorted({value, in_json, in_python}, key=len, reverse=True)


def _pattern_for(secret: str) -> str:
    """Return a pattern that finds a long secret anywhere, and a short one only as a whole word."""
    if len(secret) >= _SHORTEST_DISTINCTIVE:
        return re.escape(secret)
    return rf"(?<![\w.]){re.escape(secret)}(?!\.?\w)"


def long_values(env: Mapping[str, str]) -> dict[str, str]:
    """Map each value that is long enough to mask to its name: any variable may hold a secret."""
    return {value: name for name, value in env.items() if len(value) >= _SHORTEST_DISTINCTIVE}
