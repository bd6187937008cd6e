"""Boards without a shell, as extensions add them."""

import random
import re
import shutil
from types import SimpleNamespace

import pytest

from pytest_edgeperf import BoardError, UsageError, hookimpl
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.cli.examination import examine
from pytest_edgeperf.extend import BoardInfo, BoardKind
from pytest_edgeperf.formats.tflite import read_model
from tests.support.declared import write_model
from tests.support.fixtures import board_settings
from tests.support.tools import DATA, ROOT

MODEL = DATA / "litert" / "costs.tflite"
NODES = [step.node for step in read_model(Artifact.from_path(MODEL), Exception).subgraphs[0].steps]
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
(SIMULATOR,) = [example for example in EXAMPLES if "class Simulator" in example]
PLAIN_DEVICE = """
from pytest_edgeperf.extend import BoardInfo, BoardKind, hookimpl

class Stick:
    info = BoardInfo("none", "npu", "", "stick", None, None, None)

    def __init__(self, settings, root):
        self.address = settings.url

    def close(self):
        pass

@hookimpl
def edgeperf_board_kinds():
    return [BoardKind("stick", device=Stick)]
"""


def write_firmware(path, third_op_ticks=300_000, jitter=0):
    """Write a "firmware" that is its own output, for a simulator that only prints its file."""
    chance = random.Random(third_op_ticks)
    lines = []
    for _ in range(30):
        lines.append('"Event","Tag","Ticks"')
        for index, node in enumerate(NODES):
            ticks = third_op_ticks if index == 2 else 300_000
            lines.append(f"{index},{node.op},{ticks + chance.randint(0, jitter)}")
    path.write_text("\n".join(lines) + "\n")
    return path


class Probe:
    """A firmware device in this process, which keeps a list of what it is asked to do."""

    address = "probe 1"
    info = BoardInfo("firmware", "armv8-m", "", None, None, None, None)

    def __init__(self):
        self.calls = []
        self.unread = b""

    def flash(self, firmware, model, timeout):
        self.calls.append(("flash", firmware.name, model and model.name))
        self.unread = firmware.read_bytes()

    def read(self):
        output = self.unread
        self.unread = b""
        return output

    def disconnect(self):
        self.calls.append("disconnect")

    def check(self):
        return "the probe answers"

    def close(self):
        self.calls.append("close")


def plugins_with(device):
    kind = BoardKind("probe", device=lambda settings, root: device)
    return [SimpleNamespace(edgeperf_board_kinds=hookimpl(lambda: [kind]))]


@pytest.fixture
def board_with(make_project, board_keys):
    def make(device, name="unit", **keys):
        project = make_project(plugins=plugins_with(device))
        return project.board(board_settings(name, **board_keys, url=f"probe://{name}", **keys))

    return make


@pytest.fixture
def profiler_with(make_profiler):
    return lambda device: make_profiler({"plugins": plugins_with(device)}, url="probe://")


def test_the_manuals_simulator_catches_slower_firmware_and_has_no_shell(project):
    project.pytester.makeconftest(SIMULATOR)
    project.configure(m55={"url": "sim://m55", "simulator": "cat"})
    shutil.copy(MODEL, project.path / "net.tflite")
    project.write("""
        import pytest
        from pytest_edgeperf import UsageError

        def test_speed(edgeperf):
            edgeperf.profile("net.tflite", runner="firmware.elf").assert_no_regression()

        def test_no_shell(edge_board):
            assert edge_board.info.model == "simulator"
            assert edge_board.settings.simulator == "cat"
            with pytest.raises(UsageError, match="m55 has no shell.*runs only the firmware"):
                edge_board.run(["true"])
    """)
    board = "--edgeperf-board=m55"
    write_firmware(project.path / "firmware.elf")
    project.run(board, "--edgeperf-update").assert_outcomes(passed=2)
    project.run(board).assert_outcomes(passed=2)

    write_firmware(project.path / "firmware.elf", third_op_ticks=600_000)
    slower = project.run(board, "--edgeperf-report=report.json")
    slower.assert_outcomes(passed=1, failed=1)
    slower.stdout.fnmatch_lines([f"E*regressed on m55: {NODES[2].layer}*ticks*"])
    assert project.results()[0]["paired"]


