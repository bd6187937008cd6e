"""Files on a board, kept by content hash.

Everything is written under a temporary name, checked and then renamed, so what has its final name
was whole. blobs/ holds the content, sets/ links to it under the files' names, and trees/ unpacked
archives. Android forbids hard links, so there sets/ holds copies.

The work folder may hold other people's files, under any of those names. So an entry is deleted only
if it proves to be the plugin's: a blob by its file in checked/, a tree by its seal, a set by its
.has- marks, and a temporary file by its name.
"""

import hashlib
import re
import secrets
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.posix.lock import Link
from pytest_edgeperf.errors import BoardError, UsageError
from pytest_edgeperf.progress import Progress

_SMALL = 2_000_000
_HEX_DIGIT = "[0-9a-f]"
# Globs for what `temporary_name` gives, with any ending, and for a blob's name.
_GLOBS = f"temporary='edgeperf-{_HEX_DIGIT * 16}*'; sha256='{_HEX_DIGIT * 64}'"
# A small file is hashed whenever it is looked for. A large one is hashed again only if its stamp
# differs from that in checked/, as it does after any write to it and after a reboot.
_FUNCTIONS = """
boot=; { read boot </proc/sys/kernel/random/boot_id; } 2>/dev/null
hasher=sha256sum
command -v sha256sum >/dev/null || { command -v shasum >/dev/null && hasher="shasum -a 256"; } ||
  hasher=
sized() { [ -f "$1" ] && [ $(wc -c <"$1") -eq "$2" ]; }
stamp() { stat -c "$boot %i %s %y %z" "$1" || stat -f "%i %z %Fm %Fc" "$1"; } 2>/dev/null
remember() { [ $2 -le $small ] || [ ! -f checked/$1 ] || stamp "$3" >checked/$1 || :; }
# whole SHA256 SIZE FILE
whole() {
  [ -f "$3" ] || return
  [ -n "$hasher" ] || { sized "$3" $2; return; }
  [ -s checked/$1 ] && [ "$(stamp "$3")" = "$(cat checked/$1)" ] && return
  digest=$($hasher <"$3") || exit
  [ "${digest%% *}" = $1 ]
}
# place SHA256 SIZE SET NAME: prints the hash if the content is not there.
place() {
  name=$3/$4
  if whole $1 $2 "$name"; then :
  elif whole $1 $2 blobs/$1; then
    mkdir -p "${name%/*}" && : >$3/.has-$1 || exit
    # mv refuses if another process has just made the same link.
    { ln blobs/$1 $part 2>/dev/null || { : >$3/.copy-$1 && cp blobs/$1 $part; }; } &&
      mv -f $part "$name" || { rm -f $part; whole $1 $2 "$name"; } || exit
  else echo $1; return; fi
  [ $2 -le $small ] || { touch -c blobs/$1; remember $1 $2 "$name"; }
}
# A tree is hashed again after a reboot, and after any change but to Python's own caches.
files() { tree=$1; shift; (cd "$tree" && find . -name __pycache__ -prune -o ! -name '.sum*' "$@"); }
summed() { files "$1" -type f -exec ${hasher:-ls} {} + | LC_ALL=C sort | ${hasher:-cat}; }
seal() { printf '%s\\n%s\\n' "$boot" "$2" >"$1/.sum$$" && mv -f "$1/.sum$$" "$1/.sum"; }
check_tree() {
  [ -d "$1" ] || return 0
  [ -f "$1/.sum" ] || seal "$1" "$(summed "$1")" || exit
  { read when; sum=$(cat); } <"$1/.sum"
  [ "$when" = "$boot" ] && [ -z "$(files "$1" -type f -newer .sum -print)" ] && return
  if [ "$(summed "$1")" = "$sum" ]; then seal "$1" "$sum"; else mv "$1" $part && rm -rf $part; fi
}
receive() {
  cat >$1 || exit
  sized $1 $2 || { echo 'it was cut short, or changed while it was being sent' >&2; exit 1; }
}
"""
# Most recently used first. What a killed upload left behind goes as well.
_LIST = """
find tmp -mindepth 1 -maxdepth 1 -name "$temporary" -mmin +60 -exec rm -rf {} ';' 2>/dev/null
set --
for blob in blobs/$sha256; do [ -f "checked/${blob#*/}" ] && set -- "$@" "$blob"; done
for tree in trees/*; do [ -f "$tree/.sum" ] && set -- "$@" "$tree"; done
[ $# = 0 ] || ls -dt "$@" 2>/dev/null; echo
[ $# = 0 ] || du -sk "$@" 2>/dev/null; echo
find sets -name '.copy-*' 2>/dev/null; :
"""


