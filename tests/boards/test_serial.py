import contextlib
import os
import shutil
import subprocess
import tty

import pytest

from pytest_edgeperf import BoardError, CheckFailed, RunnerError, UsageError
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.formats.tflite import read_model
from tests.support.cortex_m import CortexM, build_firmware
from tests.support.samples import ETDUMP, serial_log
from tests.support.tools import DATA

MODEL = DATA / "litert" / "costs.tflite"
NODES = [step.node for step in read_model(Artifact.from_path(MODEL), Exception).subgraphs[0].steps]
slow = pytest.mark.slow


def firmware(path, third=300_000, **defines):
    steps = [(node.op, third if index == 2 else 300_000) for index, node in enumerate(NODES)]
    return build_firmware(path, steps, **defines)


@pytest.fixture
def m4(tmp_path):
    with contextlib.closing(CortexM(tmp_path)) as board:
        yield board


@slow
@pytest.mark.parametrize("runs", ["-1u", 3], ids=["endless", "three inferences"])
def test_one_percent_in_one_layer_is_found_with_few_flashes(project, m4, runs):
    project.configure(m4=m4.settings())
    shutil.copy(MODEL, project.path / "net.tflite")
    project.write("""
        def test_it(edgeperf):
            profile = edgeperf.profile("net.tflite", runner="firmware.elf")
            profile.total.assert_budget(max="1e6 ticks")
            profile.assert_no_regression(op_tolerance="0.5%")
    """)
    board = "--edgeperf-board=m4"
    endless = runs != 3
    firmware(project.path / "firmware.elf", RUNS=runs)
    project.run(board, "--edgeperf-update").assert_outcomes(passed=1)
    project.run(board, "-n2").assert_outcomes(passed=1)
    assert m4.flashes == (1 if endless else 2)
    firmware(project.path / "firmware.elf", third=303_000, RUNS=runs)
    m4.flashes = 0
    reports = ["--edgeperf-report=report.json", "--edgeperf-report=report.html"]
    project.run(board, *reports).stdout.fnmatch_lines(
        [f"E*regressed on m4: {NODES[2].layer}*ticks*"]
    )
    (result,) = project.results()
    (finding,) = result["findings"]
    assert m4.flashes == 2
    assert result["paired"]
    assert finding["change"] == pytest.approx(0.01, abs=1e-4)
    assert NODES[2].layer in (project.path / "report.html").read_text()


@slow
def test_firmware_that_somebody_else_flashed_is_not_taken_for_ours(make_profiler, m4, tmp_path):
    image = firmware(tmp_path / "ours.elf")
    foreign_image = firmware(tmp_path / "theirs.elf", third=1000)
    first = make_profiler(**m4.settings()).profile(MODEL, runner=image, clock="25 MHz")
    m4.flash(foreign_image)
    again = make_profiler(**m4.settings()).profile(MODEL, runner=image, clock="25 MHz")
    assert again.total.median.us == pytest.approx(first.total.median.us, rel=1e-4)


@slow
def test_ticks_that_vary_are_paired_in_blocks(make_profiler, m4, tmp_path):
    profiler = make_profiler(**m4.settings())
    old = profiler.profile(MODEL, runner=firmware(tmp_path / "old.elf", 300_000, FAULT="JITTER"))
    new = profiler.profile(MODEL, runner=firmware(tmp_path / "new.elf", 600_000, FAULT="JITTER"))
    comparison = new.compare(old)
    assert (comparison.findings[0].layer, comparison.rounds, m4.flashes) == (NODES[2].layer, 6, 3)


@slow
def test_a_model_that_changed_without_its_firmware_is_refused(make_profiler, m4, tmp_path):
    (tmp_path / "other.tflite").write_bytes(MODEL.read_bytes() + bytes(4))
    profiler = make_profiler(**m4.settings())
    image = firmware(tmp_path / "firmware.elf")
    old = profiler.profile(MODEL, runner=image)
    new = profiler.profile("other.tflite", runner=image)
    with pytest.raises(CheckFailed, match="its firmware has not"):
        new.compare(old)


