"""Which earlier run a comparison takes."""

import json

import pytest

from tests.support.declared import write_model
from tests.support.records import commit, git


@pytest.fixture
def repo(declared):
    """Its `change` commits a model, and records a run of it unless told not to."""
    git(declared.path, "init", "-q")

    def change(b, recorded=True):
        write_model(declared.path / "net.times", b)
        made = commit(declared.path)
        if recorded:
            declared.run("--edgeperf-allow=new").assert_outcomes(passed=1)
        return made

    declared.change = change
    declared.git = lambda *words: git(declared.path, *words)
    return declared


def compared(repo, ref, *options):
    repo.run(f"--edgeperf-against={ref}", *options)
    (result,) = repo.results()
    return result["verdict"], (result.get("compared_with") or {}).get("commit")


@pytest.mark.parametrize("pushed", [False, True])
def test_a_retry_repeats_its_comparison(repo, pushed):
    first, tip = repo.change(100), repo.change(101, recorded=False)
    slow = repo.change(500, recorded=False)
    repo.git("update-ref", "refs/remotes/origin/main", slow if pushed else tip)
    assert [compared(repo, "origin/main")[0] for _ in range(2)] == ["regressed"] * 2
    assert compared(repo, "origin/main") == ("regressed", first)


def test_running_an_old_job_again_does_not_move_the_branch_back(repo):
    old, fast = repo.change(500), repo.change(100)
    tip = repo.change(101, recorded=False)
    repo.git("reset", "-q", "--hard", old)
    repo.run("--edgeperf-allow=new")
    repo.git("reset", "-q", "--hard", tip)
    repo.git("checkout", "-q", "-b", "slower")
    repo.change(500, recorded=False)
    result = repo.run("--edgeperf-against=main")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [f"E *the nearest run before main: net.times (sha256 *{fast[:12]}."]
    )


@pytest.mark.parametrize(
    ("main", "branch", "verdict"), [(500, 400, "regressed"), (20, 101, "unchanged")]
)
def test_three_dots_choose_the_merge_base(repo, main, branch, verdict):
    base = repo.change(100)
    repo.change(main)
    repo.git("checkout", "-q", "-b", "request", base)
    repo.change(branch, recorded=False)
    assert compared(repo, "main...HEAD") == (verdict, base)


def test_a_damaged_run_is_not_replaced_by_an_older_one(repo):
    repo.change(500)
    fast = repo.change(100)
    (record,) = repo.path.glob(f".edgeperf/history/*/*{fast[:12]}*")
    record.write_bytes(bytes(record.stat().st_size))
    repo.git("checkout", "-q", "-b", "slower")
    repo.change(500, recorded=False)
    repo.run("--edgeperf-against=main").stdout.fnmatch_lines(["E*the run to compare with is lost*"])


def test_a_failure_of_git_is_no_answer(repo, monkeypatch):
    repo.change(100)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    result = repo.run("--edgeperf-against=main")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E*git * failed in *dubious ownership*"])


def test_a_shallow_clone_says_what_it_lacks(repo, tmp_path, monkeypatch):
    repo.change(100)
    repo.change(500, recorded=False)
    repo.git("clone", "-q", "--depth=1", repo.path.as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    options = f"--edgeperf-store={repo.path}/.edgeperf", "--edgeperf-allow=new"
    result = repo.run("--edgeperf-against=main", *options)
    result.stdout.fnmatch_lines(["E*this clone is shallow*fetch-depth: 0*"])


@pytest.mark.parametrize("variable", ["BRANCH_NAME=main", "GIT_BRANCH=origin/main"])
def test_jenkins_says_which_branch_a_detached_commit_is_of(repo, monkeypatch, variable):
    repo.git("checkout", "-q", repo.change(100, recorded=False))
    monkeypatch.setenv(*variable.split("="))
    repo.run("--edgeperf-allow=new")
    (record,) = repo.path.glob(".edgeperf/history/*/*")
    assert json.loads(record.read_text())["branch"] == "main"


def test_a_baseline_names_its_commit_and_model_in_every_report(repo):
    made = repo.change(100, recorded=False)
    repo.run("--edgeperf-update")
    result = repo.run("-v", "--edgeperf-report=report.md", "--edgeperf-report=report.html")
    texts = [(repo.path / f"report.{end}").read_text() for end in ("md", "html", "json")]
    assert all(made[:10] in text for text in [result.stdout.str(), *texts])
    assert repo.results()[0]["compared_with"]["model"] == "net.times"
