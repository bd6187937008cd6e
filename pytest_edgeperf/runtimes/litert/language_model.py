"""Models with `prefill` and `decode` signatures, whose caches are both inputs and outputs."""

from typing import Any

from pytest_edgeperf.extend import Artifact, LanguageModel, NoLanguageModel
from pytest_edgeperf.formats.tflite import Model, Subgraph

_ROLES = {"tokens": "tokens", "token_ids": "tokens", "mask": "mask", "attn_mask": "mask"}
_ROLES |= {"input_pos": "positions", "positions": "positions"}


def recognise(file: Artifact, model: Model) -> tuple[LanguageModel, dict[str, Any]]:
    """With what the driver has to know of each signature."""
    names = [name for name in model.signatures if name.startswith("prefill")]
    if not (names and "decode" in model.signatures):
        raise NoLanguageModel(file, "it lacks the signatures prefill and decode")
    graphs = {name: model.subgraphs[model.signatures[name]] for name in ("decode", *names)}
    steps = {name: _signature(file, name, graph) for name, graph in graphs.items()}
    decode = steps["decode"]
    if decode["logits"] is None or any(
        own["caches"].keys() != decode["caches"].keys() for own in steps.values()
    ):
        raise NoLanguageModel(file, "decode gives no logits, or has other caches than prefill")
    mask = decode["inputs"].get("mask")
    caches = [own["shape"] for own in graphs["decode"].inputs if own["name"] in decode["caches"]]
    # Without a mask, only the cache's shape tells: the heads and their size are taken to be less.
    context = mask["shape"][-1] if mask else max(caches[0])
    vocabulary = (
        graphs["decode"].steps[_writer(graphs["decode"], decode["logits"])].node.shapes[-1][-1]
    )
    return LanguageModel(context, vocabulary), {"signatures": steps, "context": context}


def _signature(file: Artifact, name: str, graph: Subgraph) -> dict[str, Any]:
    outputs = {t.name: index for t, index in zip(graph.output_tensors, graph.outputs, strict=True)}
    inputs = {_ROLES[own["name"]]: own for own in graph.inputs if own["name"] in _ROLES}
    caches = {own["name"]: own for own in graph.inputs if own["name"] in outputs}
    if unknown := [own["name"] for own in graph.inputs if own["name"] not in {*_ROLES, *caches}]:
        raise NoLanguageModel(file, f"its signature {name} also takes {', '.join(unknown[:3])}")
    if not (caches and {"tokens", "positions"} <= inputs.keys()):
        raise NoLanguageModel(
            file, f"its signature {name} does not take tokens, positions and a cache"
        )
    if any(None in own["shape"][1:] for own in graph.inputs):
        raise NoLanguageModel(file, f"its signature {name} has inputs of no fixed size")
    updates = {graph.steps[_writer(graph, outputs[key])].node.op for key in caches}
    return {
        "inputs": inputs,
        "length": inputs["tokens"]["shape"][-1],
        "caches": {key: [own["index"], outputs[key]] for key, own in caches.items()},
        # Only this op is known to be safe with one buffer for its input and its output.
        "in_place": updates == {"DYNAMIC_UPDATE_SLICE"},
        "logits": outputs.get("logits"),
    }


def _writer(graph: Subgraph, tensor: int) -> int:
    return next((at for at, written in enumerate(graph.written) if tensor in written), 0)