@slow
@pytest.mark.parametrize(
    ("fault", "baud", "error", "why"),
    [
        ("SILENT", 115200, BoardError, "was silent"),
        ("RESET_LOOP", 115200, RunnerError, "reset loop: it printed 'booted'"),
        ("HARD_FAULT", 115200, RunnerError, r"crashed \(HardFault\)"),
        ("NO_CLOCK", 115200, RunnerError, "no running clock"),
        ("NONE", 9600, BoardError, "does not use 9600 baud"),
    ],
)
def test_each_fault_is_named(make_profiler, m4, tmp_path, fault, baud, error, why):
    image = firmware(tmp_path / "firmware.elf", FAULT=fault)
    with pytest.raises(error, match=why):
        make_profiler(**m4.settings(baud)).profile(MODEL, runner=image)


@pytest.fixture
def replaying(tmp_path):
    """Give the keys of a terminal device, which prints a log once that is "flashed" onto it."""
    master, slave = os.openpty()
    tty.setraw(slave)
    os.mkfifo(tmp_path / "image")
    with subprocess.Popen(["cat", tmp_path / "image"], stdout=master) as relay:
        yield {
            "url": f"serial://{os.ttyname(slave)}",
            "flash": ["cp", "{firmware}", str(tmp_path / "image")],
        }
        relay.kill()
    os.close(master)
    os.close(slave)


def test_an_etdump_that_is_printed_once_at_the_start_is_read(make_profiler, replaying, tmp_path):
    (tmp_path / "firmware.elf").write_text(serial_log(ETDUMP))
    profiler = make_profiler(**replaying)
    profile = profiler.profile(DATA / "executorch/split_xnnpack.pte", runner="firmware.elf")
    assert (profile.total.mean.cycles, profile.select("DELEGATE_CALL").count) == (175_019.7, 3)


def test_a_quoted_log_cannot_move_the_cursor(make_profiler, replaying):
    script = r"printf 'no\tprobe\033c\b found'; exit 4"
    with pytest.raises(BoardError) as raised:
        make_profiler(**replaying | {"flash": ["sh", "-c", script, "{firmware}"]}).profile(
            MODEL, runner=MODEL
        )
    assert str(raised.value).endswith("\n  | no      probe\\x1bc\\x08 found")


def test_a_failed_flash_a_missing_port_and_wrong_arguments_are_named(make_profiler, replaying):
    failing = replaying | {"flash": ["sh", "-c", "echo no probe found; exit 4", "{firmware}"]}
    with pytest.raises(BoardError, match=r"(?s)flashing unit failed.*status 4.*no probe found"):
        make_profiler(**failing).profile(MODEL, runner=MODEL)
    hanging = replaying | {"flash": ["sh", "-c", "exec sleep 60", "{firmware}"]}
    with pytest.raises(BoardError, match=r"flashing unit failed: sh took over 0\.2 s"):
        make_profiler(**hanging).profile(MODEL, runner=MODEL, timeout=0.2)
    absent = {"url": "serial:///dev/none", "flash": ["true", "{firmware}"], "link_timeout": 1}
    with pytest.raises(BoardError, match="cannot open /dev/none"):
        make_profiler(**absent).profile(MODEL, runner=MODEL)
    with pytest.raises(UsageError, match="needs its flash command as a list"):
        make_profiler(**replaying | {"flash": "pyocd flash {firmware}"}).profile(
            MODEL, runner=MODEL
        )
    with pytest.raises(UsageError, match=r"there is no fw\.elf"):
        make_profiler(**replaying).profile(MODEL, runner="fw.elf")


def test_one_process_holds_it_at_a_time(make_board, replaying):
    first = make_board(**replaying, lock_timeout=0)
    second = make_board(**replaying, lock_timeout=0)
    with first.hold(), pytest.raises(BoardError, match="still held"), second.hold():
        pass
    with pytest.raises(UsageError, match="has no shell"):
        first.run(["true"])
