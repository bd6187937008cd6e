"""Rows for pytest-benchmark. They are added on the controller, as a worker's own are lost."""

from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import pytest

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.profile.samples import Samples


def series_of(checks: Checks, with_layers: bool) -> Iterator[dict[str, Any]]:
    """The seconds of each inference, for the total and perhaps for each layer."""
    profile = checks.profile
    if profile.unit != "us" or profile.total is None:
        return
    layers = defaultdict(list)
    for op in profile.leaves(profile.children[None]) if with_layers else ():
        if op.samples:
            layers[op.layer or op.op].append(op.samples)
    summed = {layer: Samples.summed(parts) for layer, parts in layers.items()}
    for layer, samples in ((None, profile.total), *summed.items()):
        # A zero would fail every percentage of --benchmark-compare-fail, even against itself.
        if samples.present.min() > 0:
            info = {
                "board": checks.board,
                "runtime": profile.runtime,
                "model": checks.candidate.model,
            }
            yield {
                "labels": [label for label in (checks.name, layer) if label],
                "info": info | {"layer": layer},
                "seconds": (samples.present / 1e6).tolist(),
            }


def add_rows(config: pytest.Config, test: str, all_series: list[dict[str, Any]]) -> None:
    session = config.pluginmanager.get_plugin("pytest-benchmark")
    if session is None or config.getoption("benchmark_skip"):
        return
    if config.getoption("benchmark_disable") and not config.getoption("benchmark_enable"):
        return
    from pytest_benchmark.stats import Metadata

    seen: dict[str, int] = defaultdict(int)
    for series in all_series:
        fullname = " ".join([test, *series["labels"]])
        seen[fullname] += 1
        fullname += f" #{seen[fullname]}" if seen[fullname] > 1 else ""
        fixture = SimpleNamespace(
            name=fullname.partition("::")[2],
            fullname=fullname,
            group=f"edgeperf on {series['info']['board']}",
            param=None,
            params=None,
            extra_info=series["info"],
            cprofile_stats=None,
            has_error=False,
        )
        row = Metadata(fixture, iterations=1, options={})
        for seconds in series["seconds"]:
            row.update(seconds)
        session.benchmarks.append(row)
