import json
import secrets
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf import CheckFailed, UsageError
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.baseline import read_baseline
from pytest_edgeperf.baselines.details import with_details
from pytest_edgeperf.baselines.key import Key
from tests.support.tools import DATA, MODELS

AFFINE = DATA / "executorch" / "affine.pte"


def test_a_baseline_reads_back_as_it_was_written(record, make_project, tmp_path):
    path = record(MODELS / "mv2_fallback.pte")
    baseline = read_baseline(path)
    assert baseline.to_text(tmp_path) == path.read_text()
    assert path.stat().st_size < 4000
    assert baseline.placement.on_cpu
    whole = with_details(baseline, make_project().store).stats
    assert whole.op_times.median.shape == (len(whole.ops), 2)
    assert len(whole.ops) > 10


def test_no_secret_or_local_path_reaches_a_baseline_or_the_store(record, tmp_path):
    secret = secrets.token_hex(8)
    env = {"LAB_TOKEN": f"{secret}-token", "MODE": f"{secret}-mode"}
    text = record(DATA / "executorch" / "split_xnnpack.pte", env=env).read_text()
    assert "/home/" not in text
    assert str(tmp_path) not in text
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if secret.encode() in path.read_bytes()]


def test_a_rotated_token_pairs_but_another_changed_variable_does_not(record, make_profiler):
    mode, other_mode = secrets.token_hex(8), secrets.token_hex(8)
    record(AFFINE, env={"LAB_TOKEN": "one", "MODE": mode})
    listed = {"secrets": ["lab_*"]}
    rotated = make_profiler(listed).profile(
        AFFINE, rounds=1, env={"LAB_TOKEN": "two", "MODE": mode}
    )
    assert rotated.compare(tolerance="200%", op_tolerance="500%").paired
    with pytest.raises(CheckFailed, match=r"env\['MODE'\] changed"):
        make_profiler().profile(
            AFFINE, rounds=1, env={"LAB_TOKEN": "one", "MODE": other_mode}
        ).compare()


def test_the_store_can_be_any_fsspec_url(make_project, tmp_path):
    artifact = Artifact.from_bytes("m", b"weights")
    make_project(store=f"memory://{tmp_path.name}").store.keep(artifact)
    make_project(store=f"memory://{tmp_path.name}").store.fetch(artifact.sha256, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == b"weights"


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda text: text[:900], "damaged"),
        (lambda text: "<<<<<<< HEAD\n" + text, "merge conflict"),
        (lambda text: text.replace('"format": 2', '"format": 3'), "upgrade pytest-edgeperf"),
        (lambda text: text.replace('"affine.pte"', '"../../x.pte"'), "damaged"),
        (
            lambda text: json.dumps(
                json.loads(text) | {"total": {"low": [], "median": [], "tail": []}}
            ),
            "damaged",
        ),
    ],
)
def test_a_baseline_that_cannot_be_trusted_is_refused(record, damage, why):
    path = record(AFFINE)
    path.write_text(damage(path.read_text()))
    with pytest.raises(UsageError, match=why):
        read_baseline(path)


@given(st.lists(st.text(min_size=1), min_size=2, max_size=2, unique=True), st.text(min_size=1))
def test_any_names_give_distinct_files_inside_the_folder(names, board):
    paths = [Key(f"t.py::test[{name}]x", board, name).path(Path("/base")) for name in names]
    assert paths[0] != paths[1]
    for path in paths:
        assert len(path.relative_to("/base").parts) == 3
        assert ".." not in path.parts
        assert len(path.name) < 255
