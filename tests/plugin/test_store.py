"""Nothing is lost from the store, and nothing in it is trusted by its name."""

import hashlib
import json
import os
import shutil

import pytest

from tests.support.declared import write_model
from tests.support.minio import Minio
from tests.support.records import commit, git, use_lfs
from tests.support.tools import DATA

PRUNE = "prune", "--older-than=0"
# A back end that has no times, and whose disk can fill or whose folders can fail to list.
UNRELIABLE = """
import errno, os, fsspec
from fsspec.implementations.local import LocalFileSystem

class Unreliable(LocalFileSystem):
    protocol = "unreliable"
    _strip_protocol = classmethod(lambda cls, path: str(path).removeprefix("unreliable://"))

    def modified(self, path):
        raise NotImplementedError

    def ls(self, path, **options):
        if os.getenv("FAULT") == "listing" and "/history/" in path:
            raise OSError(errno.EIO, "Input/output error")
        return super().ls(path, **options)

    def _open(self, path, mode="rb", **options):
        file = super()._open(path, mode, **options)
        if "w" in mode and os.getenv("FAULT", "-") in path:
            raise OSError(errno.ENOSPC, "No space left on device")
        return file

fsspec.register_implementation("unreliable", Unreliable)
"""


def blobs(project):
    return {path.name: path.read_bytes() for path in project.path.glob(".edgeperf/references/*")}


def files(project):
    return sorted(path for path in (project.path / ".edgeperf").rglob("*") if path.is_file())


@pytest.fixture
def unreliable(declared, tmp_path):
    (declared.path / "sitecustomize.py").write_text(UNRELIABLE)
    return f"unreliable://{declared.path}/.edgeperf"


@pytest.fixture
def released(declared):
    """A tag needs the first of two models, and the branch the second."""
    git(declared.path, "init", "-q")
    for b in (100, 200):
        write_model(declared.path / "net.times", b)
        commit(declared.path)
        declared.run("--edgeperf-update").assert_outcomes(passed=1)
        git(declared.path, "tag", "-f", f"v{b}")
    return declared


@pytest.mark.parametrize("folder", ["references", "history"])
def test_a_full_store_fails_an_update_and_is_left_clean(declared, unreliable, monkeypatch, folder):
    monkeypatch.setenv("FAULT", f"/{folder}/")
    result = declared.run_apart("--edgeperf-update", f"--edgeperf-store={unreliable}")
    result.stdout.fnmatch_lines(["*cannot write to the store: No space left*"])
    assert (result.ret, list(declared.path.rglob("*.part"))) == (1, [])


def test_a_mistyped_bucket_is_not_made(declared, tmp_path, monkeypatch):
    with Minio(tmp_path) as server:
        for name, value in server.credentials.items():
            monkeypatch.setenv(name, value)
        assert declared.run_apart("--edgeperf-update", "--edgeperf-store=s3://pref/store").ret == 1


def test_two_models_that_were_exported_to_one_path_are_each_kept(project):
    for name in ("quantised", "costs"):
        shutil.copy(DATA / f"litert/{name}.tflite", project.path)
    project.write("""
        import shutil

        def test_it(edgeperf):
            profiles = []
            for name in ("quantised", "costs"):
                shutil.copy(f"{name}.tflite", "model.tflite")
                profiles.append(edgeperf.profile("model.tflite", name=name, rounds=1))
            for profile in profiles:
                profile.compare()
    """)
    git(project.path, "init", "-q")
    commit(project.path)
    # An update keeps the details of each too.
    for option, count in ("--edgeperf-allow=new", 2), ("--edgeperf-update", 4):
        shutil.rmtree(project.path / ".edgeperf", ignore_errors=True)
        project.run(option).assert_outcomes(passed=1)
        digests = [hashlib.sha256(content).hexdigest() for content in blobs(project).values()]
        assert (digests, len(digests)) == (list(blobs(project)), count)


def test_an_update_of_an_unchanged_model_replaces_damaged_details(declared):
    def details():
        (baseline,) = declared.path.glob("edgeperf-baselines/**/*.json")
        return declared.path / ".edgeperf/references" / json.loads(baseline.read_text())["details"]

    declared.run("--edgeperf-update")
    details().write_bytes(b"{")
    declared.run("--edgeperf-update").assert_outcomes(passed=1)
    assert hashlib.sha256(details().read_bytes()).hexdigest() == details().name


