"""Source lines, from the stack traces that torch.export keeps for each node."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence

from pytest_edgeperf.profile.op import Source

_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_LIBRARY = re.compile(r"(site|dist)-packages[/\\]")
_INTERNAL = r"^<|(^|[/\\])(torch|torchao|{})[/\\](nn|_\w+|ao|fx|exir|export|utils)\b"
Frames = tuple[Source, ...]


def sources_of(
    nodes: Sequence[tuple[str | None, str]], exporter: str = "torch"
) -> list[Source | None]:
    """For each layer and stack trace, the innermost line of the user's own code, or a library's.

    Lines of torch itself, and of the `exporter`'s package, are no part of a model.
    """
    stacks = [_frames(trace, exporter) for _, trace in nodes]
    owns = [tuple(f for f in frames if not _LIBRARY.search(f.file)) for frames in stacks]
    sharing: dict[Source, dict[str | None, Frames]] = defaultdict(dict)
    for (layer, _), own in zip(nodes, owns, strict=True):
        if own:
            sharing[own[-1]][layer] = own
    depths = {line: _telling_depth(list(layers.values())) for line, layers in sharing.items()}
    sources: list[Source | None] = []
    for frames, own in zip(stacks, owns, strict=True):
        if not own:
            sources.append(frames[-1] if frames else None)
            continue
        line, depth = own[-1], depths[own[-1]]
        library = frames[-1] if frames[-1] != line else None
        caller = own[-depth] if 1 < depth <= len(own) else None
        sources.append(Source(line.file, line.line, library, caller))
    return sources


@functools.lru_cache(maxsize=4096)
def _frames(stack_trace: str, exporter: str) -> Frames:
    frames = (Source(file, int(line)) for file, line in _FRAME.findall(stack_trace))
    return tuple(frame for frame in frames if not re.search(_INTERNAL.format(exporter), frame.file))


def _telling_depth(stacks: list[Frames]) -> int:
    """How far from the end of these stacks they differ the most; 1 if they never do."""
    depths = range(1, max(map(len, stacks)) + 1)
    return max(depths, key=lambda depth: len({own[-depth] for own in stacks if own[depth - 1 :]}))