def temporary_name() -> str:
    """Make a name for a file in tmp/. Only a file that starts like this is ever swept away."""
    return f"edgeperf-{secrets.token_hex(8)}"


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
        #: The trees whose content was checked, which is done once.
        self._checked: set[str] = set()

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
                blob = f"blobs/{file.sha256}"
                script = (
                    f"receive $part {file.size}; chmod 555 $part && : >checked/{file.sha256} && "
                    f"mv -f $part {blob} && remember {file.sha256} {file.size} {blob}"
                )
                self._send(script, file)
            if self._place({folder: missing}):
                raise BoardError(
                    f"{missing[0].name} is not the same on {self._shell.name} as it was sent: "
                    f"the disk that holds {self._workdir} may be failing"
                )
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
            'touch $part && seal $part "$(summed $part)" && '
            f"{{ [ -d {entry} ] || mv $part {entry}; }} && touch {entry}",
            archive,
        )
        return f"{self._workdir}/trees/{key}"

    def _script(self, body: str) -> str:
        # A reboot may have emptied the folder.
        folder = shlex.quote(self._workdir)
        folders = " ".join(f"{folder}/{name}" for name in ("blobs", "trees", "checked", "tmp"))
        enter = f"umask 077; mkdir -p {folders} && cd {folder} || exit"
        return f"small={_SMALL}{_FUNCTIONS}{enter}; part=tmp/{temporary_name()}\n{body}"

    def _place(self, entries: Mapping[str, Sequence[Artifact]]) -> str:
        """Name the files that the board has. Returns the hashes and the trees that it lacks."""
        trees = [entry for entry in entries if entry.startswith("trees/")]
        sizes = {f"blobs/{file.sha256}": file.size for files in entries.values() for file in files}
        self._needed.update(dict.fromkeys([*sizes, *trees], self._link.holds))
        # This marks them as recently used. It would change the stamp of a large one.
        small = [blob for blob, size in sizes.items() if size <= _SMALL]
        lines = [f"touch -c {shlex.join(small + trees)} 2>/dev/null"]
        lines += [f"check_tree {shlex.quote(tree)}" for tree in trees if tree not in self._checked]
        lines += [f"[ -d {tree} ] || echo {tree}" for tree in map(shlex.quote, trees)]
        for folder, files in entries.items():
            for file in files:
                name = shlex.quote(str(PurePosixPath(file.name)))
                lines.append(f"place {file.sha256} {file.size} {folder} {name}")
        script, doing = self._script("\n".join(lines)), f"deploying to {self._workdir}"
        lacking = self._shell.output(script, doing).stdout
        self._checked.update(trees)
        return lacking

    def _send(self, body: str, file: Artifact) -> None:
        doing = f"sending {file.name}"
        with self._progress.doing(doing):
            script = self._script(f"trap 'rm -rf $part $part.tar' EXIT; {body}")
            self._shell.send(script, doing, file.chunks())

    def _make_room(self, size: int) -> None:
        """Drop what was used longest ago, but nothing that this hold needs."""
        listing = self._shell.output(self._script(_GLOBS + _LIST), "measuring its cache").stdout
        recent, usage, marks = re.split(r"^\n", listing, flags=re.MULTILINE)
        copies = Counter(f"blobs/{mark.rpartition('-')[2]}" for mark in marks.split())
        rows = re.findall(r"^(\d+)\t(.+)$", usage, re.MULTILINE)
        sizes = {name: 1024 * int(kb) * (1 + copies[name]) for kb, name in rows}
        size *= 2 if copies else 1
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
                'mv "$entry" $part && rm -rf $part && '
                'case $entry in blobs/*) rm -f checked/"${entry#*/}";; esac; done'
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
