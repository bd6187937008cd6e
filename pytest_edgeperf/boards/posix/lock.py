"""Holding a board: one measurement at a time, whoever asks, and again after the link drops."""

import contextlib
import os
import platform
import secrets
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from pytest_edgeperf.boards.posix.command import Command
from pytest_edgeperf.boards.posix.shell import KILL_GROUP, Shell
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.transport import LinkLost, Transport
from pytest_edgeperf.errors import BoardError
from pytest_edgeperf.progress import Progress

# flock works on the folder itself, which any user can open. Without flock, a link to the holder's
# process id stands in, and is broken once that process is gone. Ids are used again after a reboot,
# so the link also names a token that only the holder's command line has. The folder may hold other
# people's files, so ours are named for the plugin, and the link is told by what it points to.
_TAKE = """
[ -n "$lock" ] || { [ -d /data/local/tmp ] && lock=/data/local; lock=$lock/tmp/edgeperf.lock; }
mkdir -m 777 "$lock" 2>/dev/null
cd "$lock" && [ -w . ] || { echo "cannot write to $lock" >&2; exit 1; }
if command -v flock >/dev/null; then
  exec 9<.
  flock -n 9 9<&9 || busy=1
else
  old=$(readlink pid)
  case $old in [0-9]*-????????????????) ;; *) old=;; esac
  [ -L pid ] || [ ! -e pid ] ||
    { echo "$lock/pid is somebody else's file: set another lock folder" >&2; exit 1; }
  if [ -n "$old" ] && ! grep -q "token[=]${old#*-}" "/proc/${old%-*}/cmdline" 2>/dev/null &&
      { [ -d /proc/self ] || ! ps -p "${old%-*}" >/dev/null; } && mkdir breaking; then
    [ "$(readlink pid)" != "$old" ] || rm -f pid
    rmdir breaking
  fi
  ln -s $$-$token pid 2>/dev/null || busy=1
fi
if [ -n "$busy" ]; then cat edgeperf-holder 2>/dev/null; exit 75; fi
rm -f edgeperf-holder edgeperf-beat edgeperf-job
printf %s "$holder" >edgeperf-holder
"""
# The old governors are kept in a file, so that the next holder undoes what a killed one did.
_GOVERN = """
put() { { echo "$1" >"$2"; } 2>/dev/null || echo "$1" | sudo -n tee "$2" >/dev/null 2>&1; }
policies=/sys/devices/system/cpu/cpufreq
restore() {
  [ -f edgeperf-governors ] || return 0
  while read policy was; do put "$was" "$policies/${policy##*/}/scaling_governor"; done \\
    <edgeperf-governors
  rm -f edgeperf-governors
}
release() { restore; [ "$(readlink pid 2>/dev/null)" != $$-$token ] || rm -f pid; }
restore
trap 'kill $watchdog 2>/dev/null; release' EXIT
trap 'exit 1' HUP TERM PIPE
for policy in ${governor:+"$policies"/policy*}; do
  { read was <"$policy/scaling_governor"; } 2>/dev/null &&
    echo "$policy $was" >>edgeperf-governors &&
    put "$governor" "$policy/scaling_governor" ||
    { echo "cannot set the governor to $governor: that takes cpufreq, and root" >&2; exit 1; }
done
"""
# The lock lasts as long as stdin. A link that dies silently never ends that, so a watchdog frees
# the board once the heartbeats stop.
_HOLD = """
(
  trap 'kill $nap; exit' TERM
  while :; do
    sleep "$patience" & nap=$!
    wait $nap
    [ -e edgeperf-beat ] || break
    rm -f edgeperf-beat
  done
  read job frame <edgeperf-job && { kill_group "$job"; kill -s KILL "$frame"; }
  kill -0 $$ && release && kill -s KILL $$
) >/dev/null 2>&1 9<&- &
watchdog=$!
echo "held $PWD"
while read x; do : >edgeperf-beat; echo; done
"""
_BUSY = 75


class Busy(BoardError):
    """Someone else holds the board."""


