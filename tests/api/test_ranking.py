import json

import numpy as np
import pytest

from pytest_edgeperf import UsageError
from pytest_edgeperf.compare.ranking import places
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.extend import Profile, Samples
from tests.support import spinning
from tests.support.tools import DATA


@pytest.mark.parametrize("turns", [None, pytest.param(False, marks=pytest.mark.slow)])
def test_variants_come_in_order_and_ties_are_called_ties(make_profiler, tmp_path, turns):
    profiler = make_profiler({"plugins": [spinning]}, runtimes={}, turns=turns)
    variants = {
        name: profiler.profile(
            spinning.model(tmp_path, name, b=b, output=out), rounds=1, iterations=10
        )
        for name, b, out in [("slow", 2000, 1.0), ("fast", 200, 1.1), ("twin", 200, 1.0)]
    }
    ranking = profiler.rank(variants, tolerance="30%")
    assert sorted(ranking.tied_for_best) == ["fast", "twin"]
    assert ranking.best in ranking.tied_for_best
    rows = ranking.to_dataframe()
    assert rows.loc["slow", "place"] == 3
    assert (rows.loc["fast", "snr"], rows.loc["twin", "max_error"]) == (pytest.approx(20), 0)
    assert all(own.interval[0] <= own.latency <= own.interval[1] for own in ranking.places)
    first = rows.loc["slow", "latency"]
    assert list(rows["change"]) == pytest.approx(list(rows["latency"] / first - 1))
    assert variants["fast"].total.median.us == rows.loc["fast", "latency"]
    assert "1 (tie)" in str(ranking)
    assert ("whole rounds" in str(ranking)) == (turns is False)


def test_equal_variants_are_seldom_put_apart():
    rng, apart = np.random.default_rng(0), 0
    for _ in range(200):
        rounds = 1000 * np.exp(0.05 * rng.standard_normal((3, 10)))
        ratios = {(i, j): rounds[[i, j]] for i, j in [(0, 1), (0, 2), (1, 2)]}
        variants = {}
        for name, times in zip("abc", rounds, strict=True):
            total = Samples.of(*times[:, None])
            profile = Profile(runtime="made", ops=(), total=total, traced_total=None)
            variants[name] = RoundStats.of(profile)
        apart += places(variants, ratios, 0.0)[0][-1].place > 1
    assert apart <= 6


def test_the_command_ranks_every_combination_whatever_the_types_of_inputs(project):
    models = [DATA / "onnx" / f"{name}.onnx" for name in ("sigmoid", "sigmoid_int8")]
    done = project.command("rank", *models, "--vary", "warmup=1,2", "--tolerance=500%", "--json")
    found = json.loads(done.stdout.str())
    rows = {own["variant"].rpartition("/")[2]: own for own in found["places"]}
    assert len(rows) == 4
    assert found["best"] == found["places"][0]["variant"]
    assert 30 < rows["sigmoid_int8.onnx, warmup=2"]["snr"] < 80
    assert rows["sigmoid.onnx, warmup=2"]["model_size"] == models[0].stat().st_size
    project.command("rank", models[0], "--vary=thread=1").stderr.fnmatch_lines(["*mean 'threads'*"])


def test_a_trace_cannot_be_ranked(profiler):
    trace = profiler.load(DATA / "executorch/split_xnnpack.etdp")
    with pytest.raises(UsageError, match="takes live profiles"):
        profiler.rank({"a": trace, "b": trace})
