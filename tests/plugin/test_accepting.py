"""The daily round of a team: updates, the change that a branch accepts, and merges."""

import json
import re
import shlex

import pytest

from tests.support.declared import write_model
from tests.support.records import commit, git

TWO_MODELS = """
    import pytest

    @pytest.mark.parametrize("model", ["net", "other"])
    def test_net(edgeperf, model):
        edgeperf.profile(f"{model}.times").assert_no_regression()
"""


@pytest.fixture
def repo(declared):
    write_model(declared.path / "other.times", 120)
    declared.write(TWO_MODELS)
    declared.git = lambda *words: git(declared.path, *words)
    declared.git("init", "-q")
    commit(declared.path)
    declared.run("--edgeperf-update").assert_outcomes(passed=2)
    commit(declared.path)
    return declared


def advised_commands(result):
    lines = re.findall(r"^E .*accept it with: pytest (.*)", result.stdout.str(), re.MULTILINE)
    return [shlex.split(line) for line in lines]


def test_an_update_of_an_untouched_suite_changes_no_file(repo):
    repo.run("--edgeperf-update").assert_outcomes(passed=2)
    assert repo.git("status", "--porcelain") == ""


def test_the_advised_command_accepts_one_test_and_the_reports_lead_with_that(repo, tmp_path):
    repo.git("checkout", "-q", "-b", "wider")
    write_model(repo.path / "net.times", 236)
    write_model(repo.path / "other.times", 500)
    first, _ = advised_commands(repo.run())
    repo.run(*first, "--edgeperf-reason=two points of <b>accuracy</b>").assert_outcomes(passed=1)
    commit(repo.path)

    reports = [f"--edgeperf-report={tmp_path}/r.{end}" for end in ("md", "html")]
    result = repo.run(*reports)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["Accepted in this branch, for *net*: b takes 236 us*"])
    (accepted,) = repo.results()[0]["accepted_changes"]
    assert (accepted["layer"], accepted["change"]) == ("b", pytest.approx(0.68, abs=0.005))
    for end, table in (("md", "| Result"), ("html", 'id="matrix"')):
        start = (tmp_path / f"r.{end}").read_text().partition(table)[0]
        assert "1 regressed, 1 accepted" in start
        assert "+68." in start or "+67.9" in start
        assert "two points of" in start
        assert "<b>accuracy" not in start

    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "wider")
    repo.run()
    assert repo.results()[0]["accepted_changes"] == []


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_reason_can_be_added_later_and_the_trend_of_main_shows_the_change(repo, is_committed):
    repo.git("checkout", "-q", "-b", "wider")
    write_model(repo.path / "net.times", 300)
    repo.run("--edgeperf-update", "--edgeperf-no-history")
    if is_committed:
        commit(repo.path)
    repo.run("--edgeperf-update", "--edgeperf-reason=forgotten", "--edgeperf-no-history")
    commit(repo.path)
    repo.run("--edgeperf-no-history")
    reasons = [[own["reason"] for own in result["accepted_changes"]] for result in repo.results()]
    assert reasons == [["forgotten"], []]

    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "wider")
    repo.run()
    changes = [run["change"] for run in repo.results()[0]["trend"]["runs"]]
    assert changes == pytest.approx([0, 1], abs=0.01)


def test_two_branches_that_accept_different_models_merge(repo):
    for name in ("net", "other"):
        repo.git("checkout", "-q", "-b", name, "main")
        write_model(repo.path / f"{name}.times", 300)
        repo.run("--edgeperf-update").assert_outcomes(passed=2)
        commit(repo.path)
    repo.git("merge", "-q", "--no-edit", "net")
    repo.run().assert_outcomes(passed=2)


def test_small_updates_that_add_up_are_told(repo):
    for time in (107, 114):
        write_model(repo.path / "net.times", time)
        repo.run("--edgeperf-update")
    baseline = json.loads((repo.path / "edgeperf-baselines" / repo.baselines()[0]).read_text())
    assert baseline["accepted"]["change"] == pytest.approx(0.07, abs=0.003)


def test_a_team_with_only_a_store_accepts_one_test_and_only_that_much(repo):
    against = "--edgeperf-against=main...HEAD"
    repo.git("checkout", "-q", "-b", "wider")
    write_model(repo.path / "net.times", 200)
    (command,) = advised_commands(repo.run(against))
    repo.run(*command, "--edgeperf-reason=as planned").assert_outcomes(passed=1)
    commit(repo.path)
    repo.run(against).assert_outcomes(passed=2)
    assert [result["verdict"] for result in repo.results()] == ["accepted", "unchanged"]
    assert repo.results()[0]["accepted_changes"][0]["reason"] == "as planned"

    for name in ("net", "other"):
        write_model(repo.path / f"{name}.times", 400)
    repo.run(against).assert_outcomes(failed=2)

    # Once it is merged and recorded, the file excuses nothing more.
    repo.git("checkout", "-q", "--force", "main")
    repo.git("merge", "-q", "wider")
    repo.run("--edgeperf-update")
    repo.git("checkout", "-q", "-b", "again")
    write_model(repo.path / "net.times", 330)
    commit(repo.path)
    repo.run(against).assert_outcomes(passed=1, failed=1)


