"""Other tools' decision rules, applied to the same samples: arrays of [round, iteration]."""

import numpy as np
from scipy import stats

from pytest_edgeperf.compare.ranking import around_median


def pytest_benchmark(old, new):
    """--benchmark-compare-fail=median:5%, which has no default of its own."""
    return np.median(new) > 1.05 * np.median(old)


def asv(old, new):
    """asv continuous: a factor of 1.1, and Mann-Whitney on the raw samples at p < 0.002."""
    different = stats.mannwhitneyu(new.ravel(), old.ravel()).pvalue < 0.002
    return different and np.median(new) > 1.1 * np.median(old)


def benchstat(old, new):
    """Mann-Whitney at p <= 0.05 on one value for each run, as its documentation asks."""
    old, new = old.mean(axis=1), new.mean(axis=1)
    return stats.mannwhitneyu(new, old).pvalue <= 0.05 and np.median(new) > np.median(old)


PEERS = {"pytest-benchmark": pytest_benchmark, "asv": asv, "benchstat": benchstat}


def rate(hits):
    """A proportion with its count and its exact 95% interval."""
    count, trials = int(np.sum(hits)), len(hits)
    low, high = stats.binomtest(count, trials).proportion_ci()
    return f"{count / trials:.1%} ({count}/{trials}; {low:.1%} to {high:.1%})"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def median_ratio(ours, theirs):
    """With its 95% interval, from the order of the ratios alone."""
    ratios = np.divide(ours, theirs)
    low, high = around_median(ratios)
    return f"{np.median(ratios):.3f} ({low:.3f} to {high:.3f})"
