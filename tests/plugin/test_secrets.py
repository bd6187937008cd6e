import json
import random
import re
import string

import pytest

from tests.support.declared import write_model
from tests.support.tools import DATA

PASSWORD = "correct-horse-battery"


def use(project, arguments):
    project.write(f"""
        import os
        import pathlib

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
    ("listed", "now", "why"),
    [
        (False, "1217", "changed, and its old value is not kept"),
        (True, "9973", "far slower than it was"),
    ],
)
def test_a_secret_that_decides_speed_cannot_change_unseen(declared, monkeypatch, listed, now, why):
    declared.configure('secrets = ["mode"]' * listed, local={})
    use(declared, 'delegate_options={"mode": os.environ["MODE"]}')
    monkeypatch.setenv("MODE", "1013")
    declared.run("--edgeperf-update")
    monkeypatch.setenv("MODE", now)
    declared.run().stdout.fnmatch_lines([f"E*delegate_options[[]'mode']*{why}*"])


def test_a_value_that_the_test_spells_out_is_no_secret_whatever_its_name(declared):
    use(declared, 'runner_args=["--delegate_serialize_token=net"]')
    declared.run("--edgeperf-update")
    use(declared, 'runner_args=["--delegate_serialize_token=other"]')
    declared.run().assert_outcomes(passed=1)
    (result,) = declared.results()
    assert (result["test"], result["paired"]) == ("test_it.py::test_net[local]", True)


def test_a_baseline_that_took_an_option_for_a_secret_pairs_but_hides_no_large_change(declared):
    use(declared, 'delegate_options={"max_tokens": 2}, runner_args=["--tokenizer=t"]')
    declared.run("--edgeperf-update")
    path = declared.path / "edgeperf-baselines" / declared.baselines()[0]
    data = json.loads(path.read_text())
    data["format"] = 1
    data |= {"ops": [], "nodes": []}
    data["reference"] |= {"delegate_options": {"max_tokens": None}, "runner_args": None}
    path.write_text(json.dumps(data))
    write_model(declared.path / "net.times", 101)
    declared.run().assert_outcomes(passed=1)
    assert declared.results()[0]["paired"]
    use(declared, 'delegate_options={"max_tokens": 12}, runner_args=["--tokenizer=t"]')
    declared.run().stdout.fnmatch_lines(["E*may have changed*far slower*"])


PLACES = [
    'delegate_options={"aes_key": S}',
    'delegate_options={"header": "Bearer " + S}',
    'delegate_options={"server": "https://lab:" + S + "@npu.example"}',
    'delegate_options={"url": "https://npu.example/m?k=" + S}',
    'runner_args=["--options=cache:1;jwt:" + S]',
    'runner_args=["--pw", S]',
    "runner_args=[S]",
    'env={"SITE": S}',
]


@pytest.mark.parametrize("seed", range(2 * len(PLACES)))
def test_a_random_secret_reaches_no_file_and_no_output(declared, monkeypatch, tmp_path, seed):
    dice = random.Random(seed)
    alphabet = dice.choice([string.ascii_letters + string.digits + "+/=-_", "0123456789abcdef"])
    secret = "x" + "".join(dice.choices(alphabet, k=dice.randint(9, 40)))
    monkeypatch.setenv("FROM_CI", secret)
    (tmp_path / "vault").write_text(secret)
    source = "os.getenv('FROM_CI')"
    if seed >= len(PLACES):
        monkeypatch.setenv("FROM_CI", str(tmp_path / "vault"))
        source = f"pathlib.Path({source}).read_text()"
    use(declared, re.sub(r"\bS\b", source, PLACES[seed % len(PLACES)]))
    recorded = declared.run("--edgeperf-update", "-v")
    recorded.assert_outcomes(passed=1)
    (first,) = declared.results()
    assert first["test"] == "test_it.py::test_net[local]"
    assert [op["layer"] for op in first["profile"]["ops"]] == ["a", "b"]

    write_model(declared.path / "net.times", fails=True)
    reports = "--edgeperf-report=r.md", "--edgeperf-report=r.html", "--junitxml=r.xml"
    result = declared.run(*reports, "--full-trace", "--showlocals")
    result.stdout.fnmatch_lines(["E*RunnerError: refused*"])
    written = recorded.stdout.str() + everything(declared, result)
    assert not [start for start in range(len(secret) - 8) if secret[start : start + 9] in written]


@pytest.mark.parametrize("secret", ["k3y-of-7", "cl\u00e9-with\\slash", "sh0rt"])
def test_an_id_that_holds_a_variable_is_refused_and_not_reported(declared, monkeypatch, secret):
    monkeypatch.setenv("FROM_CI", secret)
    declared.write("""
        import os, pytest

        @pytest.mark.parametrize("key", [os.environ["FROM_CI"]])
        def test_net(edgeperf, key):
            edgeperf.profile("net.times", env={"K": "Bearer " + key}).assert_no_regression()
    """)
    declared.run("--edgeperf-update").stdout.fnmatch_lines(["E*name the parameters with ids=*"])
    assert (declared.baselines(), declared.results()[0]["test"]) == ([], "test_it.py::test_net")


def test_a_number_out_of_a_variable_is_withheld(declared, monkeypatch):
    monkeypatch.setenv("LOGIN", "lab:77665544")
    use(declared, 'env={"PIN": os.environ["LOGIN"].split(":")[1]}')
    result = declared.run("--edgeperf-update")
    result.assert_outcomes(passed=1)
    assert "77665544" not in everything(declared, result)


@pytest.mark.live
def test_no_value_is_on_a_command_line_of_the_board(profiler, tmp_path):
    (tmp_path / "spy.py").write_text(
        "import glob, os\n"
        "def run(models, phase):\n"
        "    models['m'](__import__('numpy').ones((1, 4), 'float32'))\n"
        "    seen, pid = 0, os.getpid()\n"
        "    while pid > 1:\n"
        "        seen += os.environ['SITE'].encode() in open(f'/proc/{pid}/cmdline', 'rb').read()\n"
        "        pid = int(open(f'/proc/{pid}/stat').read().rpartition(')')[2].split()[1])\n"
        "    return seen\n"
    )
    models = {"m": DATA / "onnx/dynamic.onnx"}
    profile = profiler.scenario("spy.py", models=models, env={"SITE": PASSWORD}, rounds=1)
    assert profile.outputs[0] == 0
