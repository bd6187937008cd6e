"""An ETDump that firmware printed on a serial port."""

import base64

import pytest

from pytest_edgeperf import read_trace
from tests.support.samples import ETDUMP, TRACES


@pytest.mark.parametrize(
    "before", ["#---", '#[RUN THIS]\necho "QUJDRA==" | base64 -d >debug_buffer.bin\n# Writing']
)
def test_a_serial_log_of_any_release(read_text, before):
    command = f'echo "{base64.b64encode(ETDUMP).decode()}" | base64 -d >etdump.bin'
    assert len(read_text(f"{before}\n{command}\n").ops) == 14
    assert read_trace(TRACES / "executorch" / "executorch_serial_1.x.log").unit == "cycles"
