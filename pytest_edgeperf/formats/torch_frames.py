"""Source lines, from the stack traces that torch.export keeps for each node."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence

from pytest_edgeperf.profile.op import Source

#: The lines of one stack trace, the outermost first.
Frames = tuple[Source, ...]

# File "/home/me/net.py", line 41, in forward
_FRAME = re.compile(r'File "(?P<file>[^"]+)", line (?P<line>\d+)')
_LIBRARY_FILE = re.compile(r"(site|dist)-packages[/\\]")
# Generated code, such as <eval_with_key>.3, or a file such as torch/nn/modules/conv.py.
_INTERNAL_FILE = r"^<|(^|[/\\])(torch|torchao|{exporter})[/\\](nn|_\w+|ao|fx|exir|export|utils)\b"


def sources_of(
    nodes: Sequence[tuple[str | None, str]], exporter: str = "torch"
) -> list[Source | None]:
    """Return each node's source: the innermost line of the user's code, or else of a library.

    `nodes` gives each node's layer and stack trace. Lines of torch itself, and of the package
    called `exporter`, are no part of a model.
    """
    layers = [layer for layer, _ in nodes]
    stacks = [_model_frames(stack_trace, exporter) for _, stack_trace in nodes]
    user_stacks = [_user_frames(stack) for stack in stacks]
    caller_depths = _caller_depths(layers, user_stacks)
    sources = []
    for stack, user_stack in zip(stacks, user_stacks, strict=True):
        sources.append(_source(stack, user_stack, caller_depths))
    return sources


@functools.lru_cache(maxsize=4096)
def _model_frames(stack_trace: str, exporter: str) -> Frames:
    """Return the lines of a stack trace, without those of torch and of the exporter."""
    internal_file = _INTERNAL_FILE.format(exporter=exporter)
    frames = []
    for match in _FRAME.finditer(stack_trace):
        if not re.search(internal_file, match["file"]):
            frames.append(Source(match["file"], int(match["line"])))
    return tuple(frames)


def _user_frames(stack: Frames) -> Frames:
    """Return the lines that are not in an installed library."""
    return tuple(frame for frame in stack if not _LIBRARY_FILE.search(frame.file))


def _caller_depths(layers: list[str | None], user_stacks: list[Frames]) -> dict[Source, int]:
    """Return, for each innermost line, the depth that best tells apart the layers that share it."""
    stacks_by_line: dict[Source, dict[str | None, Frames]] = defaultdict(dict)
    for layer, stack in zip(layers, user_stacks, strict=True):
        if stack:
            stacks_by_line[stack[-1]][layer] = stack
    depths = {}
    for line, stack_by_layer in stacks_by_line.items():
        depths[line] = _most_varied_depth(list(stack_by_layer.values()))
    return depths


def _most_varied_depth(stacks: list[Frames]) -> int:
    """Return how far from their ends these stacks differ the most, or 1 if they never differ."""

    def distinct_lines(depth: int) -> int:
        return len({stack[-depth] for stack in stacks if len(stack) >= depth})

    deepest = max(len(stack) for stack in stacks)
    return max(range(1, deepest + 1), key=distinct_lines)


def _source(stack: Frames, user_stack: Frames, caller_depths: dict[Source, int]) -> Source | None:
    """Return one node's line, with the library's line under it and a caller that sets it apart."""
    if not stack:
        return None
    innermost = stack[-1]
    if not user_stack:
        return innermost
    user_line = user_stack[-1]
    library = None
    if innermost != user_line:
        library = innermost
    caller = None
    depth = caller_depths[user_line]
    if 1 < depth <= len(user_stack):
        caller = user_stack[-depth]
    return Source(user_line.file, user_line.line, library, caller)
