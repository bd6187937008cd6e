import pytest

from pytest_edgeperf.baselines.store import Store


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").touch()
    return Store(".edgeperf", tmp_path)
