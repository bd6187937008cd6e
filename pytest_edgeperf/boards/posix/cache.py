"""Files on a board, kept by content hash.

Everything is written under a temporary name, checked and then renamed, so what has its final name
is whole. blobs/ holds the content, sets/ links to it under the files' names, and trees/ unpacked
archives.
"""

import hashlib
import secrets
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.posix.lock import Link
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.progress import Progress

_FUNCTIONS = """
sized() { [ -f "$1" ] && [ $(wc -c <"$1") -eq "$2" ]; }
# place SHA256 SIZE SET NAME: prints the hash if the content is not there.
place() {
  if sized "$3/$4" $2; then :
  elif sized blobs/$1 $2; then
    name=$3/$4
    mkdir -p "${name%/*}" && : >$3/.has-$1 || exit
    # mv refuses if another process has just made the same link.
    { ln blobs/$1 $part 2>/dev/null || cp blobs/$1 $part; } && mv -f $part "$name" ||
      { rm -f $part; sized "$name" $2; } || exit
  else echo $1; fi
}
receive() {
  cat >$1 || exit
  sized $1 $2 || { echo 'it was cut short, or changed while it was being sent' >&2; exit 1; }
}
"""
# Most recently used first. What a killed upload left behind goes as well.
_LIST = """
find tmp -mindepth 1 -maxdepth 1 -mmin +60 -exec rm -rf {} ';' 2>/dev/null
ls -dt blobs/* trees/* 2>/dev/null; echo; du -sk blobs/* trees/* 2>/dev/null; :
"""


class Cache:
    def __init__(self, link: Link, workdir: str, megabytes: int, progress: Progress) -> None:
        self._link = link
        self._shell = link.shell
        self._workdir = workdir
        self._limit = megabytes * 10**6
        self._progress = progress
        #: The hold in which each entry was last needed.
        self._needed: dict[str, int] = {}
        #: The hold in which each set or tree was last found whole.
        self._found: dict[str, int] = {}

    def blob_path(self, sha256: str) -> str:
        return f"{self._workdir}/blobs/{sha256}"

    def look_for(self, sets: Iterable[Iterable[Artifact]], trees: Iterable[str]) -> None:
        """Ask for all at once: what is there takes no more commands in this hold."""
        hold, wanted = self._link.holds, dict(map(_named, sets))
        wanted |= {f"trees/{key}": [] for key in trees}
        wanted = {entry: files for entry, files in wanted.items() if self._found.get(entry) != hold}
        lacking = self._place(wanted) if wanted else ""
        for entry, files in wanted.items():
            if not any(name in lacking for name in [entry, *(file.sha256 for file in files)]):
                self._found[entry] = hold

    def deploy(self, artifacts: Iterable[Artifact]) -> str:
        """Put files side by side under their names, and return their folder."""
        folder, files = _named(artifacts)
        lacking = (
            "" if self._found.get(folder) == self._link.holds else self._place({folder: files})
        )
        if missing := [file for file in files if file.sha256 in lacking]:
            uploads = {file.sha256: file for file in missing}.values()
            self._make_room(sum(file.size for file in uploads))
            for file in uploads:
                script = (
                    f"receive $part {file.size}; chmod 555 $part && mv -f $part blobs/{file.sha256}"
                )
                self._send(script, file)
            self._place({folder: missing})
        return f"{self._workdir}/{folder}"

    def find_tree(self, key: str) -> str | None:
        self.look_for((), [key])
        found = self._found.get(f"trees/{key}") == self._link.holds
        return f"{self._workdir}/trees/{key}" if found else None

    def deploy_tree(self, key: str, archive: Artifact) -> str:
        """Unpack a tar file, and return its folder."""
        entry = shlex.quote(f"trees/{key}")
        self._make_room(2 * archive.size)
        self._send(
            f"receive $part.tar {archive.size}; mkdir $part && tar -xof $part.tar -C $part && "
            f"{{ [ -d {entry} ] || mv $part {entry}; }} && touch {entry}",
            archive,
        )
        return f"{self._workdir}/trees/{key}"

    def _script(self, body: str) -> str:
        # A reboot may have emptied the folder.
        folder = shlex.quote(self._workdir)
        folders = " ".join(f"{folder}/{name}" for name in ("blobs", "trees", "tmp"))
        enter = f"umask 077; mkdir -p {folders} && cd {folder} || exit"
        return f"{_FUNCTIONS}{enter}; part=tmp/{secrets.token_hex(8)}\n{body}"

    def _use(self, entries: list[str]) -> str:
        """A command that marks entries as recently used."""
        self._needed.update(dict.fromkeys(entries, self._link.holds))
        return f"touch -c {shlex.join(entries)} 2>/dev/null"

    def _place(self, entries: Mapping[str, Sequence[Artifact]]) -> str:
        """Name the files that the board has. Returns the hashes and the trees that it lacks."""
        trees = [entry for entry in entries if entry.startswith("trees/")]
        blobs = [f"blobs/{file.sha256}" for files in entries.values() for file in files]
        lines = [self._use(blobs + trees)]
        lines += [f"[ -d {tree} ] || echo {tree}" for tree in map(shlex.quote, trees)]
        for folder, files in entries.items():
            for file in files:
                name = shlex.quote(str(PurePosixPath(file.name)))
                lines.append(f"place {file.sha256} {file.size} {folder} {name}")
        script, doing = self._script("\n".join(lines)), f"deploying to {self._workdir}"
        return self._shell.output(script, doing).stdout

    def _send(self, body: str, file: Artifact) -> None:
        doing = f"sending {file.name}"
        with self._progress.doing(doing):
            script = self._script(f"trap 'rm -rf $part $part.tar' EXIT; {body}")
            self._shell.send(script, doing, file.chunks())

    def _make_room(self, size: int) -> None:
        """Drop what was used longest ago, but nothing that this hold needs."""
        listing = self._shell.output(self._script(_LIST), "measuring its cache").stdout
        recent, _, usage = listing.partition("\n\n")
        sizes = {
            name: 1024 * int(kb) for kb, name in (row.split("\t", 1) for row in usage.splitlines())
        }
        excess, victims = sum(sizes.values()) + size - self._limit, []
        for entry in reversed(recent.splitlines()):
            if excess > 0 and entry in sizes and self._needed.get(entry) != self._link.holds:
                excess -= sizes[entry]
                victims.append(entry)
        if victims:
            script = (
                f"for entry in {shlex.join(victims)}; do "
                'for mark in sets/*/.has-"${entry#*/}"; do '
                '[ -f "$mark" ] && rm -rf "${mark%/*}"; done; '
                'mv "$entry" $part && rm -rf $part; done'
            )
            self._shell.output(self._script(script), "making room in its cache")


def _named(artifacts: Iterable[Artifact]) -> tuple[str, list[Artifact]]:
    """The folder for a set of files, and those files."""
    files: dict[str, Artifact] = {}
    for artifact in artifacts:
        if files.setdefault(artifact.name, artifact) != artifact:
            raise UsageError(f"two different files to deploy are called {artifact.name}")
    listing = repr(sorted((name, file.sha256) for name, file in files.items()))
    return f"sets/{hashlib.sha256(listing.encode()).hexdigest()[:32]}", list(files.values())