def test_a_damaged_copy_is_named_and_an_update_replaces_it(declared):
    declared.run("--edgeperf-update")
    content = (declared.path / "net.times").read_bytes()
    name = hashlib.sha256(content).hexdigest()
    (declared.path / ".edgeperf/references" / name).write_bytes(bytes(len(content)))
    write_model(declared.path / "net.times", 101)
    declared.run("--edgeperf-allow=unpaired").stdout.fnmatch_lines(["E*store's copy is damaged*"])
    write_model(declared.path / "net.times", 100)
    declared.run("--edgeperf-update")
    assert blobs(declared)[name] == content


@pytest.mark.parametrize("fault", ["owner", "--depth=1", "--single-branch", "no git", "listing"])
def test_prune_removes_nothing_unless_it_can_see_everything(
    released, unreliable, monkeypatch, tmp_path, fault
):
    store, before = released.path / ".edgeperf", files(released)
    monkeypatch.setenv("FAULT", fault)
    if fault == "owner":
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    elif fault == "no git":
        shutil.rmtree(released.path / ".git")
    elif fault != "listing":
        git(tmp_path, "clone", "-q", fault, released.path.as_uri(), "clone")
        monkeypatch.chdir(tmp_path / "clone")
    options = f"--store={unreliable if fault == 'listing' else store}"
    result = released.command(*PRUNE, options, f"--baselines={released.path}/edgeperf-baselines")
    assert (result.ret, files(released)) == (2, before)
    result.stderr.fnmatch_lines(["edgeperf: *"])


@pytest.mark.parametrize("times", [True, False])
def test_prune_keeps_what_branches_need_and_what_is_not_its_own(released, unreliable, times):
    git(released.path, "tag", "-d", "v100", "v200")
    git(
        released.path,
        "branch",
        "long-lived",
        git(released.path, "commit-tree", "-mx", "-pHEAD^", "HEAD^^{tree}"),
    )
    for b in (300, 400):
        write_model(released.path / "net.times", b)
        git(released.path, "commit", "-qam", "slower")
        released.run("--edgeperf-update")
    foreign = [released.path / ".edgeperf" / name for name in ("references/a.pdf", "history/0.txt")]
    for path in foreign:
        path.touch()
        os.utime(path, (0, 0))
    result = released.command(*PRUNE, *[f"--store={unreliable}"] * (not times))
    result.stdout.fnmatch_lines(["Removed 1 records and 2 files*"])
    assert all(path.exists() for path in foreign)
    git(released.path, "checkout", "-qf", "long-lived")
    released.run("--edgeperf-against=main...").assert_outcomes(passed=1)


@pytest.mark.parametrize("place", ["lfs", "submodule", "partial clone"])
def test_a_fresh_clone_finds_an_old_model_wherever_git_has_it(
    declared, tmp_path, monkeypatch, place
):
    use_lfs(monkeypatch)
    (models := tmp_path / "models" if place == "submodule" else declared.path / "models").mkdir()
    holder = models if place == "submodule" else declared.path
    for folder in {declared.path, holder}:
        git(folder, "init", "-q")
    git(declared.path, "config", "uploadpack.allowFilter", "true")
    if place == "lfs":
        (declared.path / ".gitattributes").write_text("*.times filter=lfs")
    declared.write('def test_net(edgeperf): edgeperf.profile("models/m.times").compare()')
    for b in (123, 300):
        write_model(models / "m.times", b)
        commit(holder)
        if place == "submodule":
            words = ["add", models] if b == 123 else ["update", "--remote"]
            git(declared.path, "submodule", "-q", *words)
        if b == 123:
            declared.run("--edgeperf-update")
        commit(declared.path)
    partial = ["--filter=blob:none"] * (place == "partial clone")
    git(tmp_path, "clone", "-q", "--recurse-submodules", *partial, declared.path.as_uri(), "clone")
    monkeypatch.chdir(tmp_path / "clone")
    declared.run().stdout.fnmatch_lines(["*regressed on local: b takes 300 us, up from 123 us*"])


@pytest.mark.parametrize("command", ["profile", "show"])
def test_an_lfs_pointer_is_called_what_it_is(project, command):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 5\n"
    (project.path / "model.pte").write_text(pointer)
    project.command(command, "model.pte").stderr.fnmatch_lines(["*LFS pointer*git lfs pull*"])
