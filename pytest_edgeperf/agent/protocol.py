"""What a runtime's driver and a metric's collector provide on the board."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Protocol, Sequence

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .job import InputSpec

    Array = NDArray[Any]


class Refusal(Exception):
    """A failure that is already worded for the user."""


class Traced(Protocol):
    """Something loaded that can record a trace."""

    def start_trace(self) -> None:
        """Forget what was recorded so far, as the warm-up is over."""

    def take_trace(self) -> bytes:
        """Return what was recorded since then, for the runtime's `Plan.read`."""


class Session(Traced, Protocol):
    """A loaded model.

    It may also have `compiles_when_run`, which makes one inference count as a part of its load, and
    `most_traced`, which limits the inferences that a round traces. If the model has several
    methods, `method(name)` gives another Session that shares its state and its trace.
    """

    @property
    def inputs(self) -> Sequence[InputSpec]: ...

    def bind(self, arrays: list[Array]) -> Callable[[], object]:
        """Make these the inputs, and return what runs one inference. Only that is timed."""

    def outputs(self, result: Any) -> list[Array]:
        """Return the arrays of the inference that returned `result`."""


class Decoder(Traced, Protocol):
    """A loaded language model, with its cache."""

    def prefill(self, prompt: list[int]) -> Array:
        """Start a new sequence, and return the logits of its next token."""

    def decode(self, token: int, position: int) -> Array:
        """Add a token to the sequence, and return the logits of the next."""


class Driver(Protocol):
    """A runtime, as one process uses it. It is made with a `Job` as its argument.

    Its module may define `preload(job)`, which imports the runtime before processes are forked.
    It may set `outlives_its_trace` if a traced session runs on with no tracer after `take_trace`,
    which saves a second load. With `fewest_warmups`, so many inferences after the first of each
    load are left out, however long they take.
    """

    version: str

    @property
    def libraries(self) -> Sequence[str]:
        """The files that the runtime and its delegate are made of."""

    def load(self, traced: bool) -> Session: ...


class GeneratingDriver(Driver, Protocol):
    """A driver whose plan has a `language_model`."""

    def load_decoder(self, traced: bool, called: Callable[[str | None], None]) -> Decoder:
        """Load the model. The decoder has to call `called(method)` before each run of it."""


class PrefixSession(Session, Protocol):
    def delegated_time(self) -> float:
        """Run one inference, and return the microseconds that its delegate took."""


class DissectingDriver(Driver, Protocol):
    """A driver whose runtime honours `dissect`."""

    def load_prefix(self, cut: int, delegated: list[int]) -> PrefixSession | None:
        """Load the graph's first `cut` nodes. Return None unless just `delegated` are delegated."""


class Collector(Protocol):
    """Measures one metric over runs of inferences. It is made with a `Job` as its argument.

    If it raises Refusal as it is made, the board is taken not to have that metric.
    """

    def start(self) -> None:
        """Begin measuring, just before a run of inferences."""

    def stop(self, inferences: int) -> float:
        """Return the metric's value for that run, which had this many inferences."""
