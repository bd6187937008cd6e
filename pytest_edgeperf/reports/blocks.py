"""The kinds of block that a model is made of, each as a glob that outlasts a new export."""

import glob
import re
from collections import Counter

from pytest_edgeperf.profile.layers import dotted
from pytest_edgeperf.profile.profile import Profile

_NUMBER = re.compile(r"\d+")
# Where a path has such a number, digits inside a word like conv2d are part of that word.
_NUMBER_AT_END_OF_WORD = re.compile(r"\d+(?![A-Za-z\d])")


def kinds_of_block(profile: Profile) -> list[str]:
    """List a glob for each kind, such as model.layers.*.mlp, with the costliest first."""
    times: Counter[str] = Counter()
    for op in profile.leaves(profile.children[None]):
        if op.layer and not op.is_partition:
            times[kind_of(op.layer)] += round(1000 * profile.usual.ops.get(op.id, 0))
    return [pattern for pattern, time in times.most_common() if time]


def kind_of(layer: str) -> str:
    """Put * for each number in a layer's path, and cut it after the block that is repeated."""
    # A converter may join the names of fused ops.
    layer = layer.partition(";")[0]
    module, _, _ = layer.rpartition("/")
    if module.strip("/"):
        # What follows is the name of an op, which a quantisation changes.
        layer = module
    names = dotted(layer).split(".")
    numbered = [place for place, name in enumerate(names) if _NUMBER.search(name)]
    indices = [place for place in numbered if names[place].isdecimal()]
    if indices:
        named_after = [
            place for place in indices if place + 1 < len(names) and place + 1 not in indices
        ]
        names = names[: named_after[-1] + 2] if named_after else names[: indices[-1] + 1]
    elif numbered:
        names = names[: numbered[-1] + 1]
    if all(name.isdecimal() for name in names):
        # It has nothing but its number to go by.
        return glob.escape(layer)
    pattern = glob.escape(".".join(names))
    if _NUMBER_AT_END_OF_WORD.search(pattern):
        return _NUMBER_AT_END_OF_WORD.sub("*", pattern)
    return _NUMBER.sub("*", pattern)
