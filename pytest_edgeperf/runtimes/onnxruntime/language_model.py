"""Decoders as Optimum and onnxruntime-genai export them: the cache goes in and comes out."""

import json
import re
from pathlib import Path
from typing import Any

from pytest_edgeperf.extend import Artifact, LanguageModel, NoLanguageModel, Request, UsageError
from pytest_edgeperf.formats.limits import held_in_memory
from pytest_edgeperf.formats.onnx import Graph

_GENAI, _TRANSFORMERS = "genai_config.json", "config.json"
_PLAIN_INPUTS = ("input_ids", "attention_mask", "position_ids", "use_cache_branch")
_PAST = re.compile(r"past_key_values(\.\d+\.(key|value))")


def configuration_beside(model: Path) -> list[Artifact]:
    """Model hubs keep the ONNX files one folder below transformers' own."""
    paths = [model.with_name(_GENAI), model.with_name(_TRANSFORMERS)]
    paths += [model.parent.with_name(_TRANSFORMERS)] if model.parent.name == "onnx" else []
    return [Artifact.from_path(held_in_memory(path)) for path in paths if path.is_file()][:1]


def recognise(request: Request, graph: Graph) -> tuple[LanguageModel, dict[str, Any]]:
    """With what the driver has to know."""
    model, feeds = request.model, {own["name"]: own["shape"] for own in graph.feeds}
    outputs = {tensor.name for tensor in graph.output_tensors}
    past = {name: f"present{found[1]}" for name in feeds if (found := _PAST.fullmatch(name))}
    if "input_ids" not in feeds or "logits" not in outputs:
        raise NoLanguageModel(model, "it does not take input_ids and give logits")
    if unknown := [name for name in feeds if name not in (*past, *_PLAIN_INPUTS)]:
        raise NoLanguageModel(model, f"it also takes {', '.join(unknown[:3])}")
    if not (past and outputs.issuperset(past.values())):
        why = "it keeps no cache. Export it with Optimum's task text-generation-with-past"
        raise NoLanguageModel(model, why)
    if feeds["input_ids"][-1] == 1:
        why = "it takes only one token at a time, and no prompt. Use the merged decoder"
        raise NoLanguageModel(model, why)
    genai, own = (_configuration(request, name) for name in (_GENAI, _TRANSFORMERS))
    facts = genai.get("model", {})
    decoder = facts.get("decoder", {})
    heads, size = decoder.get("num_key_value_heads"), decoder.get("head_size")
    shapes = {}
    for name in past:
        given = zip(feeds[name][1::2], (heads, size), strict=False)
        shapes[name] = [own if isinstance(own, int) else other for own, other in given]
        if len(feeds[name]) != 4 or None in shapes[name]:
            why = f"the heads of {name} have no stated size. Put its {_GENAI} beside it"
            raise NoLanguageModel(model, why)
    context = (
        facts.get("context_length") or own.get("max_position_embeddings") or own.get("n_positions")
    )
    in_place = any(node.op == "GroupQueryAttention" for node in graph.nodes.values())
    shared = in_place and bool(genai.get("search", {}).get("past_present_share_buffer"))
    options = {"past": past, "heads": shapes, "shared": shared}
    return LanguageModel(context, facts.get("vocab_size") or own.get("vocab_size")), options


def _configuration(request: Request, name: str) -> dict[str, Any]:
    for file in (own for own in request.files if own.name == name):
        with file.open() as opened:
            try:
                return dict(json.load(opened))
            except (ValueError, TypeError, RecursionError) as error:
                raise UsageError(f"{name} is not valid JSON: {error}") from error
    return {}
