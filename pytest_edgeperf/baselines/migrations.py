"""How each earlier format of a baseline or a history record becomes the next.

All knowledge of earlier formats is here. A step works on plain JSON and uses nothing of the rest of
the package, so that it never has to change. Files are migrated as they are read, never on disk.
"""

import hashlib
import json
import re
import statistics
from collections.abc import Callable, Mapping
from typing import Any

Json = dict[str, Any]


class NewerFormat(ValueError):
    """A file was written by a later release."""


def upgrade_baseline(data: Json) -> Json:
    """Bring a baseline to today's format."""
    return _upgrade(data, _BASELINE_STEPS)


def upgrade_record(data: Json) -> Json:
    """Bring a history record to today's format, with the run that it holds."""
    record = _upgrade(data, _RECORD_STEPS)
    return record | {"run": upgrade_baseline(record["run"])}


def _upgrade(data: Json, steps: Mapping[int, Callable[[Json], Json]]) -> Json:
    latest = max(steps) + 1
    if data["format"] > latest:
        raise NewerFormat(f"has format {data['format']}: upgrade pytest-edgeperf to read it")
    for number in range(data["format"], latest):
        data = steps[number](data) | {"format": number + 1}
    return data


# Baseline 1 to 2

_COMMON_ARGUMENTS_IN_1 = {
    *("model", "runtime", "managed", "method", "threads", "rounds", "warmup", "iterations"),
    *("timeout", "duration", "samples", "shapes", "files", "custom_ops", "delegate"),
    *("delegate_options", "env", "dissect", "native", "runner", "runner_args", "runner_libraries"),
    *("reduced", "fingerprints", "generation", "models"),
}
_CODE_IN_1 = re.compile(r"\.(so[.\d]*|dylib|dll|py)$")


def _baseline_from_1(baseline: Json) -> Json:
    """Format 1 came in two forms, of which the earlier lacks `file` and `metrics`."""
    baseline = _with_usual_times(baseline)
    if not baseline["reference"]:
        return baseline
    reference = _reference_from_1(baseline["reference"])
    has_wide_integers = re.search(r"int(32|64)\[", " ".join(baseline["inputs"] or ()))
    reference["had_lengths_of_one"] = bool(has_wide_integers and not reference["inputs_digest"])
    metrics = dict(baseline.get("metrics", {}))
    metrics.setdefault("model_size", [_model_size_in_1(reference)])
    upgraded = baseline | {"reference": reference, "metrics": metrics}
    if not baseline.get("file"):
        upgraded |= {"file": reference["model"]["name"], "folder_known": False}
    return upgraded


def _with_usual_times(baseline: Json) -> Json:
    """Format 1 has only the figures of each round, and its medians pool all sets of inputs."""
    has_several_sets = len(baseline.get("inputs") or ()) > 1

    def with_usual(times: Json) -> Json:
        figures = times["low" if has_several_sets else "median"]
        known = [figure for figure in figures if figure is not None]
        return times | {"usual": statistics.median(known) if known else None}

    return baseline | {
        "total": with_usual(baseline["total"]),
        "traced_total": with_usual(baseline["traced_total"]),
        "phases": {name: with_usual(times) for name, times in baseline.get("phases", {}).items()},
        "ops": [op | {"times": with_usual(op["times"])} for op in baseline["ops"]],
    }


def _reference_from_1(old: Json) -> Json:
    """Format 1 lists every runtime's added arguments among the common ones, set or not."""
    reference: Json = {"added_arguments": {}}
    for name, value in old.items():
        if name in _COMMON_ARGUMENTS_IN_1:
            reference[name] = value
        elif name != "in_scenario" and value is not None and value is not False:
            reference["added_arguments"][name] = value

    reference |= _withheld_texts_in_1(old)
    reference["unvetted"] = True
    reference["inputs_digest"] = _digest_of_inputs_in_1(reference.pop("samples", []), old)
    reference["models"] = {}
    for name, model in old.get("models", {}).items():
        reference["models"][name] = _reference_from_1(model)
    if reference["models"]:
        reference["imports"] = None
    return reference


def _withheld_texts_in_1(old: Json) -> Json:
    """Format 1 has a fingerprint in place of each variable, and null for a secret option."""
    fingerprints = dict(old.get("fingerprints", {}))
    options = dict(old.get("delegate_options", {}))
    for name, value in options.items():
        if value is None:
            options[name] = "<withheld>"
            # Its earlier form leaves secrets out with no fingerprint.
            fingerprints.setdefault(f"delegate_options[{name!r}]", None)
    variables = {}
    for name, fingerprint in old.get("env", {}).items():
        variables[name] = "<withheld>"
        fingerprints[f"env[{name!r}]"] = fingerprint or None
    return {"delegate_options": options, "env": variables, "fingerprints": fingerprints}


def _digest_of_inputs_in_1(samples: list[Json], old: Json) -> str | None:
    given = [sample["sha256"] for sample in samples]
    if old.get("generation"):
        given += old["generation"].get("prompt") or []
    if not given:
        return None
    return hashlib.sha256(json.dumps(given).encode()).hexdigest()[:16]


def _model_size_in_1(reference: Json) -> float:
    """Add up the sizes of a reference's models and of their other files, unless those are code."""
    models = list(reference["models"].values()) or [reference]
    other_sizes = {}
    for request in (reference, *models):
        for file in request.get("files", []):
            if not _CODE_IN_1.search(file["name"]):
                other_sizes[file["name"], file["sha256"]] = file["size"]
    return float(sum(model["model"]["size"] for model in models) + sum(other_sizes.values()))


# Record 1 to 2


def _record_from_1(record: Json) -> Json:
    """Format 1 tells how a run ended by its verdict alone."""
    verdict = record["verdict"]
    return record | {"failed": verdict == "regressed", "is_update": verdict == "recorded"}


#: By the number of a format, what turns it into the next.
_BASELINE_STEPS = {1: _baseline_from_1}
_RECORD_STEPS = {1: _record_from_1}
