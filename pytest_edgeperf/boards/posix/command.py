"""One running shell script, and what it prints."""

import contextlib
import queue
import re
import secrets
import shlex
import threading
import time
from collections.abc import Callable, Iterable

from pytest_edgeperf.boards.transport import Transport, as_command

# Login scripts print, and adb exits 0 when a device drops: only what is between the marks counts.
# The end is not that of the pipes, which a child that the script leaves behind keeps open.
_START = "edgeperf-output-follows"
# The script leads a process group, which an SSH server does not always give it. Without setsid,
# the outer shell's group is the best there is. Android 11's setsid returns at once unless it is
# given -w, which busybox's lacks.
_FRAME = (
    f"echo {_START}; echo {_START} >&2; "
    "if command -v setsid >/dev/null; then w=-w; setsid -w true 2>/dev/null || w=; "
    'setsid $w sh -c "group=\\$\\$ frame=$$; $script"; '
    'else sh -c "group=$$ frame=$$; $script"; fi; status=$?; '
    'echo "edgeperf-end-$mark $status"; echo "edgeperf-end-$mark $status" >&2'
)
# Dropbear hangs up on a command of over 9,000 bytes. A longer script goes through stdin, which
# takes one more round trip. Only built-ins read it, as they take no byte that follows it.
_MOST_IN_COMMAND = 7500
_READ_SCRIPT = (
    'text=; while [ $lines -gt 0 ]; do IFS= read -r line || exit; text="$text$line\n"; '
    'lines=$((lines - 1)); done; eval "$text"'
)
#: The most that a script may write to each stream.
MAX_OUTPUT_BYTES = 2**30
# Of a log that is trimmed, this much of its end is kept, and our own lines from before that.
_LOG_BYTES = 2**20
_OUR_LINES = re.compile(rb"edgeperf-[a-z]+[- ][^\n]{0,200}\n")

Sink = Callable[[bytearray], object]


class _Stream:
    """What has come of one output, up to the mark that ends it."""

    def __init__(self, ending: re.Pattern[bytes]) -> None:
        self._ending = ending
        self.data = bytearray()
        #: The script's exit status, once the mark has come.
        self.status: int | None = None

    @property
    def start(self) -> int | None:
        found = self.data.find(f"{_START}\n".encode())
        return found + len(_START) + 1 if found >= 0 else None

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        if found := self._ending.search(self.data, max(len(self.data) - len(chunk) - 64, 0)):
            status, end = int(found[1]), found.start()
            del found, self.data[end:]
            self.status = status

    def trim(self) -> None:
        if len(self.data) > 2 * _LOG_BYTES:
            cut = self.data.find(b"\n", -_LOG_BYTES) + 1 or len(self.data) - _LOG_BYTES
            cut = min(cut, len(self.data) - 256)
            self.data[:cut] = b"".join(_OUR_LINES.findall(self.data, 0, cut))


class Command:
    """Both outputs are drained as they come, so neither can block the other.

    The script has the id of its process group in $group, and that of the shell around it in $frame.
    With a `sink`, all but the last few bytes of its stdout go there as they come. With `trimmed`,
    only the end of a long stderr is kept.
    """

    def __init__(
        self,
        transport: Transport,
        script: str,
        heard: Callable[[], None],
        sink: Sink | None = None,
        trimmed: bool = False,
    ) -> None:
        self._sink = sink
        self._trimmed = trimmed
        #: Why the sink took no more.
        self.sink_error: OSError | None = None
        self.overflowed = False
        mark = secrets.token_hex(8)
        text = b""
        if len(as_command(shlex.quote(script)).encode(errors="surrogateescape")) > _MOST_IN_COMMAND:
            text = f"{script}\n".encode(errors="surrogateescape")
            script = f"lines={text.count(10)}; {_READ_SCRIPT}"
        self._process = transport.start(f"mark={mark}; script={shlex.quote(script)}; {_FRAME}")
        self._script_sent = _thread(lambda: self._send_script(text)) if text else None
        self._heard = heard
        ending = re.compile(rf"edgeperf-end-{mark} (\d+)\n".encode())
        self._stdout, self._stderr = _Stream(ending), _Stream(ending)
        self._activity: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.finished = False
        self._errors = _thread(lambda: self._drain(self._process.read_stderr, self._stderr))
        _thread(self._finish)

    @property
    def status(self) -> int | None:
        """None if the script's end never arrived."""
        return self._stdout.status

    @property
    def stdout(self) -> bytes:
        start = self._stdout.start
        return b"" if start is None else bytes(self._stdout.data[start:])

    @property
    def stderr(self) -> str:
        return self._stderr.data[self._stderr.start :].decode(errors="replace")

    def wait(self, done: Callable[[], bool], timeout: float, sliding: bool = False) -> bool:
        """Whether `done` came true in time. Data on stdin or stdout restarts a sliding deadline."""
        deadline = time.monotonic() + timeout
        while not done():
            try:
                moved = self._activity.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                return False
            if sliding and moved:
                deadline = time.monotonic() + timeout
            elif time.monotonic() > deadline:
                return done()
        return True

    def feed(self, chunks: Iterable[bytes]) -> None:
        """Send these to stdin, in the background, and then end it."""

        def send() -> None:
            # A script that stops reading says why in its exit status.
            with contextlib.suppress(OSError, ValueError):
                try:
                    if self._script_sent:
                        self._script_sent.join()
                    for chunk in chunks:
                        self._process.write(chunk)
                        self._activity.put(True)
                        # Buffers soon fill, so a long write that returns is a sign of life.
                        if len(chunk) > 1024:
                            self._heard()
                finally:
                    self._process.close_stdin()

        _thread(send)

    def abandon(self) -> None:
        """Stop waiting for a script whose link is dead."""
        self.finished = True
        self._activity.put(True)

    def close(self) -> None:
        self._process.close()

    def _send_script(self, text: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):
            self._process.write(text)

    def _drain(self, read: Callable[[], bytes], into: _Stream) -> None:
        with contextlib.suppress(OSError, ValueError):
            while into.status is None and (chunk := read()):
                into.add(chunk)
                if self._sink and into is self._stdout:
                    self._spill(self._sink)
                if self._trimmed and into is self._stderr:
                    into.trim()
                if len(into.data) > MAX_OUTPUT_BYTES:
                    self.overflowed = True
                    return self.abandon()
                self._heard()
                self._activity.put(into is self._stdout)
        return None

    def _spill(self, sink: Sink) -> None:
        if (start := self._stdout.start) is not None:
            try:
                sink(self._stdout.data[start:-64])
            except OSError as error:
                self.sink_error = error
                self.abandon()
                raise
            del self._stdout.data[start:-64]

    def _finish(self) -> None:
        self._drain(self._process.read_stdout, self._stdout)
        self._errors.join()
        self.abandon()


def _thread(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