def test_a_device_with_neither_capability_serves_a_host_plan(project):
    runtime = (ROOT / "tests/support/declared.py").read_text()
    project.pytester.makepyfile(
        conftest='pytest_plugins = ["stick", "times"]', stick=PLAIN_DEVICE, times=runtime
    )
    project.configure(npu={"url": "stick://1"})
    project.write(f"""
        import pytest
        from pytest_edgeperf import UsageError

        def test_speed(edgeperf):
            edgeperf.profile("net.times").assert_no_regression()

        def test_no_shell(edgeperf, edge_board):
            assert (edge_board.shell, edge_board.firmware) == (None, None)
            with pytest.raises(UsageError, match="npu has no shell"):
                edgeperf.profile({str(MODEL)!r})
    """)
    write_model(project.path / "net.times", b=100)
    project.run("--edgeperf-board=npu", "--edgeperf-update").assert_outcomes(passed=2)
    write_model(project.path / "net.times", b=300)
    slower = project.run("--edgeperf-board=npu")
    slower.assert_outcomes(passed=1, failed=1)
    slower.stdout.fnmatch_lines(["E*regressed on npu: b *"])


def test_firmware_whose_ticks_vary_is_paired_in_blocks(profiler_with, tmp_path):
    probe = Probe()
    profiler = profiler_with(probe)
    old = profiler.profile(MODEL, runner=write_firmware(tmp_path / "old.elf", 300_000, 9000))
    new = profiler.profile(MODEL, runner=write_firmware(tmp_path / "new.elf", 600_000, 9000))
    comparison = new.compare(old)
    assert comparison.findings[0].layer == NODES[2].layer
    flashes = [call for call in probe.calls if call != "disconnect"]
    assert len(flashes) <= 4 < comparison.rounds


@pytest.mark.parametrize(("writes_model", "model"), [(False, None), (True, MODEL.name)])
def test_only_a_device_that_writes_the_model_gets_it(profiler_with, tmp_path, writes_model, model):
    probe = Probe()
    probe.writes_model = writes_model
    profiler_with(probe).profile(MODEL, runner=write_firmware(tmp_path / "firmware.elf"))
    assert probe.calls[0] == ("flash", "firmware.elf", model)


def test_a_runtime_without_firmware_is_refused_by_name(profiler_with):
    with pytest.raises(UsageError, match="the runtime onnxruntime does not run as firmware"):
        profiler_with(Probe()).profile(DATA / "onnx" / "dynamic.onnx")


def test_the_doctor_asks_the_device(make_project, board_with):
    (observation,) = examine(make_project(), board_with(Probe()))
    assert (observation.status, observation.found) == ("ok", "the probe answers")


def test_the_doctor_examines_a_device_that_takes_no_firmware(make_project, board_with):
    info = BoardInfo("none", "npu", "", "stick", None, None, None)
    stick = SimpleNamespace(address="stick 1", info=info, close=lambda: None)
    observations = list(examine(make_project(), board_with(stick)))
    assert [(seen.topic, seen.status) for seen in observations] == [
        ("connection", "ok"),
        ("health", "ok"),
    ]
    assert observations[0].found == "stick, none, npu"


def test_boards_with_one_address_share_a_lock(board_with):
    elsewhere = Probe()
    elsewhere.address = "probe 2"
    with board_with(Probe(), "first").hold():
        with board_with(elsewhere, "other", lock_timeout=0).hold():
            pass
        same = board_with(Probe(), "second", lock_timeout=0)
        with pytest.raises(BoardError, match="second is still held"), same.hold():
            pass


def test_a_device_is_disconnected_after_the_outermost_hold_and_closed_at_the_end(board_with):
    probe = Probe()
    board = board_with(probe)
    with board.hold():
        with board.hold():
            pass
        assert probe.calls == []
    board.close()
    assert probe.calls == ["disconnect", "close"]


def test_a_device_that_fails_to_disconnect_still_frees_the_lock(board_with):
    probe = Probe()
    probe.disconnect = lambda: 1 / 0
    board = board_with(probe)
    with pytest.raises(ZeroDivisionError), board.hold():
        pass
    with board_with(Probe(), lock_timeout=0).hold():
        pass


def test_a_device_that_lacks_a_part_is_refused_by_name(board_with):
    half = SimpleNamespace(address="1", info=Probe.info, close=list, flash=list)
    with pytest.raises(UsageError, match="SimpleNamespace, for probe://, has no read"):
        board_with(half)


def test_sending_and_fetching_files_need_a_shell(board_with, tmp_path):
    board = board_with(Probe())
    with pytest.raises(UsageError, match="unit has no shell"):
        board.deploy(MODEL)
    with pytest.raises(UsageError, match="unit has no shell"):
        board.pull("/etc/hostname", tmp_path / "name")
