"""One running shell script, and the threads that feed it and read what it prints."""

import contextlib
import queue
import secrets
import shlex
import threading
import time
from collections.abc import Callable, Iterable

from pytest_edgeperf.boards.posix.output import START_MARK, Output, Sink
from pytest_edgeperf.boards.posix.script import compact
from pytest_edgeperf.boards.transport import Transport, as_command

# Runs $script between a start mark and $end_mark, on both stdout and stderr.
_FRAME = compact(rf"""
echo {START_MARK}; echo {START_MARK} >&2
# The script has to lead a process group, which an SSH server does not always give it.
if command -v setsid >/dev/null; then
  # The setsid of Android 11 returns at once unless it is given -w, which that of busybox lacks.
  wait_flag=-w
  setsid -w true 2>/dev/null || wait_flag=
  setsid $wait_flag sh -c "group=\$\$ frame=$$; $script"
else
  # This shell's own group is the best there is.
  sh -c "group=$$ frame=$$; $script"
fi
status=$?
echo "$end_mark $status"; echo "$end_mark $status" >&2
""")
# Reads a script of $lines lines from stdin, and runs it.
_RUN_FROM_STDIN = compact("""
text=
while [ $lines -gt 0 ]; do
  # Only a built-in is sure to take no byte of the data that follows the script.
  IFS= read -r line || exit
  text="$text$line\n"
  lines=$((lines - 1))
done
eval "$text"
""")
# Dropbear hangs up on a command of over 9,000 bytes, and the frame needs some of those.
_MOST_BYTES_IN_COMMAND = 7500
#: The most that a script may write to each stream.
MAX_OUTPUT_BYTES = 2**30
# Buffers soon fill, so a write of more than this that returns is a sign of life.
_LONG_WRITE_BYTES = 1024
# What the pipes of a process raise once it is gone or closed.
_PIPE_ERRORS = (OSError, ValueError)


def fits_in_command(script: str) -> bool:
    """Return whether a script is short enough to be sent as a command.

    A longer one goes through stdin, which takes one more round trip.
    """
    command = as_command(shlex.quote(script))
    return len(command.encode(errors="surrogateescape")) <= _MOST_BYTES_IN_COMMAND


class Command:
    """A script that is running. Both its outputs are read as they come, so neither can block it.

    The script has the id of its process group in $group, and that of the shell around it in $frame.
    """

    def __init__(
        self,
        transport: Transport,
        script: str,
        on_heard: Callable[[], None],
        sink: Sink | None = None,
        trimmed: bool = False,
        private: bool = False,
    ) -> None:
        """Start a script.

        Args:
            transport: The way to the board.
            script: The script, of any length.
            on_heard: Called at each sign that the link is alive.
            sink: Gets all but the last few bytes of stdout, as they come.
            trimmed: Whether to keep only the end of a long stderr.
            private: Whether to keep the script off every command line, which anyone can read.
        """
        self._on_heard = on_heard
        self._sink = sink
        self._trimmed = trimmed
        #: Whether there is no more to wait for: the script has ended, or was abandoned.
        self.finished = False
        #: Why the sink took no more.
        self.sink_error: OSError | None = None
        #: Whether the script printed more than MAX_OUTPUT_BYTES.
        self.overflowed = False
        #: An item wakes `wait`. It is True if it also restarts a sliding deadline.
        self._activity: queue.SimpleQueue[bool] = queue.SimpleQueue()

        end_mark = f"edgeperf-end-{secrets.token_hex(8)}"
        self._stdout = Output(end_mark)
        self._stderr = Output(end_mark)

        long_script = b""
        if private or not fits_in_command(script):
            long_script = f"{script}\n".encode(errors="surrogateescape")
            line_count = long_script.count(b"\n")
            script = f"lines={line_count}; {_RUN_FROM_STDIN}"
        framed = f"end_mark={end_mark}; script={shlex.quote(script)}; {_FRAME}"
        self._process = transport.start(framed)

        self._script_writer: threading.Thread | None = None
        if long_script:
            self._script_writer = _in_background(lambda: self._write_script(long_script))
        self._stderr_reader = _in_background(lambda: self._read(self._stderr))
        _in_background(self._read_to_end)

    @property
    def status(self) -> int | None:
        """The script's exit status, or None if its end has not arrived."""
        return self._stdout.status

    @property
    def stdout(self) -> bytes:
        start = self._stdout.start
        if start is None:
            return b""
        return bytes(self._stdout.data[start:])

    @property
    def stderr(self) -> str:
        """The script's stderr. If it never started, this is what was printed in its place."""
        start = self._stderr.start or 0
        return self._stderr.data[start:].decode(errors="replace")

    def wait(self, is_done: Callable[[], bool], timeout: float, sliding: bool = False) -> bool:
        """Wait until `is_done`, and return whether that came in time.

        Data on stdin or stdout restarts a `sliding` deadline.
        """
        deadline = time.monotonic() + timeout
        while not is_done():
            try:
                data_moved = self._activity.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                return False
            if sliding and data_moved:
                deadline = time.monotonic() + timeout
            elif time.monotonic() > deadline:
                return is_done()
        return True

    def feed(self, chunks: Iterable[bytes]) -> None:
        """Send these to stdin, in the background, and then end it."""
        _in_background(lambda: self._write_and_end_stdin(chunks))

    def abandon(self) -> None:
        """Stop waiting for the script, as when its link is dead."""
        self.finished = True
        self._activity.put(True)

    def close(self) -> None:
        self._process.close()

    def _write_script(self, script: bytes) -> None:
        with contextlib.suppress(*_PIPE_ERRORS):
            self._process.write(script)

    def _write_and_end_stdin(self, chunks: Iterable[bytes]) -> None:
        # A script that stops reading says why in its exit status.
        with contextlib.suppress(*_PIPE_ERRORS):
            try:
                if self._script_writer:
                    self._script_writer.join()
                for chunk in chunks:
                    self._process.write(chunk)
                    self._activity.put(True)
                    if len(chunk) > _LONG_WRITE_BYTES:
                        self._on_heard()
            finally:
                self._process.close_stdin()

    def _read_to_end(self) -> None:
        self._read(self._stdout)
        self._stderr_reader.join()
        self.abandon()

    def _read(self, output: Output) -> None:
        """Collect one output until its end mark, or until there is a reason to stop."""
        is_stdout = output is self._stdout
        read_chunk = self._process.read_stdout if is_stdout else self._process.read_stderr
        with contextlib.suppress(*_PIPE_ERRORS):
            while output.status is None and (chunk := read_chunk()):
                output.add(chunk)
                if is_stdout:
                    self._spill_stdout()
                elif self._trimmed:
                    output.trim()
                if len(output.data) > MAX_OUTPUT_BYTES:
                    self.overflowed = True
                    self.abandon()
                    return
                self._on_heard()
                self._activity.put(is_stdout)

    def _spill_stdout(self) -> None:
        if self._sink is None:
            return
        try:
            self._stdout.spill(self._sink)
        except OSError as error:
            self.sink_error = error
            self.abandon()
            raise


def _in_background(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
