"""What pytest knows of one test besides its id."""

from dataclasses import dataclass
from pathlib import Path

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.request.request import Request


class SecretInName(UsageError):
    """A test may not be shown by its whole id."""


@dataclass(frozen=True)
class Case:
    file: Path | None = None
    #: The command that runs it alone, on its board.
    command: str = "pytest"
    #: The part of its id that its parameters gave.
    parameter_ids: str = ""
    #: A fingerprint of the parameters that pytest only numbered, as in model0. None without any.
    numbered_parameters: str | None = None
    #: The ids of all the tests that its function gives on this board.
    all_ids: frozenset[str] = frozenset()

    @property
    def update_command(self) -> str:
        return f"{self.command} --edgeperf-update"

    def check_names_hold_no_secret(self, request: Request, profile_name: str | None) -> None:
        """Refuse a test whose id or name would carry a variable into baselines and reports."""
        names = f"{self.parameter_ids} {profile_name or ''}"
        for secret, option in request.secret_values().items():
            for value in request.disclosure.variables_in(secret):
                # pytest escapes what it puts into an id.
                if value in names or value.encode("unicode_escape").decode() in names:
                    raise SecretInName(
                        f"this test's id or name= holds the value of {option}, which comes from "
                        "the environment. Both are stored and shown as they are, so name the "
                        "parameters with ids=."
                    )
