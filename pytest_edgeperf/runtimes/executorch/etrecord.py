"""An ETRecord: the graph that a program was made from. Its pickled parts are never opened."""

import contextlib
import functools
import io
import json
import zipfile
import zlib
from collections.abc import Iterator

from pytest_edgeperf.extend import Artifact, TraceError
from pytest_edgeperf.runtimes.executorch.graph import Graph, read_graph

#: Of its graphs, unpacked. Its weights are never read.
MAX_GRAPH_BYTES = 256 * 2**20
_MARKER, _GRAPH = "ETRECORD_V0", "edge_dialect_exported_program"
_MAPS = ("debug_handle_map", "delegate_map")
_PICKLES = ("_state_dict", "_constants", "_example_inputs")


def read_etrecord(record: Artifact) -> dict[str, Graph]:
    with _opened(record) as entries:
        handles, delegates = (json.loads(entries.read(name)) for name in _MAPS)
        graphs = {}
        for method in handles:
            # Older records hold one graph, with no method in its name.
            alone = method == "forward" and _GRAPH in entries.names
            if (name := _GRAPH if alone else f"{_GRAPH}/{method}") in entries.names:
                module = json.loads(entries.read(name))["graph_module"]
                graphs[method] = read_graph(module, handles[method], delegates.get(method, {}))
        return graphs


@functools.lru_cache(maxsize=8)
def without_weights(record: Artifact) -> Artifact:
    """An ETRecord with only the entries that `read_etrecord` opens."""
    buffer = io.BytesIO()
    with _opened(record) as entries, zipfile.ZipFile(buffer, "w") as archive:
        graphs = [n for n in entries.names if n.partition("/")[0] == _GRAPH]
        for name in (_MARKER, *_MAPS, *(n for n in graphs if not _is_pickle(n, graphs))):
            archive.writestr(zipfile.ZipInfo(name), entries.read(name), zipfile.ZIP_DEFLATED)
    return Artifact.from_bytes(record.name, buffer.getvalue())


def _is_pickle(name: str, graphs: list[str]) -> bool:
    return any(name.endswith(end) and name.removesuffix(end) in graphs for end in _PICKLES)


@contextlib.contextmanager
def _opened(record: Artifact) -> Iterator["_Entries"]:
    try:
        with record.open() as file, zipfile.ZipFile(file) as archive:
            if _MARKER not in archive.namelist():
                raise TraceError(f"{record.name} is a zip file but not an ETRecord")
            yield _Entries(archive, record.name)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise TraceError(f"{record.name} is damaged or is not an ETRecord: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise TraceError(f"{record.name} is not laid out as an ETRecord: {error!r}") from error


class _Entries:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self.names = archive.namelist()
        self._archive = archive
        self._name = name
        self._room = MAX_GRAPH_BYTES

    def read(self, name: str) -> bytes:
        info = self._archive.getinfo(name)
        self._room -= info.file_size
        if self._room < 0:
            raise TraceError(
                f"{self._name} has graphs of over {MAX_GRAPH_BYTES >> 20} MiB unpacked"
            )
        # With these two, and with a size given, zipfile unpacks no more than an entry claims.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise TraceError(f"{self._name} is compressed with another method than deflate")
        with self._archive.open(info) as file:
            return file.read(info.file_size)