def test_a_failed_run_is_no_reference_and_the_newest_update_is(repo):
    (repo.path / ".git/info/exclude").write_text("net.times\n")
    repo.git("rm", "-q", "--cached", "net.times")
    commit(repo.path)
    write_model(repo.path / "net.times", 300)
    repo.run().assert_outcomes(passed=1, failed=1)
    repo.git("checkout", "-q", "-b", "upgrade")
    commit(repo.path)
    repo.run("--edgeperf-against=main").assert_outcomes(passed=1, failed=1)

    repo.git("checkout", "-q", "main")
    for time in (900, 100):
        write_model(repo.path / "net.times", time)
        repo.run("--edgeperf-update")
    repo.git("checkout", "-q", "--force", "upgrade")
    write_model(repo.path / "net.times", 300)
    repo.run("--edgeperf-against=main").assert_outcomes(passed=1, failed=1)


def test_an_update_on_a_new_branch_does_not_stand_for_main(repo):
    (repo.path / ".git/info/exclude").write_text("net.times\n")
    repo.git("rm", "-q", "--cached", "net.times")
    commit(repo.path)
    repo.run().assert_outcomes(passed=2)
    repo.git("checkout", "-q", "-b", "wider")
    write_model(repo.path / "net.times", 300)
    repo.run("--edgeperf-update")
    commit(repo.path)
    repo.run("--edgeperf-against=main...HEAD").assert_outcomes(passed=1, failed=1)


def test_a_fork_records_its_merge_base_itself(declared, monkeypatch, tmp_path):
    with (declared.path / ".gitignore").open("a") as ignored:
        ignored.write("\nnet.times\n")
    git(declared.path, "init", "-q")
    base = commit(declared.path)
    git(declared.path, "update-ref", "refs/remotes/origin/main", base)
    git(declared.path, "checkout", "-q", "--detach")
    commit(declared.path)
    monkeypatch.setenv("GITHUB_HEAD_REF", "wider")
    git(declared.path, "checkout", "-q", "-b", "merge-base", base)
    declared.run("--edgeperf-update", f"--edgeperf-baselines={tmp_path}/scratch")
    git(declared.path, "checkout", "-q", "-")
    write_model(declared.path / "net.times", 300)
    declared.run("--edgeperf-against=origin/main...HEAD", "--edgeperf-allow=new")
    assert declared.results()[0]["verdict"] == "regressed"


def test_a_second_update_before_a_commit_keeps_the_first_and_its_reason(repo):
    write_model(repo.path / "net.times", 300)
    repo.run("--edgeperf-update", "--edgeperf-reason=wider")
    write_model(repo.path / "net.times", 200)
    repo.run("--edgeperf-update")
    (accepted,) = repo.results()[0]["accepted_changes"]
    assert (accepted["verdict"], accepted["reason"]) == ("regressed", "wider")
    assert accepted["change"] == pytest.approx(0.5, abs=0.01)


def test_a_report_replaces_no_other_file(repo):
    (repo.path / "README.md").write_text("# Mine")
    assert repo.run("--edgeperf-report=README.md").ret == pytest.ExitCode.USAGE_ERROR
    assert (repo.path / "README.md").read_text() == "# Mine"


def test_a_comparison_sends_no_model_to_a_shared_store(repo, tmp_path):
    write_model(repo.path / "net.times", 101)
    commit(repo.path)
    repo.run(f"--edgeperf-store={tmp_path}/shared").assert_outcomes(passed=2)
    folders = {path.name for path in (tmp_path / "shared").iterdir()}
    assert folders == {"history", "summaries", "boards"}


@pytest.mark.parametrize("option", ["against", "store", "baselines", "board"])
def test_an_empty_option_is_a_usage_error(repo, option):
    result = repo.run(f"--edgeperf-{option}=", "--edgeperf-allow=new")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*{option} is empty*"])


@pytest.mark.parametrize("left", [100, 300])
def test_ids_that_shift_among_models_of_one_name_fail(declared, left):
    suite = """
        import json, pytest

        @pytest.mark.parametrize("layers", CASES)
        def test_net(edgeperf, layers, tmp_path):
            (tmp_path / "model.times").write_text(json.dumps({"layers": layers}))
            edgeperf.profile(tmp_path / "model.times").assert_no_regression()
    """
    declared.write(suite.replace("CASES", "[{'a': 600}, {'a': 100}]"))
    declared.run("--edgeperf-update").assert_outcomes(passed=2)
    declared.write(suite.replace("CASES", f"[{{'a': {left}}}]"))
    declared.run().stdout.fnmatch_lines(["E*The ids of the parameters have shifted*"])
