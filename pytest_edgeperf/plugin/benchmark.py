"""Rows for pytest-benchmark. They are added on the controller, as a worker's own are lost."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from types import SimpleNamespace

import pytest

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.plugin.messages import BenchmarkSeries
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.profile.units import MICROSECONDS_IN_A_SECOND

_ASKING_OPTIONS = (
    "benchmark_json",
    "benchmark_save",
    "benchmark_autosave",
    "benchmark_compare",
    "benchmark_histogram",
    "benchmark_columns",
    "benchmark_only",
    "benchmark_enable",
)


def is_asked_for(config: pytest.Config, with_layers: bool) -> bool:
    """Tell whether pytest-benchmark is to get rows, as an option asks for what it makes of them."""
    return with_layers or any(config.getoption(option, None) for option in _ASKING_OPTIONS)


def series_of(checks: Checks, with_layers: bool) -> Iterator[BenchmarkSeries]:
    """Yield the times of a profile's total, and perhaps of each layer."""
    profile = checks.profile
    if profile.unit != "us" or profile.total is None:
        return
    samples_by_layer: dict[str | None, Samples] = {None: profile.total}
    if with_layers:
        samples_by_layer.update(_layer_samples(profile))
    for layer, samples in samples_by_layer.items():
        # A zero would fail every percentage of --benchmark-compare-fail, even against itself.
        if samples.present.min() > 0:
            yield BenchmarkSeries(
                name=checks.name,
                layer=layer,
                board=checks.board,
                runtime=profile.runtime,
                model=checks.candidate.model,
                seconds=(samples.present / MICROSECONDS_IN_A_SECOND).tolist(),
            )


def _layer_samples(profile: Profile) -> Iterator[tuple[str, Samples]]:
    parts_by_layer = defaultdict(list)
    for op in profile.leaves(profile.children[None]):
        if op.samples:
            parts_by_layer[op.layer or op.op].append(op.samples)
    for layer, parts in parts_by_layer.items():
        yield layer, Samples.summed(parts)


def add_rows(config: pytest.Config, test: str, all_series: list[BenchmarkSeries]) -> None:
    """Add a test's series to pytest-benchmark's table, if that plugin is in use."""
    session = config.pluginmanager.get_plugin("pytest-benchmark")
    if session is None or config.getoption("benchmark_skip"):
        return
    if config.getoption("benchmark_disable") and not config.getoption("benchmark_enable"):
        return
    from pytest_benchmark.stats import Metadata

    uses: Counter[str] = Counter()
    for series in all_series:
        full_name = " ".join(part for part in (test, series["name"], series["layer"]) if part)
        uses[full_name] += 1
        if uses[full_name] > 1:
            full_name += f" #{uses[full_name]}"
        row = Metadata(_as_fixture(full_name, series), iterations=1, options={})
        for seconds in series["seconds"]:
            row.update(seconds)
        session.benchmarks.append(row)


def _as_fixture(full_name: str, series: BenchmarkSeries) -> SimpleNamespace:
    """Build what pytest-benchmark's Metadata reads from that plugin's own fixture."""
    return SimpleNamespace(
        name=full_name.partition("::")[2],
        fullname=full_name,
        group=f"edgeperf on {series['board']}",
        param=None,
        params=None,
        extra_info={
            "board": series["board"],
            "runtime": series["runtime"],
            "model": series["model"],
            "layer": series["layer"],
        },
        cprofile_stats=None,
        has_error=False,
    )
