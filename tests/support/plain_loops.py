"""Greedy generation as each runtime's own Python interface does it, with none of the product.

usage: MODEL NEW_TOKENS TOKEN...  Prints the new tokens, and then the decode rate of each repeat.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np


def executorch(path):
    os.environ["EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT"] = "executorch"
    from executorch.extension.pybindings import portable_lib
    from executorch.runtime import Runtime

    portable_lib._unsafe_reset_threadpool(1)
    method = Runtime.get().load_program(path).load_method("forward")

    def step(token, position):
        return np.asarray(method.execute([np.array([[token]]), np.array([position])])[0])

    return step


def onnxruntime(path):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    inputs, names = session.get_inputs(), [own.name for own in session.get_outputs()]
    config = Path(path).with_name("genai_config.json")
    size = json.loads(config.read_text())["model"]["decoder"]["head_size"] if config.exists() else 0
    empty = {
        own.name: np.zeros((1, own.shape[1], 0, size or own.shape[3]), "float32")
        for own in inputs
        if own.name.startswith("past")
    }
    past = {}

    def step(token, position):
        feed = (past if position else empty) | {
            "input_ids": np.array([[token]]),
            "attention_mask": np.ones((1, position + 1), "int64"),
            "position_ids": np.array([[position]]),
            "use_cache_branch": np.array([position > 0]),
        }
        got = dict(
            zip(names, session.run(None, {own.name: feed[own.name] for own in inputs}), strict=True)
        )
        past.update({name: got[name.replace("past_key_values", "present")] for name in empty})
        return got["logits"]

    return step


def litert(path):
    from ai_edge_litert.interpreter import Interpreter

    run = Interpreter(path, num_threads=1).get_signature_runner("decode")
    feed = {
        name: np.zeros(own["shape"], own["dtype"]) for name, own in run.get_input_details().items()
    }

    def step(token, position):
        feed["tokens"][:], feed["input_pos"][:] = token, position
        feed["mask"][:] = np.where(np.arange(feed["mask"].shape[-1]) <= position, 0, -1e30)
        got = run(**feed)
        feed.update({name: own for name, own in got.items() if name in feed})
        return got["logits"]

    return step


def litert_buffers(path):
    """The signature runner copies each cache in and out. Here they stay in their buffers."""
    from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator

    model = CompiledModel.from_file(path, HardwareAccelerator.CPU)
    inputs, outputs = (
        getattr(model, f"get_{end}_tensor_details")("decode") for end in ("input", "output")
    )
    feed = {name: model.create_input_buffer_by_name("decode", name) for name in inputs}
    for name, own in inputs.items():
        feed[name].write(np.zeros(own["shape"], own["dtype"]))
    got = {name: feed.get(name) for name in outputs}
    got["logits"] = model.create_output_buffer_by_name("decode", "logits")
    places = np.arange(inputs["mask"]["shape"][-1])

    def step(token, position):
        feed["tokens"].write(np.array([token], "int32"))
        feed["input_pos"].write(np.array([position], "int32"))
        feed["mask"].write(np.where(places <= position, 0, -1e30).astype("float32"))
        model.run_by_name("decode", feed, got)
        return got["logits"].read(outputs["logits"]["shape"][-1], np.float32)

    return step


def generate(step, prompt, count):
    """The prompt goes in one token at a time, so this shares no mistake with a prefill."""
    for position, token in enumerate(prompt):
        logits = step(token, position)
    tokens, start = [int(logits.argmax())], time.perf_counter()
    for position in range(len(prompt), len(prompt) + count - 1):
        tokens.append(int(step(tokens[-1], position).argmax()))
    return tokens, (count - 1) / (time.perf_counter() - start)


if __name__ == "__main__":
    model, count, *prompt = sys.argv[1:]
    loops = {".pte": executorch, ".onnx": onnxruntime, ".tflite": litert}
    step = (litert_buffers if os.getenv("BUFFERS") else loops[Path(model).suffix])(model)
    runs = [
        generate(step, list(map(int, prompt)), int(count))
        for _ in range(int(os.getenv("REPEATS", "1")))
    ]
    print(json.dumps({"tokens": runs[0][0], "rates": [rate for _, rate in runs]}))
