"""A Profile from what benchncnn prints, and from the layers of a build with NCNN_BENCHMARK."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    Node,
    Op,
    Profile,
    Samples,
    Shapes,
    TraceError,
    TraceFile,
    after_warmup,
    suggest,
)
from pytest_edgeperf.formats.limits import check_event_limit
from pytest_edgeperf.runtimes.ncnn.param import node_for, read_layers
from pytest_edgeperf.runtimes.ncnn.reader import VULKAN, op_for, with_own_ids

# No pattern is tied to the start of a line, so whatever a log put there is passed over.
# Convolution   conv_0   1.25ms    | [224, 224,   3 *1] -> [112, 112,   2 *8]     kernel: 3 x 3
_LAYER = re.compile(
    r"(?<!\S)(?P<type>\S{1,80}+)[ \t]++(?P<name>\S{1,255}+)[ \t]++"
    r"(?P<time>\d{1,9}[.,]\d\d)(?P<unit>ms|us)[ \t]++\|(?P<details>.*)"
)
# Every trace is searched for this, which is quick as it starts with a plain letter.
_END_OF_TIME = re.compile(r"s(?<=\d[mu]s)[ \t]+\|")
_BLOB = re.compile(r"\[(?P<sizes>[\d, ]{1,60})\*(?P<pack>\d{1,3})\]")
_KERNEL = re.compile(r"kernel: (?P<width>\d+) x (?P<height>\d+) +stride")
# Up to 2020, a layer's input was given like this.
_FEATURE_MAP = re.compile(r"feature_map: +(?P<width>\d+) x (?P<height>\d+) +inch: +(?P<depth>\d+)")
_MILLISECONDS = r" += +(\d{1,9}\.\d\d)"
_SUMMARY = re.compile(
    rf"(?<!\S)(\S{{1,255}}+) +min{_MILLISECONDS} +max{_MILLISECONDS} +avg{_MILLISECONDS}"
)
_SETTING = re.compile(r"\b(loop_count|num_threads|powersave|gpu_device|cooling_down) = (-?\d{1,9})")
_LOOPS = "loop_count"

_ROUNDED = "ncnn logs a layer on the CPU in steps of 10 us, so a quick one reads 0."
_NO_LAYERS = "For the times of layers, build ncnn with -DNCNN_BENCHMARK=ON."
_NO_END = "Nothing shows that this one inference is whole, so it has no total: pass model=."
_NO_GPU_TOTAL = "The layers on a GPU leave out the copies to and from it, so there is no total."


@dataclass(frozen=True)
class _Row:
    """One run of one layer."""

    type: str
    name: str
    microseconds: float
    on_gpu: bool
    #: What follows the time: shapes, and a convolution's kernel.
    details: str

    @property
    def layer(self) -> tuple[str, str, bool]:
        return self.type, self.name, self.on_gpu

    @property
    def shapes(self) -> Shapes:
        """Those of its input and its output. The log has the width first, and packs the last."""
        shapes = []
        for blob in _BLOB.finditer(self.details):
            *others, packed = map(int, blob["sizes"].split(","))
            shapes.append((packed * int(blob["pack"]), *reversed(others)))
        return tuple(shapes)


def is_log(text: str) -> bool:
    if "avg =" in text and _SUMMARY.search(text):
        return True
    return _END_OF_TIME.search(text) is not None and _LAYER.search(text) is not None


def read_log(trace: TraceFile) -> Profile:
    """Read one model's run. In a log of several, `method` says which."""
    name = trace.path.name
    settings = _settings(trace.printed, name)
    loops = int(settings.pop(_LOOPS, 0))
    text, total = _run_of_model(trace, loops)
    inferences = _inferences(text, name)
    if not inferences:
        return Profile(
            runtime="ncnn",
            ops=(),
            total=total,
            traced_total=None,
            settings=settings,
            notes=(_NO_LAYERS,),
        )

    is_whole = len(inferences) > 1 or trace.model is not None
    if loops:
        if len(inferences) < loops:
            raise TraceError(f"{name} has the layers of {len(inferences)} of its {loops} loops")
        # benchncnn prints the layers of its warm-up too.
        inferences = inferences[-loops:]
    inferences = inferences[after_warmup(len(inferences), trace.warmup, name)]
    ops = _ops(inferences, trace)
    traced_total = Samples.summed([op.samples for op in ops if op.samples])
    notes = [_ROUNDED]
    if total is None:
        if any(op.delegate for op in ops):
            notes.append(_NO_GPU_TOTAL)
        elif is_whole:
            total = traced_total
        else:
            notes.append(_NO_END)
    return Profile(
        runtime="ncnn",
        ops=tuple(ops),
        total=total,
        traced_total=traced_total,
        inputs=_inputs(inferences[0][0]),
        settings=settings,
        notes=tuple(notes),
    )


