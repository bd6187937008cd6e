"""Samples of the native call stack."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Function:
    #: Code that has no symbol goes by its library, in brackets.
    name: str
    #: Percentages of the samples: in the function itself, and in it or anything that it called.
    self_share: float
    share: float


@dataclass(frozen=True, repr=False)
class NativeProfile:
    #: How often each stack was seen; its frames are outermost first and joined by semicolons.
    stacks: Mapping[str, int]

    def __repr__(self) -> str:
        return f"<native call profile of {sum(self.stacks.values())} samples>"

    @property
    def functions(self) -> list[Function]:
        """The busiest first."""
        own: Counter[str] = Counter()
        inclusive: Counter[str] = Counter()
        for stack, count in self.stacks.items():
            frames = stack.split(";")
            own[frames[-1]] += count
            inclusive.update(dict.fromkeys(frames, count))
        scale = 100 / own.total()
        functions = [Function(name, scale * own[name], scale * n) for name, n in inclusive.items()]
        return sorted(functions, key=lambda function: (-function.self_share, -function.share))

    def collapsed(self) -> str:
        """The text that flame graph tools read."""
        return "".join(f"{stack} {count}\n" for stack, count in sorted(self.stacks.items()))
