"""Running a language model on the board, with its cache in ONNX Runtime's own buffers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, TypedDict

import numpy as np

from .session import Session

if TYPE_CHECKING:
    from .session import Array


class CacheTensor(TypedDict):
    """The keys or the values of one layer."""

    #: The input that takes them, and the output that gives them back with the new tokens'.
    past: str
    present: str
    heads: int
    head_size: int


class Cache(TypedDict):
    """How a language model keeps its cache."""

    tensors: list[CacheTensor]
    #: Whether past and present share one buffer, which the model updates in place.
    shared: bool


class Decoder:
    """A loaded language model. Its cache stays on `device`, and is never copied to Python."""

    def __init__(
        self,
        session: Session,
        cache: Cache,
        device: str,
        most_tokens: int,
        called: Callable[[None], None],
    ) -> None:
        self._session = session
        self._tensors = cache["tensors"]
        self._shared = cache["shared"]
        self._device = device
        self._called = called
        self._dtypes = {spec["name"]: spec["dtype"] for spec in session.inputs}
        self._binding = session.new_binding()
        # Outputs come back in the order in which they were first bound.
        self._binding.bind_output("logits")

        # A shared cache has room for all tokens from the start. Any other grows with each run.
        room = most_tokens if self._shared else 0
        self._empty_cache = [self._zeros(tensor, room) for tensor in self._tensors]
        self._cache = self._empty_cache
        if self._shared:
            for tensor, buffer in zip(self._tensors, self._cache):
                self._binding.bind_ortvalue_input(tensor["past"], buffer)
                self._binding.bind_ortvalue_output(tensor["present"], buffer)

    def prefill(self, prompt: list[int]) -> Array:
        """Start a new sequence, and return the logits of the token after the prompt."""
        self._cache = self._empty_cache
        return self._run(prompt, 0)

    def decode(self, token: int, position: int) -> Array:
        """Add a token to the sequence, and return the logits of the next."""
        return self._run([token], position)

    def start_trace(self) -> None:
        self._session.start_trace()

    def take_trace(self) -> bytes:
        return self._session.take_trace()

    def _zeros(self, tensor: CacheTensor, tokens: int) -> Any:
        """Return an OrtValue on the device, with room for this many tokens."""
        import onnxruntime

        shape = (1, tensor["heads"], tokens, tensor["head_size"])
        zeros = np.zeros(shape, self._dtypes[tensor["past"]])
        return onnxruntime.OrtValue.ortvalue_from_numpy(zeros, self._device)

    def _run(self, tokens: list[int], start: int) -> Array:
        """Run the model on tokens from position `start` on, and return the last one's logits."""
        binding = self._binding
        # The binding does not keep an array alive, so this variable must outlast the run.
        inputs = self._plain_inputs(tokens, start)
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        if not self._shared:
            for tensor, buffer in zip(self._tensors, self._cache):
                binding.bind_ortvalue_input(tensor["past"], buffer)
                binding.bind_output(tensor["present"], self._device)

        self._called(None)
        self._session.run_bound(binding)

        if self._shared:
            outputs = binding.get_outputs_as_ortvaluevector()
        else:
            outputs = binding.get_outputs()
            self._cache = outputs[1:]
        logits: Array = outputs[0].numpy()[0, -1]
        return logits

    def _plain_inputs(self, tokens: list[int], start: int) -> dict[str, Array]:
        """Return those of the inputs other than the cache that this model takes."""
        end = start + len(tokens)
        values = {
            "input_ids": [tokens],
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[np.newaxis],
            "use_cache_branch": [start > 0],
        }
        inputs = {}
        for name, value in values.items():
            if name in self._dtypes:
                inputs[name] = np.asarray(value, self._dtypes[name])
        return inputs
