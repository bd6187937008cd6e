"""Puts several profiles of one board in order, each with its memory, size and output error."""

import functools
import re
from collections.abc import Mapping
from dataclasses import replace

from pytest_edgeperf.baselines.fingerprints import digest_of_inputs
from pytest_edgeperf.compare.outputs import Closeness, output_errors
from pytest_edgeperf.compare.ranking import Place
from pytest_edgeperf.errors import CheckFailed, RunnerError, UsageError
from pytest_edgeperf.profile.metric import (
    BUILT_IN_METRICS,
    CPU_TIME,
    MODEL_SIZE,
    PEAK_MEMORY,
    Metric,
)
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.outputs import OtherModel, outputs_beside
from pytest_edgeperf.schedule.pairs import PairPlanner
from pytest_edgeperf.schedule.ranking import Order, Ranked
from pytest_edgeperf.schedule.scheduler import pursue

#: The difference up to which variants are tied by default.
TIE = "2%"
MOST_VARIANTS = 32


def rank(variants: Mapping[str, Candidate], tolerance: str) -> Ranked:
    """Measure the variants side by side. Changes and errors are against the first of them."""
    limit = Quantity.parse(tolerance, "%").value / 100
    _check_can_be_ranked(variants)
    candidates = list(variants.values())
    first = candidates[0]
    planners = [PairPlanner(candidate.profile, None, in_turns=True) for candidate in candidates]
    seconds_of_set = sum(planner.seconds_of_pair / 2 for planner in planners)
    places, notes, rounds = pursue(
        [candidate.side for candidate in candidates],
        functools.partial(Order, list(variants), limit, seconds_of_set),
        f"ranking on {first.side.executor.board.name}",
        called="variants",
    )
    for candidate, own_rounds in zip(candidates, rounds, strict=True):
        # Only these met the same noise as the others', and a variant is to have one time.
        assert candidate.body
        candidate.body.replace_times(own_rounds)
    sizes = {_input_sizes(candidate) for candidate in candidates if candidate.profile.inputs}
    if len(sizes) > 1:
        notes.append("The variants take inputs of different sizes.")
    scored = [candidate.request for candidate in candidates if candidate.profile.scores]
    if len({digest_of_inputs(request) for request in scored}) > 1:
        notes.append("The scores are of different samples.")
    return Ranked([_completed(place, variants[place.variant], first) for place in places], notes)


def _check_can_be_ranked(variants: Mapping[str, Candidate]) -> None:
    if not 2 <= len(variants) <= MOST_VARIANTS:
        raise UsageError(f"a ranking takes 2 to {MOST_VARIANTS} variants, not {len(variants)}")
    first = next(iter(variants.values()))
    for name, variant in variants.items():
        if variant.executor is None or variant.profile.exact or variant.profile.unit != "us":
            raise UsageError(f"{name!r} cannot be run again in turns: rank takes live profiles")
        if variant.executor.board is not first.side.executor.board:
            raise UsageError("the variants of a ranking must be on one board")
        # For a single inference, other inputs may be the very thing that is being tried.
        inputs_are_the_work = variant.executor.request.generation or first.profile.phases
        if inputs_are_the_work and variant.profile.inputs != first.profile.inputs:
            raise UsageError(
                f"{name!r} does other work than the first variant, so they cannot be ranked"
            )


def _input_sizes(candidate: Candidate) -> object:
    """Return the inputs' sizes in no order, so that NCHW and NHWC count as the same."""
    shapes = re.findall(r"\[(.*?)\]", " ".join(candidate.profile.inputs or ()))
    sizes = [tuple(sorted(shape.split(","))) for shape in shapes]
    return tuple(sorted(sizes))


def _completed(place: Place, variant: Candidate, first: Candidate) -> Place:
    """Add a variant's memory and size, and how far its outputs are from the first variant's."""
    profile = variant.profile
    asked_for = [metric for metric in profile.metrics if _was_asked_for(metric, profile)]
    place = replace(
        place,
        peak_memory=_median_of(PEAK_MEMORY, variant),
        model_size=_median_of(MODEL_SIZE, variant),
        metrics={metric.name: profile.metrics[metric].statistic("median") for metric in asked_for},
        units={metric.name: metric.unit or profile.unit for metric in asked_for},
    )
    if variant is first:
        return place
    try:
        # The first variant leads, so it is the candidate here.
        got, expected = outputs_beside(first, OtherModel.of(variant))
        errors = output_errors(expected, got, Closeness(None, None))
    except (CheckFailed, RunnerError) as obstacle:
        return replace(place, no_error_because=str(obstacle).partition("\n")[0].rstrip("."))
    for error in errors:
        if error.failure:
            return replace(place, no_error_because=str(error).rstrip("."))
    ratios = [error.snr for error in errors if error.snr is not None]
    largest_error = max(error.max_error or 0 for error in errors)
    return replace(place, snr=min(ratios, default=None), max_error=largest_error)


def _was_asked_for(metric: Metric, profile: Profile) -> bool:
    if metric == CPU_TIME:
        return profile.rate is not None
    return metric.needs is not None or metric.name not in BUILT_IN_METRICS


def _median_of(metric: Metric, candidate: Candidate) -> float | None:
    samples = candidate.profile.samples_of(metric)
    return samples.statistic("median") if samples else None
