"""An ETDump that a microcontroller printed in base64. The command around it is never run."""

import base64
import re

from pytest_edgeperf.extend import TraceError

_MARK = "#[RUN THIS]"
_MARKER = base64.b64encode(b"D00").decode()
_PAYLOAD = re.compile(r'\s*echo "([A-Za-z0-9+/=\s]*)(")?')


def etdump_in_log(text: str, name: str) -> bytes:
    """Empty if there is none."""
    # The same firmware prints other buffers in the same way.
    found = [_PAYLOAD.match(part) for part in text.split(_MARK)[1:]]
    dumps = [m for m in found if m and "".join(m[1][:80].split())[12:16] == _MARKER]
    if dumps[1:]:
        raise TraceError(
            f"{name} holds {len(dumps)} ETDumps: split it, and load the parts as a list"
        )
    if found and not (dumps and dumps[0][2]):
        raise TraceError(f"the base64 ETDump in {name} is cut short, or has other text in it")
    return base64.b64decode(dumps[0][1]) if dumps else b""
