import json
import shutil
import subprocess

import pytest

from pytest_edgeperf.cli import main
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.settings import load_settings
from tests.support import spinning
from tests.support.tools import DATA


@pytest.fixture
def repository(project, monkeypatch, capsys):
    """Commits of one model whose layers spin for set times."""
    project.configure(local={"runtimes": None})
    monkeypatch.setattr(
        "pytest_edgeperf.cli.project.load_settings", lambda root: load_settings(root, [spinning])
    )
    monkeypatch.setattr("pytest_edgeperf.cli.options.Registry", lambda: Registry([spinning]))

    def git(*words):
        argv = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words]
        return subprocess.check_output(argv, cwd=project.path, text=True).strip()

    def commit(model=None, **files):
        if model is not None:
            spinning.model(project.path, "net", **model)
        for name, text in files.items():
            (project.path / name).write_text(text)
        git("add", "-A")
        git("commit", "-qm", "A change", "--allow-empty")
        return git("rev-parse", "HEAD")

    def bisect(*words):
        capsys.readouterr()
        status, said = main(["bisect", *words]), capsys.readouterr()
        return status, json.loads(said.out) if "--json" in words else said.out + said.err

    git("init", "-q")
    project.git, project.commit, project.bisect = git, commit, bisect
    return project


def test_it_finds_the_commit_and_the_layer_and_leaves_the_checkout_alone(repository):
    models = [{"seed": 0}, None, {"seed": 1}, None, {"b": 1200}, None, {"b": 1200, "seed": 1}, None]
    commits = list(map(repository.commit, models))
    (repository.path / "net.spin").write_text("not committed")
    before = repository.git("status", "--porcelain"), repository.git("worktree", "list")
    status, found = repository.bisect(commits[0], "HEAD", "net.spin", "--json")
    assert (status, found["commit"], found["findings"][0]["layer"]) == (1, commits[4], "b")
    assert (len(found["steps"]), found["several_steps"]) == (4, False)
    assert (repository.git("status", "--porcelain"), repository.git("worktree", "list")) == before
    assert (repository.path / "net.spin").read_text() == "not committed"
    status, text = repository.bisect(commits[0], commits[1], "net.spin")
    assert (status, "No commit is to blame" in text) == (0, True)


@pytest.mark.slow
def test_a_build_that_fails_is_skipped_and_several_steps_are_said(repository):
    def built(b):
        return f"echo '{json.dumps({'name': 'net', 'layers': {'a': 400, 'b': b}})}' >net.spin"

    scripts = [built(400), built(400), "echo broken; exit 3", built(1400), "true", built(2400)]
    commits = [repository.commit(build=script) for script in scripts]
    status, text = repository.bisect(commits[0], "HEAD", "net.spin", "--build", "sh build")
    assert status == 1
    assert "came in several steps" in text
    assert f"{commits[3]} made" in text or f"{commits[5]} made" in text
    assert "The cause may also be in" in text
    assert "status 3 (broken)" in text or "the build made no net.spin" in text
    assert not (repository.path / "net.spin").exists()


def test_wrong_commits_are_named(repository):
    first, second = repository.commit(), repository.commit({})
    for good, bad, why in [
        (second, first, "is not an earlier commit"),
        ("nowhere", second, "git knows no commit"),
        (first, second, "gives no model: it has no net.spin"),
    ]:
        status, text = repository.bisect(good, bad, "net.spin")
        assert (status, why in text) == (2, True)


def test_a_models_names_come_from_each_commit_too(project):
    def git(*words):
        argv = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words]
        subprocess.run(argv, cwd=project.path, check=True)

    git("init", "-q")
    (project.path / "a [b]").mkdir()
    for name in "base", "1_key":
        for suffix in ".pte", ".etrecord":
            shutil.copy(
                DATA / f"transformer/transformer_{name}{suffix}",
                project.path / f"a [b]/net{suffix}",
            )
        git("add", ":(literal)a [b]")
        git("commit", "-qm", name)
    done = project.command("bisect", "HEAD~", "HEAD", "a [b]/net.pte")
    assert done.ret == 1
    done.stdout.fnmatch_lines(["* made a [[]b]/net.pte slower: 1_key", "*key*weights * -> *"])
