import os
import shutil
import zipfile

import pytest

from pytest_edgeperf import read_trace
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.cli import large_files, main
from pytest_edgeperf.request.request import Request
from tests.support.records import git, use_lfs
from tests.support.tools import DATA, tool


def test_a_shrunk_etrecord_names_the_same_layers_and_no_folder(tmp_path):
    stem = DATA / "executorch/split_xnnpack"
    whole = stem.with_suffix(".etrecord")
    small = tmp_path / "net.etrecord"
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(small, "w") as elsewhere:
        for name in source.namelist():
            elsewhere.writestr(name, source.read(name).replace(b'File \\"', b'File \\"/home/me/'))
    assert main(["shrink", str(small), str(small)]) == 0
    with zipfile.ZipFile(small) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"stack_trace" in content
    assert b"/home/me" not in content

    def places(etrecord):
        profile = read_trace(stem.with_suffix(".etdp"), etrecord=etrecord)
        return [(op.layer, op.source and op.source.line) for op in profile.ops]

    assert places(small) == places(whole)


@pytest.mark.parametrize("has_lfs", [True, False])
def test_a_large_model_goes_to_lfs_or_else_stays_out_of_git(tmp_path, monkeypatch, has_lfs):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(large_files, "LARGEST_IN_GIT", 10)
    monkeypatch.setenv("PATH", f"{os.path.dirname(tool('git'))}:{os.environ['PATH']}")
    if has_lfs:
        use_lfs(monkeypatch)
    else:
        monkeypatch.setattr(shutil, "which", lambda name, **_: None if name == "git-lfs" else name)
    git(tmp_path, "init", "-q")
    model = tmp_path / "big [1].onnx"
    model.write_bytes(bytes(1000))
    large_files.route_large_files(Request(runtime="any", model=Artifact.from_path(model)))
    git(tmp_path, "add", "-A")
    if has_lfs:
        assert git(tmp_path, "show", f":{model.name}").startswith("version https://git-lfs")
    else:
        assert git(tmp_path, "ls-files") == ".gitignore"
