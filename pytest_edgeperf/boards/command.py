"""A script that is running on a board."""

import contextlib
import queue
import re
import shlex
import threading
import time
from collections.abc import Callable, Iterable

from pytest_edgeperf.boards.transport import Transport

# Login scripts print, and adb exits 0 when a device drops: only what is between the marks counts.
_START, _END = "edgeperf-output-follows", "edgeperf-exit-status"
_ENDING = re.compile(rf"{_END} (\d+)\n\Z".encode())
# The script leads a process group, which an SSH server does not always give it. Without setsid,
# the outer shell's group is the best there is.
_FRAME = (
    f"echo {_START}; echo {_START} >&2; "
    'if command -v setsid >/dev/null; then setsid sh -c "group=\\$\\$; $script"; '
    f'else sh -c "group=$$; $script"; fi; echo "{_END} $?"'
)

Sink = Callable[[bytearray], object]


class Command:
    """Both outputs are drained as they come, so neither can block the other.

    The script has the id of its process group in $group. With a `sink`, all but the last few bytes
    of its stdout go there as they come.
    """

    def __init__(
        self, transport: Transport, script: str, heard: Callable[[], None], sink: Sink | None = None
    ) -> None:
        self._sink = sink
        #: Why the sink took no more.
        self.sink_error: OSError | None = None
        self._process = transport.start(f"script={shlex.quote(script)}; {_FRAME}")
        self._heard = heard
        self._stdout, self._stderr = bytearray(), bytearray()
        self._activity: queue.SimpleQueue[None] = queue.SimpleQueue()
        self.finished = False
        self._errors = _thread(lambda: self._drain(self._process.read_stderr, self._stderr))
        _thread(self._finish)

    @property
    def status(self) -> int | None:
        """None if the script's end never arrived."""
        ending = _ENDING.search(self._stdout[-64:])
        return int(ending[1]) if ending else None

    @property
    def stdout(self) -> bytes:
        output = bytes(self._stdout).partition(f"{_START}\n".encode())[2]
        return output if self.status is None else output.rpartition(_END.encode())[0]

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace").split(f"{_START}\n", 1)[-1]

    def wait(self, done: Callable[[], bool], timeout: float, sliding: bool = False) -> bool:
        """Whether `done` came true in time. A sliding deadline restarts whenever data moves."""
        deadline = time.monotonic() + timeout
        while not done():
            try:
                self._activity.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                return False
            if sliding:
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
                    for chunk in chunks:
                        self._process.write(chunk)
                        self._activity.put(None)
                        # Buffers soon fill, so a long write that returns is a sign of life.
                        if len(chunk) > 1024:
                            self._heard()
                finally:
                    self._process.close_stdin()

        _thread(send)

    def abandon(self) -> None:
        """Stop waiting for a script whose link is dead."""
        self.finished = True
        self._activity.put(None)

    def close(self) -> None:
        self._process.close()

    def _drain(self, read: Callable[[], bytes], into: bytearray) -> None:
        with contextlib.suppress(OSError, ValueError):
            for chunk in iter(read, b""):
                into += chunk
                if self._sink and into is self._stdout:
                    self._spill(self._sink)
                self._heard()
                self._activity.put(None)

    def _spill(self, sink: Sink) -> None:
        if (start := self._stdout.find(f"{_START}\n".encode())) >= 0:
            body = slice(start + len(_START) + 1, -64)
            try:
                sink(self._stdout[body])
            except OSError as error:
                self.sink_error = error
                self.abandon()
                raise
            del self._stdout[body]

    def _finish(self) -> None:
        self._drain(self._process.read_stdout, self._stdout)
        self._errors.join()
        self.abandon()


def _thread(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
