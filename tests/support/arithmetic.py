"""What a reader with a calculator would find wrong in a result's JSON, or in a message."""

import math
import re

_MICROSECONDS = {"ns": 1e-3, "us": 1, "ms": 1e3, "s": 1e6}
_TIME = r"([\d.]+) (ns|us|ms|s)\b"
_CHANGE = r"([+-][\d.]+)%(?:, between ([+-][\d.]+)% and ([+-][\d.]+)%)?"
_BEFORE_FIRST = re.compile(rf"{_TIME}(?: -> | +){_TIME} +\(?{_CHANGE}")
_AFTER_FIRST = re.compile(rf"takes {_TIME}, (?:up|down) from {_TIME} \({_CHANGE}")
# Each of two times is printed with three digits.
_ROUNDING = 0.0101


def faults_in_text(text):
    """List each printed change that does not follow from its times, or is not in its interval."""
    faults = []
    for pattern in (_BEFORE_FIRST, _AFTER_FIRST):
        for match in pattern.finditer(text):
            before = float(match[1]) * _MICROSECONDS[match[2]]
            after = float(match[3]) * _MICROSECONDS[match[4]]
            if pattern is _AFTER_FIRST:
                before, after = after, before
            ratio = 1 + float(match[5]) / 100
            last_digit = 0.0005 if "." in match[5] else 0.005
            if abs(after / before - ratio) > _ROUNDING * ratio + last_digit:
                faults.append(f"the change does not follow: {match[0]}")
            if match[6] and not float(match[6]) <= float(match[5]) <= float(match[7]):
                faults.append(f"the change is outside its interval: {match[0]}")
    return faults


def faults_in_result(result):
    """List the contradictions in the JSON of one live result that was compared."""
    return [
        *_faults_of_changes(result),
        *_faults_of_layers(result),
        *_faults_of_rows(result["profile"]),
        *_second_values(result),
    ]


def _faults_of_changes(result):
    everything = [result["total"], *result["findings"], *result["phases"].values()]
    for figures in [*everything, *result["metrics"].values()]:
        before, after, change = figures["before"], figures["after"], figures["change"]
        if figures.get("type") == "partitions":
            continue
        if not before or after is None:
            if change is not None:
                yield f"a change of nothing: {figures}"
        elif not math.isclose(after / before - 1, change, abs_tol=1e-9):
            yield f"the change does not follow: {figures}"
        elif figures["interval"] and not figures["interval"][0] <= change <= figures["interval"][1]:
            yield f"the change is outside its interval: {figures}"


def _faults_of_layers(result):
    total = result["total"]
    for finding in result["findings"]:
        if finding["op"] and not finding["statistic"]:
            for side in ("before", "after"):
                if (finding[side] or 0) > total[side]:
                    yield f"a layer exceeds its total {total[side]}: {finding}"
    for side in ("before", "after"):
        if sum(phase[side] for phase in result["phases"].values()) > 1.001 * total[side]:
            yield f"the phases exceed their total {total[side]}: {result['phases']}"
    top_level = [op["id"] for op in result["profile"]["ops"] if op["parent"] is None]
    has_same_ops = all(finding["type"] != "removed" for finding in result["findings"])
    if has_same_ops and result["outside_ops"] and set(top_level) <= result["op_times"].keys():
        rows = sum(result["op_times"][op_id][0] for op_id in top_level) + result["outside_ops"][0]
        if abs(rows / total["before"] - 1) > 0.02:
            yield f"the old rows add up to {rows}, and not to {total['before']}"


def _faults_of_rows(profile):
    total = profile["total"]["usual"]
    timed = [op for op in profile["ops"] if op["usual"] is not None]
    rows = sum(op["usual"] for op in timed if op["parent"] is None)
    rows += profile["unaccounted"]["usual"]
    if abs(rows / total - 1) > 0.02:
        yield f"the rows add up to {rows}, and not to {total}"
    for op in timed:
        if not math.isclose(op["share"], 100 * op["usual"] / total, abs_tol=1e-6):
            yield f"the share of {op['id']} does not follow from its time"


def _second_values(result):
    """Find statistics that have one value in the verdict, and another in a table or a budget."""
    profile = result["profile"]
    usual_times = {op["id"]: op["usual"] for op in profile["ops"]}
    values = [("the total", result["total"]["after"], profile["total"]["usual"])]
    for name, phase in result["phases"].items():
        values.append((name, phase["after"], profile["phases"][name]["usual"]))
    for finding in result["findings"]:
        if finding["op_id"] and finding["after"] and not finding["statistic"]:
            values.append((finding["layer"], finding["after"], usual_times[finding["op_id"]]))
    for name, metric in result["metrics"].items():
        if profile.get(name):
            values.append((name, metric["after"], profile[name]["median"]))
    for budget in result["budgets"]:
        if budget["subject"] == "total" and budget["statistic"] in profile["total"]:
            values.append(("a budget", budget["measured"], profile["total"][budget["statistic"]]))
    for name, one, other in values:
        if not math.isclose(one, other, rel_tol=1e-6):
            yield f"{name} is both {one} and {other}"
