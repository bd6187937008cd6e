"""Recognise a model with `prefill` and `decode` signatures, whose caches are inputs and outputs."""

from typing import cast

from pytest_edgeperf.extend import Artifact, LanguageModel, NoLanguageModel
from pytest_edgeperf.formats.tflite import GraphInput, Model, Subgraph
from pytest_edgeperf.formats.xnnpack import Step
from pytest_edgeperf.runtimes.litert.lite_messages import (
    CacheTensors,
    DecoderOptions,
    DecoderSignature,
)

#: What an input is for, by each name that exporters give it.
_ROLES = {
    "tokens": "tokens",
    "token_ids": "tokens",
    "input_pos": "positions",
    "positions": "positions",
    "mask": "mask",
    "attn_mask": "mask",
}
_MOST_NAMES_SHOWN = 3


def recognise_language_model(file: Artifact, model: Model) -> tuple[LanguageModel, DecoderOptions]:
    """Return what the host and the driver have to know to generate, or raise NoLanguageModel."""
    prefill_names = [name for name in model.signatures if name.startswith("prefill")]
    if not prefill_names or "decode" not in model.signatures:
        raise NoLanguageModel(file, "it lacks the signatures prefill and decode")

    signatures = {}
    for name in ("decode", *prefill_names):
        signatures[name] = _read_signature(file, name, model.subgraphs[model.signatures[name]])
    decode = signatures["decode"]
    share_caches = all(
        signature["caches"].keys() == decode["caches"].keys() for signature in signatures.values()
    )
    if decode["logits"] is None or not share_caches:
        raise NoLanguageModel(file, "decode gives no logits, or has other caches than prefill")

    decode_graph = model.subgraphs[model.signatures["decode"]]
    context = _context_length(decode_graph, decode)
    logits_shape = _writer_of(decode_graph, decode["logits"]).node.shapes[-1]
    language_model = LanguageModel(context=context, vocabulary=logits_shape[-1])
    return language_model, DecoderOptions(signatures=signatures, context=context)


def _read_signature(file: Artifact, name: str, graph: Subgraph) -> DecoderSignature:
    """Return the role of each of a signature's tensors, or raise NoLanguageModel."""
    outputs = {}
    for tensor, index in zip(graph.output_tensors, graph.outputs, strict=True):
        outputs[tensor.name] = index

    by_role: dict[str, GraphInput] = {}
    caches: dict[str, CacheTensors] = {}
    unknown = []
    for spec in graph.inputs:
        input_name = spec["name"]
        if input_name in _ROLES:
            by_role[_ROLES[input_name]] = spec
        if input_name in outputs:
            caches[input_name] = CacheTensors(input=spec["index"], output=outputs[input_name])
        if input_name not in _ROLES and input_name not in outputs:
            unknown.append(input_name)

    if unknown:
        shown = ", ".join(unknown[:_MOST_NAMES_SHOWN])
        raise NoLanguageModel(file, f"its signature {name} also takes {shown}")
    if not caches or "tokens" not in by_role or "positions" not in by_role:
        raise NoLanguageModel(
            file, f"its signature {name} does not take tokens, positions and a cache"
        )
    if any(None in spec["shape"][1:] for spec in graph.inputs):
        raise NoLanguageModel(file, f"its signature {name} has inputs of no fixed size")

    updating_ops = {_writer_of(graph, cache["output"]).node.op for cache in caches.values()}
    return DecoderSignature(
        length=_sizes(by_role["tokens"])[-1],
        tokens=by_role["tokens"]["index"],
        positions=by_role["positions"]["index"],
        mask=by_role["mask"]["index"] if "mask" in by_role else None,
        logits=outputs.get("logits"),
        caches=caches,
        # Only this op is known to be safe with one buffer for its input and its output.
        in_place=updating_ops == {"DYNAMIC_UPDATE_SLICE"},
    )


def _context_length(graph: Subgraph, signature: DecoderSignature) -> int:
    """Return how many tokens a signature's caches hold."""
    for spec in graph.inputs:
        if spec["index"] == signature["mask"]:
            return _sizes(spec)[-1]
    # Without a mask, only the cache's shape tells: the heads and their size are taken to be less.
    caches = [spec for spec in graph.inputs if spec["name"] in signature["caches"]]
    return max(_sizes(caches[0]))


def _sizes(spec: GraphInput) -> list[int]:
    return cast(list[int], spec["shape"])


def _writer_of(graph: Subgraph, tensor: int) -> Step:
    """Return the node that writes a tensor, or the first node if none does."""
    for step, written in zip(graph.steps, graph.written, strict=True):
        if tensor in written:
            return step
    return graph.steps[0]
