import pytest

from pytest_edgeperf import UsageError
from pytest_edgeperf.settings import load_settings

PI = '[tool.edgeperf.boards.pi4]\nurl = "ssh://pi@lab"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "pyproject.toml").write_bytes(text.encode())
        return load_settings(tmp_path)

    return load


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("[tool.edgeperf]\nbaseline = 'x'", "unknown key 'baseline'.*Did you mean 'baselines'"),
        (PI + "identiy = 'k'", r"in \[tool.edgeperf.boards.pi4\]. Did you mean 'identity'"),
        (PI + "cpus = '2,3'", "cpus .* must be a list"),
        (PI + "runtimes = { executorch = 1.6 }", "each value is a string"),
        ("[tool.edgeperf.boards.pi4]", "needs a url"),
        ("[tool.edgeperf.boards.pi4]\nurl = 'pi@lab'", "must look like ssh://"),
        ("[tool.edgeperf]\nallow = ['neww']", "Did you mean 'new'"),
        ("[tool.edgeperf]\nupdate = true", "unknown key 'update'"),
        ("[tool.edgeperf", "not valid TOML"),
    ],
)
def test_a_mistake_is_refused_with_its_key(load, text, why):
    with pytest.raises(UsageError, match=why):
        load(text)


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load("\ufeff" + PI.replace("\n", "\r\n")).boards == load(PI).boards


def test_local_is_the_default_only_while_no_other_board_is_configured(load):
    assert [board.name for board in load("").choose([])] == ["local"]
    assert load(PI).choose([]) == []


def test_boards_are_chosen_by_name_by_url_or_by_both(load, tmp_path):
    settings = load(
        "[tool.edgeperf]\nruntimes = { executorch = '1.6.0' }\n" + PI + "identity = 'key'"
    )
    chosen = settings.choose(["ssh://me@zed:22", "pi4=ssh://pi@spare", "local", "local"])
    assert [(board.name, board.url) for board in chosen] == [
        ("local", "local://"),
        ("pi4", "ssh://pi@spare"),
        ("zed", "ssh://me@zed:22"),
    ]
    assert chosen[1].identity == tmp_path / "key"
    assert all(board.runtimes == {"executorch": "1.6.0"} for board in chosen)
    assert settings.choose(["ssh://pi@lab"])[0].name == "pi4"


@pytest.mark.parametrize(
    "choice",
    ["ssh://pi:hunter2@lab", "x=ssh://pi:hunter2@lab", "pi:hunter2@lab", "ssh://pi:hunter2"],
)
def test_a_password_in_a_url_is_refused_and_not_repeated(load, choice):
    with pytest.raises(UsageError) as refusal:
        load("").choose([choice])
    assert "hunter2" not in str(refusal.value)


def test_any_number_of_named_boards_can_be_the_host(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.edgeperf.boards.little]\nurl = "local"\ncpus = [0]'
    )
    big, little = load_settings(tmp_path).choose(["little", "big=local"])
    assert (big.scheme, big.cpus, little.scheme, little.cpus) == ("local", (), "local", [0])
