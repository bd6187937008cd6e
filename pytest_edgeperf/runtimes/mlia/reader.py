"""A Profile from MLIA's JSON.

Its breakdowns are overlapping views of the same cycles. Only segments, cascades and chains become
ops, each inside the one before; modules and source lines name the chains.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    Node,
    Op,
    Profile,
    Samples,
    Source,
    TraceError,
    categorise,
)
from pytest_edgeperf.formats.ethos_u import Estimate, estimated_profile
from pytest_edgeperf.formats.text import documents

Json = dict[str, Any]
_OPENING = r'\{\s*"(schema_version|run_id|model|tool|target|backends|context|timestamp|results)"'


def read_output(text: str, name: str) -> Profile:
    output = next(documents(text, _OPENING, name), None)
    if output is None:
        raise TraceError(f"{name} holds no JSON")
    results = [result for result in output["results"] if result["kind"] == "performance"]
    if len(results) != 1:
        raise TraceError(
            f"{name} holds {len(results)} performance results: run mlia with --performance and "
            "one backend"
        )
    (result,) = results
    total = _metric(result, "total_cycles")
    if result["status"] not in ("ok", "partial") or total is None:
        why = " ".join(map(str, result.get("errors", ())))
        raise TraceError(f"{name} has no total, and its status is {result['status']}. {why}")
    cycles: dict[str, float] = {}
    for breakdown in result.get("breakdowns", ()):
        if (value := _metric(breakdown, "op_cycles")) is not None:
            cycles[breakdown["entity_id"]] = cycles.get(breakdown["entity_id"], 0) + value
    entities = {entity["id"]: entity for entity in result["entities"]}
    device = output["backends"][0].get("configuration", {}).get("device")
    software = {"target": str(device or output["target"]["profile_name"])}
    if not (segments := [each for each in entities.values() if each["kind"] == "segment"]):
        rows = [_estimate(e, cycles) for e in entities.values() if e["kind"] == "source_operator"]
        return replace(estimated_profile(rows, total, "vela"), software=software)
    exact, whole = result.get("mode") != "measured", Samples.of([total])
    ops = [op for segment in segments for op in _segment(segment, entities, cycles)]
    return Profile(
        runtime="nx",
        unit="cycles",
        ops=tuple(replace(op, basis="estimated") if exact else op for op in ops),
        total=whole,
        traced_total=whole,
        exact=exact,
        software=software,
    )


def _metric(holder: Json, name: str) -> float | None:
    values = (m["value"] for m in holder["metrics"] if m["name"] == name and "value" in m)
    return next(map(float, values), None)


def _estimate(entity: Json, cycles: dict[str, float]) -> Estimate:
    cost = None if entity["placement"] == "CPU" else cycles.get(entity["id"], 0.0)
    return Estimate(entity["name"], entity["attributes"]["layer_name"], cost)


def _segment(segment: Json, entities: dict[str, Json], cycles: dict[str, float]) -> Iterator[Op]:
    def related(entity: Json, key: str, kind: str) -> list[Json]:
        return [entities[other] for other in entity.get(key, ()) if entities[other]["kind"] == kind]

    def op(entity: Json, parent: Json | None) -> Op:
        return Op(
            id=entity["id"],
            kind=DELEGATE_OP if parent else DELEGATE_CALL,
            op=f"{entity['kind']} {entity['id'].rpartition('/')[2]}",
            category="other",
            delegate="NX",
            parent=parent["id"] if parent else None,
            samples=Samples.of([cycles[entity["id"]]]) if entity["id"] in cycles else None,
        )

    def node(operator: Json) -> Node:
        modules = related(operator, "parent_ids", "nn_module")
        lines = [each["attributes"] for each in related(operator, "parent_ids", "code_stack")]
        return Node(
            id=operator["id"],
            op=operator["name"],
            category=categorise(operator["name"]),
            layer=modules[-1]["name"] or None if modules else None,
            source=Source(str(lines[-1]["file"]), int(lines[-1]["line"])) if lines else None,
        )

    inner = []
    for cascade in related(segment, "child_ids", "cascade"):
        inner.append(op(cascade, segment))
        for chain in related(cascade, "child_ids", "chain"):
            nodes = list(map(node, related(chain, "child_ids", "source_operator")))
            nodes.sort(key=lambda each: each.category not in ("conv", "matmul"))
            inner.append(replace(op(chain, cascade), nodes=tuple(nodes)))
            for main in nodes[:1]:
                inner[-1] = replace(
                    inner[-1], category=main.category, layer=main.layer, source=main.source
                )
    members = [n for each in inner for n in each.nodes]
    members += map(node, related(segment, "child_ids", "source_operator"))
    why = "MLIA puts these operators in no chain"
    yield replace(op(segment, None), nodes=tuple(dict.fromkeys(members)), hidden_because=why)
    yield from inner
