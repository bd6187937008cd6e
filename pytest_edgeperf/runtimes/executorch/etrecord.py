"""An ETRecord: the graph that a program was made from. Its pickled parts are never opened."""

import contextlib
import functools
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator

from pytest_edgeperf.extend import Artifact, TraceError
from pytest_edgeperf.runtimes.executorch.graph import Graph
from pytest_edgeperf.runtimes.executorch.graph_json import read_graph

#: The most that a record's graphs may take when unpacked. Its weights are never read.
MAX_GRAPH_BYTES = 256 * 2**20

# The names of entries in the zip file. A method's graph is in GRAPH_ENTRY/METHOD.
_MARKER_ENTRY = "ETRECORD_V0"
_HANDLES_ENTRY = "debug_handle_map"
_DELEGATES_ENTRY = "delegate_map"
_GRAPH_ENTRY = "edge_dialect_exported_program"
# The pickles of a graph are named after its entry, with one of these added.
_PICKLE_SUFFIXES = ("_state_dict", "_constants", "_example_inputs")
# In a stack trace within JSON: the folders of File \"/home/me/net/model.py\", line 41.
_FOLDERS_OF_FRAME = re.compile(rb'(?<=File \\")(?:/|[A-Za-z]:)[^"]*[/\\](?=[^"/\\]+\\", line )')
_FROM_LIBRARIES_ON = re.compile(
    rb"(?:site|dist)-packages[/\\].*|(?<=/)(?:torch|torchao|executorch)/.*"
)


def read_etrecord(record: Artifact) -> dict[str, Graph]:
    """Read the graph of each method that a record has one for."""
    graphs = {}
    with _open_record(record) as entries:
        handles = json.loads(entries.read(_HANDLES_ENTRY))
        delegates = json.loads(entries.read(_DELEGATES_ENTRY))
        for method in handles:
            entry = _graph_entry(method, entries.names)
            if entry in entries.names:
                module = json.loads(entries.read(entry))["graph_module"]
                graphs[method] = read_graph(module, handles[method], delegates.get(method, {}))
    return graphs


@functools.lru_cache(maxsize=8)
def without_weights(record: Artifact) -> Artifact:
    """Return a copy of a record with only what `read_etrecord` needs, and no absolute path."""
    buffer = io.BytesIO()
    with _open_record(record) as entries, zipfile.ZipFile(buffer, "w") as archive:
        kept = [_MARKER_ENTRY, _HANDLES_ENTRY, _DELEGATES_ENTRY, *_graph_entries(entries.names)]
        for name in kept:
            content = _FOLDERS_OF_FRAME.sub(_without_own_folders, entries.read(name))
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return Artifact.from_bytes(record.name, buffer.getvalue())


def _without_own_folders(folders: re.Match[bytes]) -> bytes:
    """Keep what tells a library's file from the user's. The user's own is found by its name."""
    in_library = _FROM_LIBRARIES_ON.search(folders[0])
    return in_library[0] if in_library else b""


def _graph_entry(method: str, names: list[str]) -> str:
    """Return the name of the entry in which a method's graph would be."""
    if method == "forward" and _GRAPH_ENTRY in names:
        # Older records hold one graph, with no method in its name.
        return _GRAPH_ENTRY
    return f"{_GRAPH_ENTRY}/{method}"


def _graph_entries(names: list[str]) -> list[str]:
    """Return the names of the entries that hold graphs."""
    graphs_and_pickles = [name for name in names if name.partition("/")[0] == _GRAPH_ENTRY]
    return [name for name in graphs_and_pickles if not _is_pickle(name, graphs_and_pickles)]


def _is_pickle(name: str, names: list[str]) -> bool:
    """Return whether an entry is a pickle that belongs to another of these entries."""
    for suffix in _PICKLE_SUFFIXES:
        if name.endswith(suffix) and name.removesuffix(suffix) in names:
            return True
    return False


class _Entries:
    """The entries of an open record, with a cap on how much is unpacked from them in all."""

    def __init__(self, archive: zipfile.ZipFile, record_name: str) -> None:
        self.names = archive.namelist()
        self._archive = archive
        self._record_name = record_name
        self._bytes_allowed = MAX_GRAPH_BYTES

    def read(self, name: str) -> bytes:
        """Unpack one entry."""
        info = self._archive.getinfo(name)
        self._bytes_allowed -= info.file_size
        if self._bytes_allowed < 0:
            raise TraceError(
                f"{self._record_name} has graphs of over {MAX_GRAPH_BYTES // 2**20} MiB unpacked"
            )
        # With these two, and with a size given, zipfile unpacks no more than an entry claims.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise TraceError(f"{self._record_name} is compressed with another method than deflate")
        with self._archive.open(info) as file:
            return file.read(info.file_size)


@contextlib.contextmanager
def _open_record(record: Artifact) -> Iterator[_Entries]:
    """Open a record, and raise TraceError if it is damaged or its content is not as expected."""
    try:
        with record.open() as file, zipfile.ZipFile(file) as archive:
            if _MARKER_ENTRY not in archive.namelist():
                raise TraceError(f"{record.name} is a zip file but not an ETRecord")
            yield _Entries(archive, record.name)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise TraceError(f"{record.name} is damaged or is not an ETRecord: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise TraceError(f"{record.name} is not laid out as an ETRecord: {error!r}") from error
