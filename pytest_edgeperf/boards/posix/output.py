"""What a script prints on stdout or stderr, between the marks that frame it.

Login scripts print, and adb exits 0 when a device drops, so only what is between the marks counts.
The end is not that of the pipe, which a child that the script leaves behind keeps open.
"""

import re
from collections.abc import Callable

#: The line that comes before a script's own output.
START_MARK = "edgeperf-output-follows"
_START_LINE = f"{START_MARK}\n".encode()
# The mark that ends the output is shorter than this, and may come in pieces.
_END_MARK_BYTES = 64
# Of a log that is trimmed, this much of its end is kept, and the plugin's lines from before that.
_LOG_BYTES = 2**20
# Such as "edgeperf-health load 0.25". None is longer than _PLUGIN_LINE_BYTES.
_PLUGIN_LINE = re.compile(rb"edgeperf-[a-z]+[- ][^\n]{0,200}\n")
_PLUGIN_LINE_BYTES = 256

#: Takes output piece by piece, as a file's `write` does.
Sink = Callable[[bytearray], object]


class Output:
    """What has come of one of a script's two outputs, up to the mark that ends it."""

    def __init__(self, end_mark: str) -> None:
        """The output ends with a line that has `end_mark` and the script's exit status."""
        self._ending = re.compile(rf"{end_mark} (?P<status>\d+)\n".encode())
        #: All that has come, with whatever came before the start mark.
        self.data = bytearray()
        #: The script's exit status, once the end mark has come.
        self.status: int | None = None

    @property
    def start(self) -> int | None:
        """Where the script's own output starts in `data`, or None if it has not started."""
        position = self.data.find(_START_LINE)
        if position < 0:
            return None
        return position + len(_START_LINE)

    def add(self, chunk: bytes) -> None:
        """Append a chunk. If the end mark has come with it, cut there and set `status`."""
        search_from = max(len(self.data) - _END_MARK_BYTES, 0)
        self.data += chunk
        if ending := self._ending.search(self.data, search_from):
            status = int(ending["status"])
            del self.data[ending.start() :]
            # This comes last, as it tells other threads that `data` is final.
            self.status = status

    def trim(self) -> None:
        """Drop all but the end of a long log, and the plugin's own lines."""
        if len(self.data) <= 2 * _LOG_BYTES:
            return
        cut = len(self.data) - _LOG_BYTES
        line_end = self.data.find(b"\n", cut)
        if line_end >= 0:
            cut = line_end + 1
        cut = min(cut, len(self.data) - _PLUGIN_LINE_BYTES)
        self.data[:cut] = b"".join(_PLUGIN_LINE.findall(self.data, 0, cut))

    def spill(self, sink: Sink) -> None:
        """Move the script's output to a sink, but for the bytes that may start the end mark."""
        start = self.start
        if start is not None:
            sink(self.data[start:-_END_MARK_BYTES])
            del self.data[start:-_END_MARK_BYTES]
