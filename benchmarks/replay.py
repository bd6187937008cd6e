"""Verdicts on a recording of a noisy machine: python -m benchmarks.replay ROUNDS.npz [TRIALS]

The file has `base` and `slow`, each [round, row, iteration] with the total as the last row, and
the rows' `names`. `slow` differs from `base` in the layer b3.dw.
"""

import functools
import multiprocessing
import sys

import numpy as np

from benchmarks.rules import PEERS, print_row, rate
from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.risks import LOOKS
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples

CAPTURE_ROUNDS = 5


class Replay:
    def __init__(self, path):
        recording = np.load(path)
        self.base, self.slow = (recording[key].astype(float) for key in ("base", "slow"))
        self.names = [str(name) for name in recording["names"][:-1]]
        medians = np.median(self.base, (0, 2))
        self.shares = medians[:-1] / medians[-1]
        self.random = np.random.default_rng(0)

    def profile(self, rounds):
        *rows, total = (Samples.of(*rounds[:, row]) for row in range(rounds.shape[1]))
        ops = [
            Op(id=name, kind="OPERATOR_CALL", op="op", category="other", layer=name, samples=row)
            for name, row in zip(self.names, rows, strict=True)
        ]
        return Profile(runtime="", ops=tuple(ops), total=total, traced_total=total)

    def interleaved(self, real_regression=False):
        start = self.random.integers(len(self.base) - 2 * LOOKS[-1])
        if real_regression:
            return self.base[start:][: LOOKS[-1]], self.slow[start:][: LOOKS[-1]]
        pairs = self.base[start:][: 2 * LOOKS[-1]].reshape(-1, 2, *self.base.shape[1:])
        first = self.random.integers(2, size=len(pairs))
        return pairs[np.arange(len(pairs)), first], pairs[np.arange(len(pairs)), 1 - first]

    def apart(self):
        while True:
            starts = self.random.integers(len(self.base) - CAPTURE_ROUNDS, size=2)
            if abs(starts[0] - starts[1]) > 60:
                return [self.base[start:][:CAPTURE_ROUNDS] for start in starts]

    def paired(self, old, new):
        for look in LOOKS:
            before, after = (RoundStats.of(self.profile(rounds[:look])) for rounds in (old, new))
            comparison = judge(before, after, Tolerances(), True)
            if comparison.settled:
                break
        return comparison, old[: comparison.rounds, -1], new[: comparison.rounds, -1]

    def unpaired(self, old, new):
        before, after = (RoundStats.of(self.profile(rounds)) for rounds in (old, new))
        return judge(before, after, Tolerances(), False), old[:, -1], new[:, -1]

    def slower_layer(self, rounds, factor, rows):
        row, rounds = self.random.choice(rows), rounds.copy()
        rounds[:, -1] += (factor - 1) * rounds[:, row]
        rounds[:, row] *= factor
        return rounds, self.names[row]

    def with_tail(self, rounds):
        """A tenth of the inferences take twice as long."""
        slow = self.random.random(rounds[:, :1].shape).argsort() < rounds.shape[2] // 10
        return rounds * (1 + slow)

    def scenarios(self):
        """Each gives a comparison, the totals that it saw, and the layer that it should name."""
        near_5_percent = np.argsort(abs(self.shares - 0.05))[:3]
        guilty = next(name for name in self.names if "b3.dw" in name)

        def total(how, draw, change):
            old, new = draw()
            return *how(old, change(new)), None

        def layer(how, draw, factor, rows):
            old, new = draw()
            new, name = self.slower_layer(new, factor, rows)
            return *how(old, new), name

        paired, unpaired = (self.paired, self.interleaved), (self.unpaired, self.apart)
        sizeable = np.flatnonzero(self.shares > 0.02)
        return {
            "paired, no change": lambda: total(*paired, lambda new: new),
            "paired, total +4%": lambda: total(*paired, lambda new: 1.04 * new),
            "paired, total +6%": lambda: total(*paired, lambda new: 1.06 * new),
            "paired, total +10%": lambda: total(*paired, lambda new: 1.1 * new),
            "paired, a 5% layer +25%": lambda: layer(*paired, 1.25, near_5_percent),
            "paired, the real b3.dw": lambda: (*self.paired(*self.interleaved(True)), guilty),
            "paired, a slow tail": lambda: total(*paired, self.with_tail),
            "unpaired, no change": lambda: total(*unpaired, lambda new: new),
            "unpaired, total +10%": lambda: total(*unpaired, lambda new: 1.1 * new),
            "unpaired, a layer doubled": lambda: layer(*unpaired, 2, sizeable),
        }


def report(title, trials):
    """`trials` holds (verdict, rounds, first finding's layer, guilty layer, peers' verdicts)."""
    verdicts, rounds, named, guilty, peers = zip(*trials, strict=True)
    caught = [
        v == "regressed" and g in (None, n) for v, n, g in zip(verdicts, named, guilty, strict=True)
    ]
    others = (
        f"{np.mean(np.array(verdicts) == word):.1%}" for word in ("inconclusive", "unchanged")
    )
    print_row(title, rate(caught), *others, f"{np.median(rounds):g}", *map(rate, np.array(peers).T))


def print_heading():
    columns = [
        "Case",
        "`regressed`, guilty layer first",
        "`inconclusive`",
        "`unchanged`",
        "Rounds",
        *PEERS,
    ]
    print_row(*columns)
    print_row(*["---"] * len(columns))


def trial(comparison, old, new, guilty):
    named = comparison.findings[0].layer if comparison.findings else None
    peers = [bool(rule(old, new)) for rule in PEERS.values()]
    return comparison.verdict, comparison.rounds, named, guilty, peers


def trials_of(path, count, title):
    scenario = Replay(path).scenarios()[title]
    return title, [trial(*scenario()) for _ in range(count)]


def main(path, trials=500):
    print_heading()
    run = functools.partial(trials_of, path, int(trials))
    with multiprocessing.Pool() as pool:
        for result in pool.imap(run, Replay(path).scenarios()):
            report(*result)


if __name__ == "__main__":
    main(*sys.argv[1:])