class Lock:
    """A hold on a board, from construction until `close`. It also watches the link."""

    def __init__(
        self, shell: Shell, settings: BoardSettings, limit: float, progress: Progress
    ) -> None:
        self._shell = shell
        self._patience = settings.link_timeout
        variables = {
            "busy": "",
            "token": secrets.token_hex(8),
            "watchdog": "",
            "lock": settings.lock or "",
            "holder": f"process {os.getpid()} on {platform.node()}",
            "governor": settings.governor or "",
            "patience": str(settings.link_timeout),
        }
        script = "; ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
        deadline = time.monotonic() + limit
        while (command := self._attempt(f"{script}; {KILL_GROUP}{_TAKE}{_GOVERN}{_HOLD}")).finished:
            if command.status is None:
                raise LinkLost(f"the link to {shell.name} was lost. {command.stderr}".strip())
            if command.status != _BUSY:
                raise BoardError(f"cannot take hold of {shell.name}: {command.stderr.strip()}")
            holder = command.stdout.decode(errors="replace") or "another process"
            if time.monotonic() > deadline:
                raise Busy(
                    f"{shell.name} is still held by {holder} after {limit:g} s (lock_timeout)"
                )
            with progress.doing(f"waiting for {holder}"):
                time.sleep(0.5)
        self._command = command
        self._released = threading.Event()
        folder = command.stdout.decode().removeprefix("held ").strip("\n")
        shell.job_file = f"{folder}/edgeperf-job"
        command.feed(self._heartbeats())
        threading.Thread(target=self._listen, daemon=True).start()

    def check(self) -> None:
        if self._command.finished:
            raise LinkLost(f"the link to {self._shell.name} was lost, and its lock with it")

    def close(self) -> None:
        self._shell.job_file = None
        self._released.set()
        # Wait for the release, or the next hold would find the board busy.
        self._command.wait(lambda: self._command.finished, self._patience)
        self._command.close()

    def _attempt(self, script: str) -> Command:
        command, held = self._shell.start(script), False

        def answered() -> bool:
            return command.finished or (command.stdout[:5], command.stdout[-1:]) == (
                b"held ",
                b"\n",
            )

        try:
            if not command.wait(answered, self._patience):
                raise LinkLost(f"{self._shell.name} gave no answer in {self._patience} s")
            held = not command.finished
        finally:
            if not held:
                command.close()
        return command

    def _heartbeats(self) -> Iterator[bytes]:
        while not self._released.wait(self._patience / 5):
            yield b"\n"

    def _listen(self) -> None:
        while not self._released.wait(0.25):
            silent = time.monotonic() - self._shell.last_heard > self._patience
            if silent or self._command.finished:
                self._shell.give_up_link()
                return


T = TypeVar("T")

#: How often one piece of work is started before a link that keeps dropping is an error.
ATTEMPTS = 3


class Link:
    def __init__(
        self, settings: BoardSettings, pool: Sequence[Transport], progress: Progress
    ) -> None:
        self._settings = settings
        self._pool = pool
        self._progress = progress
        self._lock: Lock | None = None
        self._reached = False
        self._dead: str | None = None
        self.shell = Shell(settings.name, pool[0])
        #: Counts the times that the lock was taken. In between, anything can happen to a board.
        self.holds = 0
        self.drops = 0

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        """Keep every other measurement off the board. Holds nest."""
        if self._lock:
            yield
            return
        self._take()
        try:
            yield
        finally:
            self._release()

    def persist(self, work: Callable[[], T], attempts: int = ATTEMPTS) -> T:
        """Do work under the lock, and start it again if the link drops."""
        with self.hold():
            while True:
                try:
                    assert self._lock
                    self._lock.check()
                    result = work()
                    self._lock.check()
                except LinkLost as loss:
                    self.drops += 1
                    if not (attempts := attempts - 1):
                        raise BoardError(str(loss)) from loss
                    self.shell.give_up_link()
                    self._release()
                    self._take()
                else:
                    return result

    def close(self) -> None:
        for transport in self._pool:
            transport.close()

    def _release(self) -> None:
        lock, self._lock = self._lock, None
        if lock:
            lock.close()

    def _take(self) -> None:
        if self._dead:
            raise BoardError(f"{self._dead} (found earlier in this run)")
        # A board that has answered before may be rebooting. One that never did is just absent.
        patience = self._settings.reconnect_timeout if self._reached else 0
        deadline = time.monotonic() + patience
        while self._lock is None:
            try:
                self._lock = self._choose()
            except LinkLost as loss:
                self.shell.give_up_link()
                if time.monotonic() >= deadline:
                    waited = f"{self.shell.name} did not come back in {patience} s: "
                    self._dead = f"{waited if self._reached else ''}{loss}"
                    raise BoardError(self._dead) from loss
                with self._progress.doing(f"waiting for {self.shell.name} to come back"):
                    time.sleep(0.5)
        self._reached = True
        self.holds += 1

    def _choose(self) -> Lock:
        """The first time, settle on the first member that is free, or else on one that is up."""
        busy = []
        for transport in self._pool if self._pool[1:] and not self._reached else ():
            self.shell.transport = transport
            try:
                return Lock(self.shell, self._settings, 0, self._progress)
            except Busy:
                busy.append(transport)
            except LinkLost:
                transport.disconnect()
        if busy:
            self.shell.transport = busy[0]
        return Lock(self.shell, self._settings, self._settings.lock_timeout, self._progress)