def _settings(text: str, name: str) -> dict[str, str]:
    settings = {}
    for key, value in _SETTING.findall(text):
        if key in settings:
            raise TraceError(
                f"{name} holds several runs of benchncnn: split it, and load the parts as a list"
            )
        settings[key] = value
    return settings


def _run_of_model(trace: TraceFile, loops: int) -> tuple[str, Samples | None]:
    """Return the text that belongs to the model, and the total that benchncnn states for it."""
    name = trace.path.name
    text = trace.printed
    runs = {}
    start = 0
    for summary in _SUMMARY.finditer(text):
        model, *figures = summary.groups()
        if model in runs:
            raise TraceError(f"{name} holds several runs of {model}: split it")
        fastest, slowest, mean = (1000 * float(figure) for figure in figures)
        counted = {"n": loops} if loops else {}
        total = Samples.average(mean, min=fastest, max=slowest, **counted)
        runs[model] = text[start : summary.start()], total
        start = summary.end()

    if trace.method:
        if trace.method not in runs:
            raise TraceError(f"{name} has no model {trace.method!r}. {suggest(trace.method, runs)}")
        return runs[trace.method]
    if len(runs) > 1:
        raise TraceError(f"{name} holds several models: choose with method= from {', '.join(runs)}")
    if runs:
        return next(iter(runs.values()))
    if loops:
        raise TraceError(f"{name} is cut short: it lacks benchncnn's line with min, max and avg")
    return text, None


def _inferences(text: str, name: str) -> list[list[_Row]]:
    """Split the layers' lines. Nothing marks an inference but that its first layer comes again."""
    inferences: list[list[_Row]] = []
    for count, line in enumerate(_LAYER.finditer(text)):
        check_event_limit(count)
        # Only a GPU's layers are logged in microseconds.
        on_gpu = line["unit"] == "us"
        time = float(line["time"].replace(",", ".")) * (1 if on_gpu else 1000)
        row = _Row(line["type"], line["name"], time, on_gpu, line["details"])
        if not inferences or row.layer == inferences[0][0].layer:
            inferences.append([])
        inferences[-1].append(row)

    for number, rows in enumerate(inferences[1:], start=2):
        if [row.layer for row in rows] != [row.layer for row in inferences[0]]:
            raise TraceError(
                f"inference {number} of {name} does not have the layers of the first: the log is "
                "cut short, or holds several models"
            )
        if _inputs(rows[0]) != _inputs(inferences[0][0]):
            raise TraceError(f"inference {number} of {name} has another input shape than the first")
    return inferences


def _ops(inferences: Sequence[Sequence[_Row]], trace: TraceFile) -> list[Op]:
    rows = inferences[0]
    nodes = _nodes_of_model(rows, trace) if trace.model else map(_node_of, rows)
    ops = []
    for place, (row, node) in enumerate(zip(rows, with_own_ids(nodes), strict=True)):
        op = op_for(row.type, node)
        if row.on_gpu:
            op = replace(op, kind=DELEGATE_CALL, delegate=VULKAN, kernel=row.type)
        ops.append(op.with_samples(Samples.of([each[place].microseconds for each in inferences])))
    return ops


def _node_of(row: _Row) -> Node:
    shapes = row.shapes
    kernel = _KERNEL.search(row.details)
    weights = None
    if kernel and len(shapes) == 2:
        inputs = 1 if row.type.endswith("DepthWise") else shapes[0][0]
        weights = (shapes[1][0], inputs, int(kernel["height"]), int(kernel["width"]))
    return node_for(row.type, row.name, shapes, weights)


def _nodes_of_model(rows: Sequence[_Row], trace: TraceFile) -> list[Node]:
    """Describe the rows by the model's layers. Raise TraceError unless they are just those."""
    assert trace.model
    layers = {}
    for layer in read_layers(trace.model, TraceError):
        if layer.type != "Input":
            layers[layer.type, layer.name] = layer
    logged = {(row.type, row.name) for row in rows}
    in_only_one = logged ^ layers.keys()
    if in_only_one:
        layer_type, name = min(in_only_one)
        raise TraceError(
            f"{trace.path.name} is cut short, or is not of {trace.model.name}: only one of them "
            f"has {name} ({layer_type})"
        )
    return [layers[row.type, row.name].node(row.shapes) for row in rows]


def _inputs(first: _Row) -> tuple[str, ...] | None:
    """Return the shape that the first layer takes, if the log tells it."""
    if shapes := first.shapes:
        return ("x".join(map(str, shapes[0])),)
    if sizes := _FEATURE_MAP.search(first.details):
        return (f"{sizes['depth']}x{sizes['height']}x{sizes['width']}",)
    return None
