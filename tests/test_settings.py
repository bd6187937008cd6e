from types import SimpleNamespace

import pytest

from pytest_edgeperf import UsageError, hookimpl
from pytest_edgeperf.extend import BoardKind, Setting
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.settings import load_settings

PI = '[tool.edgeperf.boards.pi4]\nurl = "ssh://pi@lab"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, plugins=()):
        (tmp_path / "pyproject.toml").write_bytes(text.encode())
        return load_settings(tmp_path, plugins)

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


@pytest.mark.parametrize(
    ("url", "key", "why"),
    [
        (
            "adb://",
            "flash = ['x']",
            "'flash' in .*boards.b. .* to adb:// boards, only to serial://",
        ),
        ("serial://COM3", "identity = 'k'", "to serial:// boards, only to ssh:// and labgrid://"),
        ("local", "adb = 'adb'", "'adb' .* to local:// boards"),
    ],
)
def test_a_key_of_another_kind_is_refused_with_both_kinds(load, url, key, why):
    with pytest.raises(UsageError, match=why):
        load(f"[tool.edgeperf.boards.b]\nurl = '{url}'\n{key}")


def test_a_board_pointed_at_another_kind_keeps_only_the_keys_that_they_share(load, tmp_path):
    settings = load(PI + "identity = 'key'\ncooldown = 7")
    (on_host,) = settings.choose(["pi4=local"])
    board = settings.kinds.board(on_host, tmp_path, Progress(), 0)
    assert board.settings.cooldown == 7
    assert not hasattr(board.settings, "identity")
    (on_farm,) = settings.choose(["pi4=labgrid://farm?board=rpi4"])
    assert on_farm.identity == tmp_path / "key"
    (on_phone,) = settings.choose(["pi4=adb://"])
    assert on_phone.adb == "adb"


def test_two_kinds_may_give_one_name_different_meanings(load):
    kinds = [
        BoardKind("one", dict, [Setting("jump", int, default=1)]),
        BoardKind("two", dict, [Setting("jump", bool, default=False)]),
    ]
    plugin = SimpleNamespace(edgeperf_board_kinds=hookimpl(lambda: kinds))
    table = "[tool.edgeperf.boards.b]\nurl = 'one://'\njump = 5\n"
    settings = load(table + PI + "jump = 'gate'", [plugin])
    assert (settings.boards["b"].jump, settings.boards["pi4"].jump) == (5, "gate")
    assert settings.choose(["b=two://"])[0].jump is False


def test_a_pool_takes_the_keys_of_all_its_kinds_if_each_has_a_shell(load, tmp_path):
    table = "[tool.edgeperf.boards.b]\nurl = ['ssh://a', '{}']\njump = 'gate'\n"
    settings = load(table.format("adb://") + "adb = 'other-adb'")
    assert settings.kinds.board(settings.boards["b"], tmp_path, Progress(), 1).shell
    settings = load(table.format("serial://COM3"))
    with pytest.raises(UsageError, match="mixes boards that have a shell with serial://"):
        settings.kinds.board(settings.boards["b"], tmp_path, Progress(), 0)
