"""On a made-up /sys, with stand-ins for the Pi's and Android's tools."""

import pytest

from pytest_edgeperf import BoardError
from pytest_edgeperf.boards.posix.health import Health

POLICY = "/sys/devices/system/cpu/cpufreq/policy"


@pytest.fixture
def governors(dropbear):
    dropbear.put(f"{POLICY}0/scaling_cur_freq", "600000\n")
    dropbear.put(f"{POLICY}4/scaling_cur_freq", "1800000\n")
    files = [dropbear.put(f"{POLICY}{n}/scaling_governor", "ondemand\n") for n in (0, 4)]
    return lambda: [file.read_text().strip() for file in files]


def test_clocks_temperature_and_load_are_read_around_a_round(make_board, dropbear, governors):
    dropbear.put("/sys/class/thermal/thermal_zone0/temp", "48500\n")
    dropbear.put("/sys/class/thermal/thermal_zone1/temp", "61250\n")
    dropbear.put("/sys/class/thermal/thermal_zone2/temp", "100000\n")
    dropbear.put("/sys/class/thermal/thermal_zone2/type", "PMIC-Die\n")
    measured = make_board(**dropbear.settings()).shell.measure("echo out; echo err >&2", 60)
    assert measured.health.load >= 0
    assert measured.health == Health("ondemand", 1800, 61.25, measured.health.load, None)
    assert (measured.result.stdout, measured.result.stderr) == ("out\n", "err\n")


def test_a_throttled_round_is_repeated_and_that_is_reported(make_board, dropbear):
    dropbear.put("/bin/vcgencmd", "#!/bin/sh\necho throttled=$(cat /flags)", 0o755)
    # Under-voltage at some time since boot says nothing of this round. A new bit does.
    dropbear.put("/flags", "0x10000")
    board = make_board(**dropbear.settings(), cooldown=1)
    measured = board.shell.measure("echo 0x50000 >/flags; echo run >>/runs; cat /runs", 60)
    assert measured.result.stdout == "run\nrun\n"
    assert measured.incidents == (
        "A throttled round was repeated after a cool-down: the Pi reports throttling.",
    )


def test_a_board_that_stays_hot_is_an_error_unless_cooling_is_off(make_board, dropbear):
    dropbear.put("/bin/dumpsys", "#!/bin/sh\necho 'Thermal Status: 2'", 0o755)
    with pytest.raises(BoardError, match=r"still throttled.*thermal status is 2"):
        make_board(**dropbear.settings(), cooldown=1).shell.measure(":", 60)
    measured = make_board(**dropbear.settings(), cooldown=0).shell.measure(":", 60)
    assert "was kept" in measured.incidents[0]


def test_the_kernels_own_throttling_counts_but_a_fan_does_not(make_board, dropbear):
    board = make_board(**dropbear.settings())
    device = "/sys/class/thermal/cooling_device0"
    dropbear.put(f"{device}/cur_state", "2\n")
    dropbear.put(f"{device}/type", "pwm-fan\n")
    assert board.health().throttled is None
    dropbear.put(f"{device}/type", "thermal-cpufreq-0\n")
    assert "limiting the CPU's clock" in board.health().throttled


def test_the_governor_is_fixed_only_if_asked_and_only_during_a_hold(
    make_board, dropbear, governors
):
    with make_board(**dropbear.settings()).hold():
        assert governors() == ["ondemand"] * 2
    with make_board(**dropbear.settings(), governor="performance").hold():
        assert governors() == ["performance"] * 2
    assert governors() == ["ondemand"] * 2


def test_what_a_killed_holder_left_is_undone_by_the_next(make_board, dropbear, governors):
    with make_board(**dropbear.settings(), governor="performance").hold():
        dropbear.stop()
    assert governors() == ["performance"] * 2
    dropbear.start()
    make_board(**dropbear.settings(), lock_timeout=0).run(["true"])
    assert governors() == ["ondemand"] * 2


def test_a_governor_that_cannot_be_set_is_an_error(make_board, dropbear):
    with pytest.raises(BoardError, match="cannot set the governor"):
        make_board(**dropbear.settings(), governor="performance").run(["true"])
