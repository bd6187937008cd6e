"""Every baseline and record of an earlier format opens with all that it holds."""

import json

import msgspec
import pytest

from pytest_edgeperf.baselines import migrations, schema
from pytest_edgeperf.baselines.baseline import parse_baseline, read_baseline
from pytest_edgeperf.baselines.history import Record
from tests.support.tools import DATA

RELEASES = DATA / "release"
BASELINES = sorted(RELEASES.glob("**/edgeperf-baselines/**/*.json"))
RECORDS = sorted(RELEASES.glob("**/store/history/*/*.json"))


def lost(old, new, place=""):
    """List the places where `new` lacks a value of `old`, or has another."""
    if isinstance(old, dict) and isinstance(new, dict):
        # Format 1 has a runtime's own arguments beside the common ones, and lists those not set.
        new = new.get("added_arguments", {}) | new
        is_reference = "added_arguments" in new
        places = []
        for key, value in old.items():
            if is_reference and key == "env":
                places += lost(
                    {f"env[{name!r}]": own for name, own in value.items()},
                    new["fingerprints"],
                    place,
                )
            elif is_reference and key == "samples":
                # A reference is run on today's inputs, so it only has to tell if those are others.
                places += [f"{place}/{key}"] * bool(value and not new["inputs_digest"])
            elif key in new:
                places += lost(value, new[key], f"{place}/{key}")
            elif not (is_reference and (value in (None, False) or key == "in_scenario")):
                places.append(f"{place}/{key}")
        return places
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [found for pair in zip(old, new, strict=True) for found in lost(*pair, place)]
    return [] if old == new or (old, new) == (None, "<withheld>") else [place]


def short_id(path):
    return f"{'bbc39b1' if 'bbc39b1' in path.parts else '2c1c1eb'}-{path.stem}"


def test_both_releases_are_sampled():
    for paths in (BASELINES, RECORDS):
        assert {short_id(path)[:7] for path in paths} == {"2c1c1eb", "bbc39b1"}


@pytest.mark.parametrize("path", BASELINES, ids=short_id)
def test_a_baseline_opens_whole(path, tmp_path):
    written_again = parse_baseline(read_baseline(path).to_text(tmp_path).encode())
    again = json.loads(msgspec.json.encode(written_again.to_stored(tmp_path)))
    assert lost(json.loads(path.read_text()), again) == ["/format"]


@pytest.mark.parametrize("path", RECORDS, ids=short_id)
def test_a_record_opens_whole(path, tmp_path):
    again = json.loads(Record.from_text(path.read_bytes()).to_text(tmp_path))
    assert lost(json.loads(path.read_text()), again) == ["/format", "/run/format"]


def test_the_last_step_leads_to_the_format_that_is_written():
    record = migrations.upgrade_record(json.loads(RECORDS[0].read_text()))
    assert record["format"] == schema.RECORD_FORMAT
    assert record["run"]["format"] == schema.BASELINE_FORMAT


def test_the_first_form_gets_its_file_its_size_and_its_unknown_secrets():
    path = RELEASES / "project/edgeperf-baselines/local/test_it/test_runner.json"
    old = json.loads(path.read_text())
    old["reference"] |= {"runner_args": None, "delegate_options": {"key": None, "mode": "fast"}}
    new = migrations.upgrade_baseline(old)
    assert (new["file"], new["folder_known"]) == ("affine.pte", False)
    assert new["metrics"] == {"model_size": [3928]}
    assert new["reference"]["fingerprints"] == {"delegate_options['key']": None}
    assert list(new["reference"]["added_arguments"]) == ["etrecord"]
