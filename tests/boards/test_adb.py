import threading

import pytest

from pytest_edgeperf import BoardError, check_board
from tests.support.adbd import SERIAL
from tests.support.native import stand_in
from tests.support.server import eventually


def test_the_only_device_needs_no_serial(make_board, adbd):
    adbd.ask("connect", SERIAL)
    assert make_board(**adbd.settings() | {"url": "adb://"}).run(["echo", "hi"]).stdout == "hi\n"


def test_a_device_that_drops_in_mid_command_is_no_success(make_board, adbd, tmp_path):
    def drop():
        eventually((tmp_path / "started").exists, "the command runs")
        adbd.ask("disconnect", SERIAL)

    board = make_board(**adbd.settings())
    threading.Thread(target=drop).start()
    with pytest.raises(BoardError, match="link to unit was lost"):
        board.run(["sh", "-c", 'touch "$0"; sleep 600', tmp_path / "started"], timeout=120)
    assert board.run(["echo", "back"]).stdout == "back\n"


def test_an_absent_device_and_an_absent_adb_are_named(make_board, adbd):
    with pytest.raises(BoardError, match=r"adb does not see 127\.0\.0\.1:5656.*refused"):
        make_board(**adbd.settings() | {"url": "adb://127.0.0.1:5656"}).run(["true"])
    with pytest.raises(BoardError, match="install Android's platform tools"):
        make_board(url="adb://", adb="/no/such/adb").run(["true"])


# Debian's adbd asks for no key and has no USB, so these lists come from a stand-in.
@pytest.mark.parametrize(
    ("devices", "why"),
    [
        ("R5C\tunauthorized", "accept the USB debugging prompt"),
        ("R5C\toffline", "R5C is offline"),
        ("R5C\tno permissions (missing udev rules?)", "udev rule"),
        ("R5C\tdevice\r\nR6D\tdevice", "several devices.*R5C, R6D"),
        ("", "no device at all"),
    ],
)
def test_each_state_of_a_device_has_its_own_message(make_board, tmp_path, devices, why):
    adb = tmp_path / "adb"
    adb.write_text(f"#!/bin/sh\necho 'List of devices attached\n{devices}\n'")
    adb.chmod(0o755)
    with pytest.raises(BoardError, match=why):
        make_board(url="adb://", adb=str(adb)).run(["true"])


def test_every_byte_passes_the_text_mode_of_windows(make_board, adbd, tmp_path):
    adb = tmp_path / "adb"
    adb.write_text(f'#!/bin/sh\nexec {stand_in("adb_exe", tmp_path)} {adbd.adb} "$@"')
    adb.chmod(0o755)
    check_board(make_board(**adbd.settings() | {"adb": str(adb), "workdir": str(tmp_path / "w")}))


def test_a_phone_before_android_7_is_refused_by_name(make_board, tmp_path):
    said = {"devices": "R5C\tdevice", "-s": "error: device only supports allocating a pty"}
    cases = " ".join(f"{word}) echo '{text}';;" for word, text in said.items())
    adb = tmp_path / "adb"
    adb.write_text(f"#!/bin/sh\ncase $1 in {cases} esac")
    adb.chmod(0o755)
    with pytest.raises(BoardError, match="R5C is too old: it takes Android 7"):
        make_board(url="adb://", adb=str(adb)).run(["true"])
