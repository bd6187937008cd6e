"""Since when a layer has been slow, in seeded histories whose truth is known."""

import math
import random
from dataclasses import dataclass, replace

import pytest
from msgspec import structs

from pytest_edgeperf.baselines.ancestry import Descent
from pytest_edgeperf.baselines.git import Git
from pytest_edgeperf.baselines.levels import levels
from pytest_edgeperf.baselines.schema import Accepted, Found, PairedChange, Step
from pytest_edgeperf.baselines.trends import trend
from pytest_edgeperf.reports.history import since_in_words
from tests.support import records
from tests.support.records import record, runs_of

LAYERS = ("a", "b", "c")
(BLANK,) = runs_of([record(0)])


@dataclass(frozen=True)
class State:
    """A commit: how many times each layer of its model has doubled, and an option."""

    weights: int = 0
    doublings: tuple = (0, 0, 0)
    #: It doubles the layer "a" too, with the model untouched.
    option: bool = False

    def level(self, layer):
        return self.doublings[LAYERS.index(layer)] + (self.option and layer == "a")

    def changed(self, layer, by):
        doublings = list(self.doublings)
        doublings[LAYERS.index(layer)] += by
        return replace(self, doublings=tuple(doublings))

    @property
    def model(self):
        return f"{self.weights}{self.doublings}".ljust(16)


def run(commit, state, reference=None, *, blamed=None, rng=None, order=None, verdict=None):
    """What a run of a commit keeps. Each measured change is off by up to 10%."""
    found = paired = None
    if reference:
        steps, changes = {}, {}
        for layer in LAYERS:
            true = math.log(2) * (state.level(layer) - reference.level(layer))
            measured = true + (rng.uniform(-0.1, 0.1) if rng else 0)
            changes[layer] = round(math.expm1(measured), 4)
            if true:
                steps[layer] = Step(measured - 0.1, measured + 0.1)
        slower = [layer for layer, step in steps.items() if step.least > 0]
        if slower and not blamed:
            blamed = rng.choice(slower) if rng else slower[0]
        verdict = verdict or ("regressed" if slower else "unchanged")
        found = Found(against=repr(reference), steps=steps, blamed=blamed, happened="+100%")
        paired = PairedChange(
            against=reference.model,
            against_subject=repr(reference),
            total=changes["a"],
            layers=changes,
        )
    return structs.replace(
        BLANK,
        commit=f"c{commit}",
        order=(commit, order or 0),
        verdict=verdict or "recorded",
        subject=repr(state),
        model_sha256=state.model,
        found=found,
        paired=paired,
    )


def since(runs):
    words = since_in_words(trend(runs, "main"))
    return words and words.replace(", 2020-01-01", "")


@pytest.mark.parametrize("seed", range(60))
def test_since_is_the_first_commit_from_which_the_named_layer_stayed_slow(seed):
    rng = random.Random(seed)
    states, baseline = [State()], State()
    runs = [run(0, baseline)]
    checked = 0
    for commit in range(1, 25):
        state = states[-1]
        state = rng.choice(
            [
                state,
                replace(state, weights=commit),
                state.changed(rng.choice(LAYERS), +1),
                state.changed(rng.choice(LAYERS), +1),
                state.changed(rng.choice(LAYERS), -1),
                replace(state, option=not state.option),
                rng.choice(states),
            ]
        )
        states.append(state)
        for attempt in range(rng.choice([1, 1, 2])):
            reference = rng.choice([baseline, baseline, states[-2], rng.choice(states[:-1])])
            runs.append(run(commit, state, reference, rng=rng, order=attempt))
            if runs[-1].verdict != "regressed":
                continue
            layer = runs[-1].found.blamed
            first = commit
            while states[first - 1].level(layer) > reference.level(layer):
                first -= 1
            assert since(runs) == (f"new at c{commit}" if first == commit else f"since c{first}")
            checked += 1
        if rng.random() < 0.2:
            runs.append(run(commit, state, baseline, rng=rng, order=9, verdict="recorded"))
            baseline = state
    assert checked


def test_a_run_without_a_verdict_leaves_the_start_open():
    fine, slow = State(), State().changed("a", 1)
    unknown = run(1, replace(slow, weights=1), verdict="inconclusive")
    runs = [run(0, fine), unknown, run(2, slow, fine)]
    assert since(runs) is None
    assert since([*runs, run(3, slow, fine)]) == "since c2 or earlier"


def test_a_first_run_against_a_baseline_from_elsewhere_is_not_called_new():
    assert since([run(5, State().changed("a", 1), State())]) is None


def test_a_branch_is_not_told_of_a_commit_that_main_got_after_the_fork(tmp_path):
    records.git(tmp_path, "init", "-q")
    fork = records.commit(tmp_path)
    on_main = records.commit(tmp_path)
    records.git(tmp_path, "checkout", "-qb", "topic", fork)
    (tmp_path / "model").touch()
    on_topic = records.commit(tmp_path)
    fine, slow = State(), State().changed("a", 1)
    runs = [
        structs.replace(run(0, fine), commit=fork),
        structs.replace(run(1, slow, fine), commit=on_main),
        structs.replace(run(2, replace(slow, weights=1), fine), commit=on_topic, branch="topic"),
    ]
    words = since_in_words(trend(runs, "topic", Descent(Git(tmp_path))))
    assert words.startswith(f"new at {on_topic[:10]}")

    # A clone that lacks the branch can only go by the times.
    records.git(tmp_path, "init", "-q", "other")
    words = since_in_words(trend(runs, "topic", Descent(Git(tmp_path / "other"))))
    assert words.startswith(f"since {on_main[:10]}")


def test_the_lines_jump_at_a_change_whose_update_went_to_another_store():
    before, after = State(), State().changed("a", 1)
    accepted = Accepted(verdict="regressed", summary="a", change=0.25, layer="a", layer_change=1)
    later = structs.replace(run(2, replace(after, weights=1), after), accepted=accepted)
    runs = [run(0, before), run(1, State(1), before), later]
    assert [levels(runs, layer)[-1] for layer in (None, "a", "b")] == [0.25, 1, 0]


def test_a_slowdown_from_an_option_stays_in_the_trend_once_it_is_accepted():
    before, after = State(), State(option=True)
    runs = [run(0, before), run(1, after, before), run(2, replace(after, weights=1), after)]
    assert levels(runs) == [0, 1, 1]


def test_paired_changes_are_chained_through_each_new_baseline():
    first, second, third = (State(doublings=(count, 0, 0)) for count in (0, 1, 3))
    runs = [run(0, first), run(1, second, first), run(2, State(9)), run(3, third, second)]
    assert levels(runs, "a") == [0, 1, None, 7]
    older = [structs.replace(own, subject=None) for own in runs[:2]]
    assert levels([*older, *runs[2:]], "a") == [0, 1, None, 7]


def test_a_layer_whose_time_fell_to_nothing_is_not_drawn_as_unchanged():
    later = run(1, State(1), State())
    later = structs.replace(later, paired=structs.replace(later.paired, layers={"a": -1.0}))
    assert levels([run(0, State()), later], "a") == [0, -1]
