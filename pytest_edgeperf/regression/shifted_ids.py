"""Ids such as model0 and model1 shift when a parameter before them is added or removed."""

from collections.abc import Container, Iterable

from pytest_edgeperf.baselines.siblings import Outline


def why_shifted(
    stored: Outline, today: Outline, siblings: Iterable[Outline], all_ids: Container[str]
) -> str | None:
    """Say what shows that a test's baseline is that of another of its parameters, if anything.

    `siblings` are what is stored for the other parameters, and `all_ids` the tests of today.
    """
    is_same_file = stored.is_of_same_file(today)
    has_other_parameters = bool(stored.parameters) and stored.parameters != today.parameters
    is_alike = is_same_file and stored.options == today.options and not has_other_parameters
    if is_alike and (stored.parameters or not today.parameters or stored.sha256 == today.sha256):
        return None
    for sibling in siblings:
        test = sibling.key.test
        if has_other_parameters and sibling.parameters == today.parameters:
            return (
                f"what is stored for this test is of {stored.file} with other parameters, while "
                f"today's are stored for {test}"
            )
        if has_other_parameters and test not in all_ids:
            return f"this test's parameters have changed, and {test} is gone"
        if not sibling.is_of_same_file(today):
            continue
        if not is_same_file:
            return (
                f"what is stored for this test is of {stored.file}, while today's {today.file} is "
                f"stored for {test}"
            )
        if sibling.options != today.options:
            continue
        if stored.options != today.options:
            return (
                f"what is stored for this test is of other options, while today's {today.file} is "
                f"stored for {test}"
            )
        if today.sha256 == sibling.sha256 and today.sha256 != stored.sha256:
            return f"today's {today.file} is the very model that is stored for {test}"
    return None
