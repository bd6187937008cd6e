"""An ETDump that a microcontroller printed in base64. The command around it is never run."""

import base64
import re

from pytest_edgeperf.extend import TraceError

# The letters of ED00 that fall on a whole group of base64, 12 characters in.
_MARKER = base64.b64encode(b"D00").decode()
_PAYLOAD = re.compile(r'echo "([A-Za-z0-9+/=\s]*)(")?')
_ANNOUNCED = re.compile(r"#\[RUN THIS\]|base64 -d ?> ?etdump")


def etdumps_so_far(text: str) -> list[bytes]:
    return [base64.b64decode(own[1]) for own in _dumps(text) if own[2]]


def _dumps(text: str) -> list[re.Match[str]]:
    """The same firmware prints other buffers in the same way."""
    return [
        own for own in _PAYLOAD.finditer(text) if "".join(own[1][:80].split())[12:16] == _MARKER
    ]


def etdump_in_log(text: str, name: str) -> bytes:
    """Empty if there is none. The lines around it differ from release to release."""
    dumps = _dumps(text)
    if dumps[1:]:
        raise TraceError(
            f"{name} holds {len(dumps)} ETDumps: split it, and load the parts as a list"
        )
    if (dumps or _ANNOUNCED.search(text)) and not (dumps and dumps[0][2]):
        raise TraceError(f"the base64 ETDump in {name} is cut short, or has other text in it")
    return base64.b64decode(dumps[0][1]) if dumps else b""
