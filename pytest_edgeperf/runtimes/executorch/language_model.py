"""Programs of export_llm and of transformers: forward(tokens, positions), with the cache inside."""

from collections.abc import Mapping
from typing import Any

from pytest_edgeperf.extend import Artifact, LanguageModel, NoLanguageModel
from pytest_edgeperf.runtimes.executorch.pte import Method


def recognise(
    model: Artifact, methods: Mapping[str, Method]
) -> tuple[LanguageModel, dict[str, Any]]:
    """With what the driver has to know."""

    def constant(*names: str) -> int | None:
        known = (methods[name].constant for name in names if name in methods)
        return next((int(own) for own in known if own is not None), None)

    inputs = methods["forward"].inputs if "forward" in methods else ()
    if constant("use_kv_cache") == 0:
        raise NoLanguageModel(model, "it keeps no cache. Export it with model.use_kv_cache=true")
    sizes = [own.get("bound", own["shape"]) for own in inputs]
    if [len(own) for own in sizes] != [2, 1] or not all("int" in own["dtype"] for own in inputs):
        raise NoLanguageModel(model, "its method forward does not take tokens and their position")
    if sizes[0][0] != 1 or (sizes[0][1] > 1 and "bound" not in inputs[0]):
        raise NoLanguageModel(model, f"it always takes {sizes[0]} tokens, and never just one")
    context = constant("get_max_context_len", "get_max_seq_len")
    options = {"chunk": sizes[0][1], "every_position": sizes[1][0] > 1}
    return LanguageModel(context, constant("get_vocab_size")), options
