"""One measurement at a time on a board, whichever process or host asks."""

import os
import platform
import shlex
import time

from pytest_edgeperf.boards.shell import Command, Shell
from pytest_edgeperf.errors import BoardError
from pytest_edgeperf.progress import Progress

# The lock lasts as long as the shell that took it, and that shell as long as its stdin.
# flock works on the folder itself, which any user can open. Without flock, a link to the holder's
# process id stands in, and is broken once that process is gone.
_HOLD = """
mkdir -m 777 "$lock" 2>/dev/null
[ -w "$lock" ] || { echo "cannot write to $lock" >&2; exit 1; }
if command -v flock >/dev/null; then
  exec 9<"$lock"
  flock -n 9 || busy=1
else
  old=$(readlink "$lock/pid")
  if [ -n "$old" ] && [ ! -d "/proc/$old" ] && ! ps -p "$old" >/dev/null 2>&1 &&
      mkdir "$lock/breaking"; then
    [ "$(readlink "$lock/pid")" != "$old" ] || rm -f "$lock/pid"
    rmdir "$lock/breaking"
  fi
  if ln -s $$ "$lock/pid" 2>/dev/null; then
    trap 'rm -f "$lock/pid"' EXIT
    trap 'exit 1' HUP TERM PIPE
  else busy=1; fi
fi
if [ -n "$busy" ]; then cat "$lock/holder" 2>/dev/null; exit 75; fi
rm -f "$lock/holder"
printf %s "$holder" >"$lock/holder"
echo held
while read x; do :; done
"""
_BUSY = 75


class Lock:
    """A hold on a board, from construction until `close`."""

    def __init__(self, shell: Shell, path: str, limit: float, progress: Progress) -> None:
        self._shell = shell
        me = f"process {os.getpid()} on {platform.node()}"
        script = f"busy=; lock={shlex.quote(path)}; holder={shlex.quote(me)}; {_HOLD}"
        deadline = time.monotonic() + limit
        while (command := self._attempt(script)).finished:
            if command.status != _BUSY:
                why = command.stderr.strip() or "the link was lost"
                raise BoardError(f"cannot take the lock of {shell.name}: {why}")
            holder = command.stdout.decode(errors="replace") or "another process"
            if time.monotonic() > deadline:
                raise BoardError(
                    f"{shell.name} is still held by {holder} after {limit:g} s (lock_timeout)"
                )
            with progress.doing(f"waiting for {holder}"):
                time.sleep(0.5)
        self._command = command

    def _attempt(self, script: str) -> Command:
        command = self._shell.start(script)
        held = False
        try:
            if not command.wait(lambda: command.finished or command.stdout == b"held\n", 60):
                raise BoardError(f"{self._shell.name} timed out while taking its lock")
            held = not command.finished
        finally:
            if not held:
                command.process.close()
        return command

    def check(self) -> None:
        if self._command.finished:
            raise BoardError(f"the lock of {self._shell.name} was lost during a measurement")

    def close(self) -> None:
        # Wait for the release, or the next hold would find the board busy.
        self._command.feed([])
        self._command.wait(lambda: self._command.finished, 5)
        self._command.process.close()
