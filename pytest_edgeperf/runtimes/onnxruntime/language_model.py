"""Decoders as Optimum and onnxruntime-genai export them: the cache goes in and comes out."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_edgeperf.extend import Artifact, LanguageModel, NoLanguageModel, Request, UsageError
from pytest_edgeperf.formats.limits import held_in_memory
from pytest_edgeperf.formats.onnx import Graph
from pytest_edgeperf.runtimes.onnxruntime.decoder import Cache, CacheTensor

_GENAI_CONFIG = "genai_config.json"
_TRANSFORMERS_CONFIG = "config.json"
_PLAIN_INPUTS = ("input_ids", "attention_mask", "position_ids", "use_cache_branch")
# The input past_key_values.0.key comes out again as present.0.key.
_PAST = re.compile(r"past_key_values(?P<suffix>\.\d+\.(key|value))")
# A tensor of the cache has the shape (batch, heads, tokens, head size).
_CACHE_RANK = 4

_Shape = Sequence[int | str | None]


def configuration_beside(model: Path) -> list[Artifact]:
    """Return the one configuration file that best describes a language model, if it has any."""
    paths = [model.with_name(_GENAI_CONFIG), model.with_name(_TRANSFORMERS_CONFIG)]
    # Model hubs keep the ONNX files one folder below transformers' own.
    if model.parent.name == "onnx":
        paths.append(model.parent.with_name(_TRANSFORMERS_CONFIG))
    for path in paths:
        if path.is_file():
            return [Artifact.from_path(held_in_memory(path))]
    return []


def recognise(request: Request, graph: Graph) -> tuple[LanguageModel, Cache]:
    """Return what the host has to know of a language model, and what the driver has to.

    Raises NoLanguageModel if its inputs and outputs are not those of such a decoder.
    """
    shapes = {spec["name"]: spec["shape"] for spec in graph.feeds}
    present_names = _present_names(shapes)
    _check_convention(request.model, graph, shapes, present_names)

    genai = _read_configuration(request, _GENAI_CONFIG)
    transformers = _read_configuration(request, _TRANSFORMERS_CONFIG)
    genai_model = genai.get("model", {})
    genai_decoder = genai_model.get("decoder", {})

    tensors = []
    for past, present in present_names.items():
        tensor = _cache_tensor(past, present, shapes[past], genai_decoder)
        if tensor is None:
            why = f"the heads of {past} have no stated size. Put its {_GENAI_CONFIG} beside it"
            raise NoLanguageModel(request.model, why)
        tensors.append(tensor)
    can_share = any(node.op == "GroupQueryAttention" for node in graph.nodes.values())
    shared = can_share and bool(genai.get("search", {}).get("past_present_share_buffer"))

    context = (
        genai_model.get("context_length")
        or transformers.get("max_position_embeddings")
        or transformers.get("n_positions")
    )
    vocabulary = genai_model.get("vocab_size") or transformers.get("vocab_size")
    return LanguageModel(context, vocabulary), Cache(tensors=tensors, shared=shared)


def _present_names(shapes: Mapping[str, _Shape]) -> dict[str, str]:
    """Return, for each input that is a part of the cache, the output that should update it."""
    names = {}
    for name in shapes:
        match = _PAST.fullmatch(name)
        if match:
            names[name] = f"present{match['suffix']}"
    return names


def _check_convention(
    model: Artifact, graph: Graph, shapes: Mapping[str, _Shape], present_names: Mapping[str, str]
) -> None:
    """Raise NoLanguageModel unless the driver can feed the model a prompt, and then each token."""
    outputs = {tensor.name for tensor in graph.output_tensors}
    if "input_ids" not in shapes or "logits" not in outputs:
        raise NoLanguageModel(model, "it does not take input_ids and give logits")
    unknown = [name for name in shapes if name not in present_names and name not in _PLAIN_INPUTS]
    if unknown:
        raise NoLanguageModel(model, f"it also takes {', '.join(unknown[:3])}")
    if not present_names or not outputs.issuperset(present_names.values()):
        why = "it keeps no cache. Export it with Optimum's task text-generation-with-past"
        raise NoLanguageModel(model, why)
    if shapes["input_ids"][-1] == 1:
        why = "it takes only one token at a time, and no prompt. Use the merged decoder"
        raise NoLanguageModel(model, why)


def _cache_tensor(
    past: str, present: str, shape: _Shape, genai_decoder: Mapping[str, Any]
) -> CacheTensor | None:
    """Describe a tensor of the cache. Return None if neither the model nor its file sizes it."""
    if len(shape) != _CACHE_RANK:
        return None
    _batch, heads, _tokens, head_size = shape
    if not isinstance(heads, int):
        heads = genai_decoder.get("num_key_value_heads")
    if not isinstance(head_size, int):
        head_size = genai_decoder.get("head_size")
    if heads is None or head_size is None:
        return None
    return CacheTensor(past=past, present=present, heads=heads, head_size=head_size)


def _read_configuration(request: Request, name: str) -> dict[str, Any]:
    """Return the JSON object in the request's file of this name, or {} if it has no such file."""
    for file in request.files:
        if file.name != name:
            continue
        with file.open() as opened:
            try:
                return dict(json.load(opened))
            except (ValueError, TypeError, RecursionError) as error:
                raise UsageError(f"{name} is not valid JSON: {error}") from error
    return {}
