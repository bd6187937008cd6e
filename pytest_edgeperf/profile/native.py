"""Samples of the native call stack."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Function:
    """A native function, and how much of the time it took."""

    #: Its symbol. Code that has none goes by its library, in brackets.
    name: str
    #: The percentage of the samples that were in the function itself.
    self_share: float
    #: The percentage that were in it or in anything that it called.
    share: float


@dataclass(frozen=True, repr=False)
class NativeProfile:
    """The native call stacks that were sampled while a model ran."""

    #: How often each stack was seen; its frames are outermost first and joined by semicolons.
    stacks: Mapping[str, int]

    def __repr__(self) -> str:
        return f"<native call profile of {sum(self.stacks.values())} samples>"

    @property
    def functions(self) -> list[Function]:
        """Every function that was seen, the busiest first."""
        samples_on_top: Counter[str] = Counter()
        samples_on_stack: Counter[str] = Counter()
        for stack, count in self.stacks.items():
            frames = stack.split(";")
            samples_on_top[frames[-1]] += count
            # A function that calls itself counts once.
            for name in dict.fromkeys(frames):
                samples_on_stack[name] += count
        percent_per_sample = 100 / samples_on_top.total()
        functions = []
        for name, count in samples_on_stack.items():
            self_share = percent_per_sample * samples_on_top[name]
            functions.append(Function(name, self_share, share=percent_per_sample * count))
        return sorted(functions, key=lambda function: (-function.self_share, -function.share))

    def collapsed(self) -> str:
        """Return the text that flame graph tools read: a line for each stack, with its count."""
        return "".join(f"{stack} {count}\n" for stack, count in sorted(self.stacks.items()))
