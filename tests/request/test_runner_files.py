import io
import tarfile

import pytest

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.request import runner_files as module
from pytest_edgeperf.request.runner_files import runner_files


def write_archive(path, files, links=()):
    with tarfile.open(path, "w:gz") as archive:
        for name, target in dict(links).items():
            link = tarfile.TarInfo(name)
            link.type = tarfile.SYMTYPE
            link.linkname = target
            archive.addfile(link)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def test_a_library_is_found_under_the_name_of_its_link_too(tmp_path):
    files = {"bin/tool": b"program", "lib/liba.so.1": b"library"}
    archive = write_archive(tmp_path / "release.tgz", files, {"lib/liba.so": "liba.so.1"})
    tool, libraries = runner_files(archive, "tool")
    assert tool.name == "tool"
    assert [library.name for library in libraries] == ["liba.so", "liba.so.1"]
    assert libraries[0].sha256 == libraries[1].sha256


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "{folder}/escaped"])
def test_a_file_outside_the_archives_folder_is_refused(tmp_path, name):
    files = {"tool": b"program", name.format(folder=tmp_path): b"x"}
    with pytest.raises(UsageError, match="escaped lies outside"):
        runner_files(write_archive(tmp_path / "release.tgz", files), "tool")
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("target", ["{folder}/private.so", "liba.so"])
def test_a_link_to_no_file_of_the_archive_is_refused(tmp_path, target):
    (tmp_path / "private.so").write_text("not for the board")
    links = {"liba.so": target.format(folder=tmp_path)}
    with pytest.raises(UsageError, match=r"liba\.so links to no file in the archive"):
        runner_files(write_archive(tmp_path / "release.tgz", {"tool": b""}, links), "tool")


def test_links_count_towards_the_limit_on_size(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MAX_UNPACKED_BYTES", 15)
    archive = write_archive(tmp_path / "release.tgz", {"tool": bytes(10)}, {"other": "tool"})
    with pytest.raises(UsageError, match="unpacks to over"):
        runner_files(archive, "tool")
