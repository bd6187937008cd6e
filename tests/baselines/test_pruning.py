"""Pruning removes only what the project can prove to be its own and no branch needs."""

import hashlib
import shutil

import pytest

from pytest_edgeperf.cli import main
from tests.support.declared import write_model
from tests.support.records import commit, git, use_lfs


class Team:
    """Checkouts that share one store. Their models are exported, and so are not in git."""

    def __init__(self, template, folder, monkeypatch):
        self._template = template
        self._folder = folder
        self._monkeypatch = monkeypatch
        self.store = folder / "store"

    def start(self, name, repository=True):
        folder = self._folder / name
        (folder / "edgeperf-baselines").mkdir(parents=True)
        for file in ("conftest.py", "test_it.py", "pyproject.toml"):
            shutil.copy(self._template.path / file, folder)
        (folder / ".gitignore").write_text("*.times\nreport.json\n")
        (folder / "name").write_text(name)
        if repository:
            git(folder, "init", "-q")
            commit(folder)
        return folder

    def clone(self, origin, name):
        git(self._folder, "clone", "-q", origin, name)
        return self._folder / name

    def accept(self, folder, microseconds):
        """Record a baseline at a commit of its own. Returns the path of its model in the store."""
        write_model(folder / "net.times", microseconds)
        self._monkeypatch.chdir(folder)
        result = self._template.run("--edgeperf-update", f"--edgeperf-store={self.store}")
        result.assert_outcomes(passed=1)
        digest = hashlib.sha256((folder / "net.times").read_bytes()).hexdigest()
        return self.store / "references" / digest

    def accept_each(self, folder, *times):
        models = []
        for microseconds in times:
            (folder / "name").write_text(f"{folder.name} {microseconds}")
            models.append(self.accept(folder, microseconds))
            commit(folder)
        return models

    def prune(self, folder):
        self._monkeypatch.chdir(folder)
        return main(["prune", "--older-than=0", f"--store={self.store}"])

    def files(self):
        return {path for path in self.store.rglob("*") if path.is_file()}


@pytest.fixture
def team(declared, tmp_path, monkeypatch):
    return Team(declared, tmp_path, monkeypatch)


@pytest.mark.parametrize("kind", ["repositories", "monorepo", "no git"])
def test_another_projects_records_and_references_stay(team, tmp_path, capsys, kind):
    ours = team.start("ours", repository=kind == "repositories")
    theirs = team.start("theirs", repository=kind == "repositories")
    if kind == "monorepo":
        git(tmp_path, "init", "-q")
        (tmp_path / ".gitignore").write_text("store")
        commit(tmp_path)
    (ours / "name").write_text("a run with uncommitted changes is never compared with")
    team.accept(theirs, 500)
    team.accept(theirs, 600)
    # Tests of one name share their summaries, which are made again from the records.
    their_files = team.files() - set(team.store.glob("summaries/*/*"))
    replaced = team.accept(ours, 100)
    current = team.accept(ours, 200)

    assert team.prune(ours) == 0
    assert their_files <= team.files()
    assert (replaced.exists(), current.exists()) == (False, True)
    assert "Kept 2 older records" in capsys.readouterr().out


def test_a_model_that_two_projects_had_stays_while_either_needs_it(team):
    ours, theirs = team.start("ours"), team.start("theirs")
    (shared,) = team.accept_each(theirs, 100)
    team.accept_each(ours, 100, 200)
    for folder in (theirs, ours, theirs, ours):
        assert team.prune(folder) == 0
    assert shared.exists()


@pytest.mark.parametrize("pushed", [True, False])
def test_what_a_colleagues_branch_needs_stays(team, pushed):
    origin = team.start("origin")
    team.accept_each(origin, 100)
    ours, theirs = team.clone(origin, "ours"), team.clone(origin, "theirs")
    git(theirs, "checkout", "-qb", "feature")
    (needed,) = team.accept_each(theirs, 300)
    if pushed:
        git(theirs, "push", "-q", "origin", "feature")
    refs = git(ours, "for-each-ref")
    assert team.prune(ours) == 0
    assert needed.exists()
    assert git(ours, "for-each-ref") == refs


def test_an_old_baseline_stays_for_a_branch_that_was_never_fetched(team):
    origin = team.start("origin")
    oldest, replaced, _ = team.accept_each(origin, 100, 200, 300)
    ours = team.clone(origin, "ours")
    git(origin, "checkout", "-qb", "maintenance", "HEAD~2")
    commit(origin)
    assert team.prune(ours) == 0
    assert (oldest.exists(), replaced.exists()) == (True, False)


def test_cis_runs_of_a_deleted_branch_go(team, monkeypatch):
    origin = team.start("origin")
    team.accept_each(origin, 100)
    runner = team.clone(origin, "runner")
    with monkeypatch.context() as in_ci:
        in_ci.setenv("GITHUB_SHA", commit(runner))
        abandoned = team.accept(runner, 300)
    assert team.prune(team.clone(origin.as_uri(), "ours")) == 0
    assert not abandoned.exists()


def test_nothing_is_removed_if_a_remote_cannot_be_asked(team, capsys):
    ours = team.start("ours")
    team.accept_each(ours, 100, 200)
    git(ours, "remote", "add", "gone", ours / "nowhere")
    before = team.files()
    assert (team.prune(ours), team.files()) == (2, before)
    assert "the remote gone" in capsys.readouterr().err


@pytest.mark.parametrize("fetchable", [True, False])
def test_a_baseline_in_git_lfs_keeps_its_reference(team, monkeypatch, capsys, fetchable):
    use_lfs(monkeypatch)
    ours = team.start("ours")
    (ours / ".gitattributes").write_text("*.json filter=lfs")
    (tagged,) = team.accept_each(ours, 100)
    git(ours, "tag", "v1")
    replaced, current = team.accept_each(ours, 200, 300)
    (baseline,) = ours.glob("edgeperf-baselines/**/*.json")
    baseline.write_text(git(ours, "show", f"HEAD:{baseline.relative_to(ours)}") + "\n")
    if not fetchable:
        shutil.rmtree(ours / ".git/lfs")

    assert team.prune(ours) == (0 if fetchable else 2)
    assert (tagged.exists(), current.exists()) == (True, True)
    assert replaced.exists() != fetchable
    assert ("LFS pointer" in capsys.readouterr().err) != fetchable


@pytest.mark.parametrize(("form", "status"), [("utf-16", 0), ("encrypted", 2)])
def test_a_baseline_in_another_form_at_a_tag_keeps_its_reference(team, form, status):
    ours = team.start("ours")
    (tagged,) = team.accept_each(ours, 100)
    (baseline,) = ours.glob("edgeperf-baselines/**/*.json")
    text = baseline.read_text()
    baseline.write_bytes(text.encode(form) if form == "utf-16" else b"\0GITCRYPT\0" + bytes(99))
    commit(ours)
    git(ours, "tag", "v1")
    baseline.write_text(text)
    team.accept_each(ours, 200, 300)
    assert team.prune(ours) == status
    assert tagged.exists()
