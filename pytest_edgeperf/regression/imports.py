"""How what a stored scenario imported differs from what today's does, and how it gets its own."""

from pytest_edgeperf.baselines.restoring import FindFile
from pytest_edgeperf.baselines.schema import Reference
from pytest_edgeperf.compare.comparison import Cause
from pytest_edgeperf.errors import CannotPair, RunnerError
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.request.imports import Imports

_SHORT_HASH = 8


def import_changes(reference: Reference, today: Imports) -> list[Cause]:
    """List each module and distribution that the old script imported, and that is another today."""
    if reference.imports is None:
        return []
    old = {file.name: file.sha256[:_SHORT_HASH] for file in reference.imports.files}
    new = {file.name: file.sha256[:_SHORT_HASH] for file in today.files}
    old |= reference.imports.distributions
    new |= today.distributions
    causes = []
    for name, version in old.items():
        if new.get(name) != version:
            causes.append(Cause("file", f"{name}={version}", f"{name}={new.get(name, 'absent')}"))
    return causes


def imports_to_pin(reference: Reference, today: Imports, find: FindFile) -> Imports:
    """Return what the old script has to be given, as the board's Python now has something else."""
    stored = reference.imports
    if stored is None:
        return Imports()
    distributions = {}
    for name, version in stored.distributions.items():
        if today.distributions.get(name) != version:
            distributions[name] = version
    todays_files = {(file.name, file.sha256) for file in today.files}
    if all((file.name, file.sha256) in todays_files for file in stored.files):
        return Imports(distributions)
    # A package is imported from one place, so it needs its unchanged modules too.
    return Imports(distributions, tuple(map(find, stored.files)))


def check_pinned(executor: Executor, reference: Reference) -> None:
    """Raise CannotPair unless the old script really imports what it was given."""
    assert reference.imports is not None
    try:
        from_the_board = executor.find_imports()
    except RunnerError as error:
        first_line = str(error).partition("\n")[0].removesuffix(".")
        raise CannotPair(f"what its script imported has changed, and {first_line}") from error
    found = {file.name for file in from_the_board.files} | from_the_board.distributions.keys()
    for cause in import_changes(reference, from_the_board):
        name = cause.before.rpartition("=")[0]
        if name in found:
            raise CannotPair(f"{name} has changed, and its script insists on today's")
