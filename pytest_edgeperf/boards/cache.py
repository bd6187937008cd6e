"""Files on a board, kept by content hash.

Everything is written under a temporary name, checked and then renamed, so what has its final name
is whole.
"""

import hashlib
import secrets
import shlex
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.shell import Shell
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.progress import Progress

_SIZED = 'sized() { [ -f "$1" ] && [ $(wc -c <"$1") -eq "$2" ]; }'


class Cache:
    def __init__(self, shell: Shell, workdir: str, progress: Progress) -> None:
        self._shell = shell
        self._workdir = workdir
        self._progress = progress
        self._enter = f"{_SIZED}; cd {shlex.quote(workdir)} || exit"

    def blob_path(self, sha256: str) -> str:
        return f"{self._workdir}/blobs/{sha256}"

    def deploy(self, artifacts: Iterable[Artifact]) -> str:
        """Put files side by side under their names, and return their folder."""
        files: dict[str, Artifact] = {}
        for artifact in artifacts:
            if files.setdefault(artifact.name, artifact) != artifact:
                raise UsageError(f"two different files to deploy are called {artifact.name}")
        listing = repr(sorted((name, file.sha256) for name, file in files.items()))
        folder = f"sets/{hashlib.sha256(listing.encode()).hexdigest()[:32]}"
        if missing := self._link(folder, files.values()):
            for artifact in {file.sha256: file for file in missing}.values():
                self._upload(artifact)
            self._link(folder, missing)
        return f"{self._workdir}/{folder}"

    def has_tree(self, key: str) -> bool:
        script = f"test -d {shlex.quote(self.tree_path(key))}"
        return self._shell.run(script, f"looking for {key}").returncode == 0

    def tree_path(self, key: str) -> str:
        return f"{self._workdir}/trees/{key}"

    def deploy_tree(self, key: str, archive: Artifact) -> None:
        """Unpack a tar file as the folder `tree_path(key)`."""
        part, final = self._part(), shlex.quote(f"trees/{key}")
        script = (
            f"{self._enter}; trap 'rm -rf {part} {part}.tar' EXIT; mkdir -p trees {part} || exit; "
            f"{_receive(archive, f'{part}.tar')}; tar -xof {part}.tar -C {part} || exit; "
            f"[ -d {final} ] || mv {part} {final}"
        )
        self._shell.send(script, f"unpacking {archive.name} in {self._workdir}", _chunks(archive))

    def _link(self, folder: str, artifacts: Iterable[Artifact]) -> list[Artifact]:
        """Give their names to the files that the board has; return those that it lacks."""
        artifacts, part = list(artifacts), self._part()
        lines = [self._enter]
        for artifact in artifacts:
            path = PurePosixPath(folder, artifact.name)
            blob, name = f"blobs/{artifact.sha256}", shlex.quote(str(path))
            lines.append(
                f"if sized {name} {artifact.size}; then :; elif sized {blob} {artifact.size}; then "
                f"mkdir -p {shlex.quote(str(path.parent))} && "
                f"{{ ln {blob} {part} 2>/dev/null || cp {blob} {part}; }} && mv -f {part} {name} "
                # mv refuses if another process has just made the same link.
                f"|| {{ rm -f {part}; sized {name} {artifact.size}; }} || exit; "
                f"else echo {artifact.sha256}; fi"
            )
        lacking = self._shell.output("\n".join(lines), f"deploying to {self._workdir}").stdout
        return [artifact for artifact in artifacts if artifact.sha256 in lacking]

    def _upload(self, artifact: Artifact) -> None:
        part = self._part()
        script = (
            f"{self._enter}; trap 'rm -f {part}' EXIT; {_receive(artifact, part)}; "
            f"chmod 555 {part} && mv -f {part} blobs/{artifact.sha256}"
        )
        doing = f"sending {artifact.name}"
        with self._progress.doing(doing):
            self._shell.send(script, doing, _chunks(artifact))

    def _part(self) -> str:
        return f"tmp/{secrets.token_hex(8)}"


def _receive(artifact: Artifact, path: str) -> str:
    """A script that saves stdin, and exits unless all of the artifact came."""
    return (
        f"cat >{path} || exit; sized {path} {artifact.size} || "
        "{ echo 'it was cut short, or changed while it was being sent' >&2; exit 1; }"
    )


def _chunks(artifact: Artifact) -> Iterator[bytes]:
    """The content, less its last chunk if it is no longer what was hashed."""
    digest, previous = hashlib.sha256(), b""
    with artifact.open() as file:
        for chunk in iter(lambda: file.read(1 << 20), b""):
            yield previous
            digest.update(previous := chunk)
    if digest.hexdigest() == artifact.sha256:
        yield previous
