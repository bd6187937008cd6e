import json

import pytest

from tests.support.declared import write_model

PASSWORD = "correct-horse-battery"


def use(project, arguments):
    project.write(f"""
        import os

        def test_net(edgeperf):
            edgeperf.profile("net.times", {arguments}).assert_no_regression()
    """)


def everything(project, result):
    files = (path for path in project.path.rglob("*") if path.is_file())
    return "".join([result.stdout.str(), *(path.read_text("latin-1") for path in files)])


@pytest.mark.parametrize(
    "arguments",
    [
        'delegate_options={"max_tokens": N}',
        'runner_args=["--tokenizer_path=t.bin", "--passes=N"]',
        'runner_args=["--api-key", "abc", "--passes", "N"]',
    ],
)
def test_the_reference_runs_with_its_own_value_of_an_option(declared, arguments):
    use(declared, arguments.replace("N", "2"))
    declared.run("--edgeperf-update")
    use(declared, arguments.replace("N", "3"))
    declared.run().assert_outcomes(failed=1)
    assert (declared.results()[0]["verdict"], declared.results()[0]["paired"]) == (
        "regressed",
        True,
    )


@pytest.mark.parametrize(
    ("name", "now", "why"),
    [
        ("mode", 3, "changed, and its old value is not kept"),
        ("token", 12, "far slower than it was"),
    ],
)
def test_a_secret_that_decides_speed_cannot_change_unseen(declared, name, now, why):
    declared.configure('secrets = ["mode"]' * (name == "mode"), local={})
    use(declared, f'delegate_options={{"{name}": 2}}')
    declared.run("--edgeperf-update")
    use(declared, f'delegate_options={{"{name}": {now}}}')
    declared.run().stdout.fnmatch_lines([f"E*delegate_options[[]'{name}']*{why}*"])


def test_a_baseline_that_took_an_option_for_a_secret_pairs_but_hides_no_large_change(declared):
    use(declared, 'delegate_options={"max_tokens": 2}, runner_args=["--tokenizer=t"]')
    declared.run("--edgeperf-update")
    path = declared.path / "edgeperf-baselines" / declared.baselines()[0]
    data = json.loads(path.read_text())
    data["format"] = 1
    del data["reference"]["added_arguments"]
    data["reference"] |= {"delegate_options": {"max_tokens": None}, "runner_args": None}
    path.write_text(json.dumps(data))
    write_model(declared.path / "net.times", 101)
    declared.run().assert_outcomes(passed=1)
    assert declared.results()[0]["paired"]
    use(declared, 'delegate_options={"max_tokens": 12}, runner_args=["--tokenizer=t"]')
    declared.run().stdout.fnmatch_lines(["E*may have changed*far slower*"])


@pytest.mark.parametrize(
    "arguments",
    [
        'delegate_options={"password": S}',
        'delegate_options={"site": S}',
        'delegate_options={"server": f"https://lab:{S}@npu.example"}',
        'runner_args=[f"--options=cache:1;authToken:{S}"]',
    ],
)
def test_a_secret_reaches_no_file_and_no_output(declared, monkeypatch, arguments):
    monkeypatch.setenv("FROM_CI", PASSWORD)
    declared.configure('secrets = ["site"]' * ("site" in arguments), local={})
    use(declared, arguments.replace("S", "os.getenv('FROM_CI')"))
    recorded = declared.run("--edgeperf-update")
    recorded.assert_outcomes(passed=1)
    write_model(declared.path / "net.times", fails=True)
    reports = "--edgeperf-report=r.md", "--edgeperf-report=r.html", "--junitxml=r.xml"
    result = declared.run(*reports, "--full-trace", "--showlocals")
    result.stdout.fnmatch_lines(["E*RunnerError: refused*"])
    assert PASSWORD not in recorded.stdout.str() + everything(declared, result)
