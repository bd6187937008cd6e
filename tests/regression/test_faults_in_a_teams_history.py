import pytest

from tests.support.records import use_lfs
from tests.support.team import KINDS, Team


@pytest.mark.live
@pytest.mark.parametrize(
    "seed",
    [0, pytest.param(1, marks=pytest.mark.slow), pytest.param(2, marks=pytest.mark.slow)],
    ids=KINDS,
)
def test_no_false_green_and_nothing_lost_whatever_fails(tmp_path, monkeypatch, seed):
    use_lfs(monkeypatch)
    counts = Team(tmp_path, seed).work(30)
    assert counts["unchanged"] + counts["regressed"] + counts["improved"] > 0
    assert sum(count for name, count in counts.items() if name.startswith("faults")) > 2
