"""What several commands print or write."""

import contextlib
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_edgeperf.atomic import write_text
from pytest_edgeperf.baselines.schema import DAMAGE
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.reports.show import show

# Of what commands print with --json. A profile has a version of its own.
_FORMAT = 1


def print_json(data: Mapping[str, object]) -> None:
    print(json.dumps({"format": _FORMAT, **data}, indent=1))


def print_profile(profile: Profile, as_json: bool) -> None:
    if as_json:
        print(json.dumps(ProfileSummary.of(profile).to_json(), indent=1))
    else:
        print(show(profile))


def warn(text: str) -> None:
    print(f"edgeperf: warning: {text}", file=sys.stderr)


@contextlib.contextmanager
def blaming_file(name: str) -> Iterator[None]:
    """Turn the errors that a damaged file causes, as it is read or shown, into a UsageError."""
    from jinja2 import UndefinedError

    try:
        yield
    except (*DAMAGE, ArithmeticError, UndefinedError) as error:
        raise UsageError(f"{name} is damaged ({type(error).__name__}: {error})") from error


def write(path: str | None, text: str) -> None:
    """Write a file and print its path. Without a path, print the text itself."""
    if path is None:
        sys.stdout.write(text)
    else:
        write_text(Path(path), text)
        print(path)
