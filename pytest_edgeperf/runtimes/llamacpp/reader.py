"""A Profile from llama-bench's JSON, JSON lines or Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_edgeperf.extend import Profile, Samples, TraceError
from pytest_edgeperf.formats.text import documents

_OBJECT = r'\{\s*"(avg_ns|build_commit|samples_.s)"'
_HEADER = re.compile(r"^[ \t]*\|?[^\n]*\|\s*test\s*\|\s*t/s\b[^\n]*$", re.MULTILINE | re.IGNORECASE)
_TEST = re.compile(r"(?:pp ?(\d+))?\+?(?:tg ?(\d+))?(?: ?@ ?d(\d+))?")
_OF_ONE_TEST = re.compile(r"n_(prompt|gen|depth)|test_time|(avg|stddev|samples)_.s")
_APART = "llama-bench times each phase in a test of its own, and no ops. The total is their sum."
_AVERAGED = "Its table has only the mean of the rates, which overstates noisy ones: use -o json."


@dataclass(frozen=True)
class Test:
    prompt: int
    generated: int
    depth: int
    times: Samples
    #: The model, the threads and all else that it ran with.
    settings: Mapping[str, object]

    def __str__(self) -> str:
        parts = f"pp{self.prompt}" * bool(self.prompt), f"tg{self.generated}" * bool(self.generated)
        return "+".join(filter(None, parts)) + f" @ d{self.depth}" * bool(self.depth)


def is_output(text: str) -> bool:
    return ('"n_gen"' in text and '"n_prompt"' in text) or (
        "t/s" in text.lower() and bool(_HEADER.search(text))
    )


def read_tests(text: str, name: str) -> list[Test]:
    header = None if '"n_gen"' in text else _HEADER.search(text)
    tests = list(_rows(text, header, name) if header else _objects(text, name))
    if not tests:
        raise TraceError(f"{name} holds no finished test")
    return tests


def to_profile(tests: Sequence[Test], name: str) -> Profile:
    """The first test of each kind is its phase. Any other is a phase that goes by its own name."""
    if len(set(map(str, tests))) < len(tests):
        keys = [
            key
            for key, own in tests[0].settings.items()
            if any(t.settings.get(key) != own for t in tests)
        ]
        how = f"which differ in {', '.join(keys)}" if keys else "with the same settings"
        raise TraceError(f"{name} holds several runs of one test, {how}: keep one of them")
    firsts = {
        "prefill": next((test for test in tests if not test.generated), None),
        "decode": next((test for test in tests if not test.prompt), None),
    }
    main = {phase: test for phase, test in firsts.items() if test} or {str(tests[0]): tests[0]}
    others = {str(test): test for test in tests if test not in main.values()}
    if len({len(test.times.values) for test in tests}) > 1:
        raise TraceError(f"the tests in {name} were not all repeated equally often")
    notes = [_APART, *[_AVERAGED] * (tests[0].times.stated is not None)]
    notes += [f"The phase {phase} is its test {test}." for phase, test in main.items() if others]
    profile = Profile(
        runtime="llamacpp",
        ops=(),
        total=Samples.summed([test.times for test in main.values()]),
        traced_total=None,
        phases={phase: test.times for phase, test in (main | others).items()},
        inputs=(" and ".join(map(str, main.values())),),
        notes=tuple(notes),
    )
    return profile.with_rates(
        **{p: test.prompt + test.generated for p, test in firsts.items() if test}
    )


def _objects(text: str, name: str) -> Iterator[Test]:
    if re.search(rf"\[\s*{_OBJECT}", text) and not re.search(r"\}\s*\]", text):
        raise TraceError(f"{name} is cut short in the middle of its JSON")
    for own in documents(text, _OBJECT, name):
        times = Samples.of([float(ns) / 1000 for ns in own["samples_ns"]])
        mean = float(own["avg_ns"]) / 1000
        if not own["samples_ns"] or abs(times.statistic("mean") / mean - 1) > 0.01:
            raise TraceError(f"the samples of a test in {name} do not agree with its own average")
        settings = {key: value for key, value in own.items() if not _OF_ONE_TEST.fullmatch(key)}
        sizes = own["n_prompt"], own["n_gen"], own.get("n_depth", 0)
        prompt, generated, depth = map(int, sizes)
        yield Test(prompt, generated, depth, times, settings)


def _rows(text: str, header: re.Match[str], name: str) -> Iterator[Test]:
    titles = [title.lower() for title in _cells(header[0])]
    for line in text[header.end() :].split("\n"):
        cells = _cells(line)
        if not re.search(r"\|\s*(pp|tg) ?\d", line):
            continue
        row = dict(zip(titles, cells, strict=False))
        test = _TEST.fullmatch(row.pop("test", ""))
        rate = re.fullmatch(r"(\d+\.\d\d) *[^\d.,]+[\d.]+", row.pop("t/s", ""))
        if len(cells) != len(titles) or not (test and rate and float(rate[1])):
            raise TraceError(
                f"{name} has a row that is cut short or damaged: {line.strip()[-100:]}"
            )
        prompt, generated, depth = (int(own or 0) for own in test.groups())
        yield Test(
            prompt,
            generated,
            depth,
            Samples.average(1e6 * (prompt + generated) / float(rate[1])),
            row,
        )


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().strip("|").split("|")]
