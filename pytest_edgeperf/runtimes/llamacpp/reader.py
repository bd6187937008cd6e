"""Builds a Profile from llama-bench's tests, each of which becomes a phase."""

from collections.abc import Sequence

from pytest_edgeperf.extend import Profile, Samples, TraceError
from pytest_edgeperf.runtimes.llamacpp.output import Test

_SEPARATE_TESTS_NOTE = (
    "llama-bench times each phase in a test of its own, and no ops. The total is their sum."
)
_AVERAGED_NOTE = (
    "Its table has only the mean of the rates, which overstates noisy ones: use -o json."
)


def to_profile(tests: Sequence[Test], name: str) -> Profile:
    """Return the profile of the tests in one output, which messages call `name`.

    The first test of a prompt alone is the prefill, and the first of generation alone is the
    decode. The total is their sum. Any other test is a phase that goes by its own name.
    """
    _refuse_repeated_tests(tests, name)
    if len({len(test.times.values) for test in tests}) > 1:
        raise TraceError(f"the tests in {name} were not all repeated equally often")

    prefill_and_decode = _prefill_and_decode(tests)
    main_tests = prefill_and_decode or {tests[0].name: tests[0]}
    other_tests = [test for test in tests if test not in main_tests.values()]

    phases = {phase: test.times for phase, test in main_tests.items()}
    for test in other_tests:
        phases[test.name] = test.times

    notes = [_SEPARATE_TESTS_NOTE]
    if tests[0].times.stated is not None:
        notes.append(_AVERAGED_NOTE)
    if other_tests:
        for phase, test in main_tests.items():
            notes.append(f"The phase {phase} is its test {test.name}.")

    profile = Profile(
        runtime="llamacpp",
        ops=(),
        total=Samples.summed([test.times for test in main_tests.values()]),
        traced_total=None,
        phases=phases,
        inputs=(" and ".join(test.name for test in main_tests.values()),),
        notes=tuple(notes),
    )
    tokens = {phase: test.prompt + test.generated for phase, test in prefill_and_decode.items()}
    return profile.with_rates(**tokens)


def _refuse_repeated_tests(tests: Sequence[Test], name: str) -> None:
    """Raise TraceError if two tests have one name, and say which settings tell the tests apart."""
    if len({test.name for test in tests}) == len(tests):
        return
    differing = []
    for key, value in tests[0].settings.items():
        if any(test.settings.get(key) != value for test in tests):
            differing.append(key)
    how = f"which differ in {', '.join(differing)}" if differing else "with the same settings"
    raise TraceError(f"{name} holds several runs of one test, {how}: keep one of them")


def _prefill_and_decode(tests: Sequence[Test]) -> dict[str, Test]:
    """Return the test of each of those two phases, for each that has one."""
    prompt_tests = [test for test in tests if not test.generated]
    generation_tests = [test for test in tests if not test.prompt]
    phases = {}
    if prompt_tests:
        phases["prefill"] = prompt_tests[0]
    if generation_tests:
        phases["decode"] = generation_tests[0]
    return phases
