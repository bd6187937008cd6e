"""What several commands print or write."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from pytest_edgeperf.atomic import write_text
from pytest_edgeperf.baselines.schema import DAMAGE
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.reports.show import show


def print_profile(profile: Profile, as_json: bool) -> None:
    print(json.dumps(ProfileSummary.of(profile).to_json(), indent=1) if as_json else show(profile))


@contextlib.contextmanager
def damage_to(name: str) -> Iterator[None]:
    from jinja2 import UndefinedError

    try:
        yield
    except (*DAMAGE, ArithmeticError, UndefinedError) as error:
        raise UsageError(f"{name} is damaged ({type(error).__name__}: {error})") from error


def write(name: str | None, text: str) -> None:
    if name is None:
        sys.stdout.write(text)
    else:
        write_text(Path(name), text)
        print(name)
