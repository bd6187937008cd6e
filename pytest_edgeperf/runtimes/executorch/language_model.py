"""Programs of export_llm and of transformers: forward(tokens, positions), with the cache inside."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pytest_edgeperf.extend import Artifact, InputSpec, LanguageModel, NoLanguageModel
from pytest_edgeperf.runtimes.executorch.program import Method, largest_shape

if TYPE_CHECKING:
    from pytest_edgeperf.runtimes.executorch.driver import DecodingOptions


def recognise_language_model(
    model: Artifact, methods: Mapping[str, Method]
) -> tuple[LanguageModel, DecodingOptions]:
    """Return what the host and the driver have to know to generate with a program.

    Raise NoLanguageModel if the program does not follow the convention.
    """
    if _constant(methods, "use_kv_cache") == 0:
        raise NoLanguageModel(model, "it keeps no cache. Export it with model.use_kv_cache=true")
    inputs = methods["forward"].inputs if "forward" in methods else ()
    if not _are_tokens_and_positions(inputs):
        raise NoLanguageModel(model, "its method forward does not take tokens and their position")

    tokens, positions = inputs
    token_shape = largest_shape(tokens)
    batch_size, most_tokens = token_shape
    takes_one_token = most_tokens <= 1 or "bound" in tokens
    if batch_size != 1 or not takes_one_token:
        raise NoLanguageModel(model, f"it always takes {token_shape} tokens, and never just one")

    context = _constant(methods, "get_max_context_len")
    if context is None:
        context = _constant(methods, "get_max_seq_len")
    vocabulary = _constant(methods, "get_vocab_size")
    most_positions = largest_shape(positions)[0]
    decoding: DecodingOptions = {"chunk": most_tokens, "every_position": most_positions > 1}
    return LanguageModel(context, vocabulary), decoding


def _constant(methods: Mapping[str, Method], name: str) -> int | None:
    """Return the number that a method returns, or None if there is no such constant method."""
    method = methods.get(name)
    if method is None or method.constant is None:
        return None
    return int(method.constant)


def _are_tokens_and_positions(inputs: Sequence[InputSpec]) -> bool:
    """Return whether the inputs are a matrix of integers and then a vector of integers."""
    ranks = [len(spec["shape"]) for spec in inputs]
    if ranks != [2, 1]:
        return False
    return all("int" in str(spec["dtype"]) for spec in inputs)
