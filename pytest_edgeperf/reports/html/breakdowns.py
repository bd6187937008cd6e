"""Where a profile's time goes: by delegate, module, source line and native function."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pytest_edgeperf.profile.op import OPERATOR_CALL
from pytest_edgeperf.profile.summary import OpSummary, ProfileSummary
from pytest_edgeperf.reports.overview import Line
from pytest_edgeperf.reports.result import Result

Row = dict[str, Any]
_MOST_ROWS = 16
_NARROWEST_FRAME, _DEEPEST_FRAME = 0.3, 60


def traced(profile: ProfileSummary) -> float:
    top = sum(op.middle for op in profile.ops if op.parent is None)
    return (profile.traced_total.middle if profile.traced_total else top) or 1


def share(ops: Iterable[OpSummary], whole: float) -> float:
    """From each op's own share, which is also what messages and budgets give."""
    return sum(100 * op.middle / whole if op.share is None else op.share for op in ops)


def _time(ops: Iterable[OpSummary]) -> float:
    return sum(op.middle for op in ops)


def strip(profile: ProfileSummary) -> list[Row]:
    """The top-level ops in running order, with neighbours on the CPU taken together."""
    top = [op for op in profile.ops if op.parent is None]
    whole, segments = traced(profile), []
    for _, group in itertools.groupby(top, lambda op: op.kind == OPERATOR_CALL or op.id):
        ops = list(group)
        layers = [name for op in ops for name in op.layers or [op.layer or op.op]]
        on_cpu = ops[0].kind == OPERATOR_CALL
        segments.append(
            {
                "cpu": on_cpu,
                "place": "CPU" if on_cpu else ops[0].delegate or ops[0].op,
                "layers": " \N{HORIZONTAL ELLIPSIS} ".join(dict.fromkeys([layers[0], layers[-1]])),
                "time": _time(ops),
                "share": share(ops, whole),
            }
        )
    return segments


def modules(profile: ProfileSummary) -> list[Row]:
    """The costliest modules, each under the one that holds it."""
    held = defaultdict[tuple[str, ...], list[OpSummary]](list)
    for op, layer in ((op, op.layer) for op in profile.leaves if op.layer):
        separator = "/" if "/" in layer else "."
        parts = layer.strip("/").split(separator)
        for depth in range(1, len(parts) + 1):
            held[tuple(separator.join(parts[: n + 1]) for n in range(depth))].append(op)
    times = {path: _time(ops) for path, ops in held.items()}
    # A module with one timed part says no more than that part.
    sole = {path[:-1] for path, time in times.items() if times.get(path[:-1]) == time}
    shown = sorted(times.keys() - sole, key=lambda path: (-times[path], path))[:_MOST_ROWS]
    shown.sort(key=lambda path: [(-times[path[: n + 1]], path[n]) for n in range(len(path))])
    whole = traced(profile)
    return [
        {
            "name": path[-1],
            "depth": sum(path[:n] in shown for n in range(len(path))),
            "time": times[path],
            "share": share(held[path], whole),
        }
        for path in shown
    ]


def lines(profile: ProfileSummary, result: Result) -> list[Row]:
    held, whole = defaultdict[Line, list[OpSummary]](list), traced(profile)
    for op in profile.leaves:
        if line := Line.of(op.source, result):
            held[line].append(op)
    return [
        {"line": line, "time": _time(ops), "share": share(ops, whole)}
        for line, ops in sorted(held.items(), key=lambda own: -_time(own[1]))[:_MOST_ROWS]
    ]


def flames(stacks: Mapping[str, int]) -> list[Row]:
    """The frames of a flame graph, with their places in percent."""
    scale = 100 / sum(stacks.values())

    def frames(tails: list[tuple[list[str], int]], depth: int, left: float) -> Iterator[Row]:
        widths: Counter[str] = Counter()
        for stack, count in tails:
            widths[stack[depth]] += count
        for name, count in sorted(widths.items()):
            if count * scale >= _NARROWEST_FRAME and depth < _DEEPEST_FRAME:
                yield {"name": name, "depth": depth, "left": left, "width": count * scale}
                deeper = [(s, n) for s, n in tails if s[depth] == name and s[depth + 1 :]]
                yield from frames(deeper, depth + 1, left)
            left += count * scale

    return list(frames([(stack.split(";"), count) for stack, count in stacks.items()], 0, 0.0))


def health(profile: ProfileSummary) -> dict[str, str]:
    """The range of each reading over the rounds."""
    seen: dict[str, list[Any]] = defaultdict(list)
    for reading in profile.health:
        for key, value in reading.items():
            seen[key] += [] if value is None or key == "tells_throttling" else [value]
    return {key.replace("_", " "): _span(values) for key, values in seen.items() if values}


def can_tell_throttling(profile: ProfileSummary) -> bool:
    return all(reading.get("tells_throttling") for reading in profile.health)


def _span(values: list[Any]) -> str:
    if all(type(value) in (int, float) for value in values):
        return " to ".join(dict.fromkeys(f"{end:g}" for end in (min(values), max(values))))
    words = ({True: "yes", False: "no"}[v] if type(v) is bool else str(v) for v in values)
    return ", ".join(dict.fromkeys(words))
