"""Export trained models that generate: export_speech_and_text.py executorch|onnx|genai FOLDER

Beside torch and transformers, they need executorch, optimum-onnx and onnxruntime-genai.
They download from Hugging Face. tokens.json gets what transformers itself generates.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download

NAME, NEW_TOKENS, CONTEXT = "distilbert/distilgpt2", 24, 128
TEXT = "The smallest computers in the world now run neural networks, and the people who build them"


def executorch(folder, model):
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
    from transformers.integrations.executorch import convert_and_export_with_cache

    model.generation_config = transformers.GenerationConfig(
        use_cache=True,
        cache_implementation="static",
        max_length=CONTEXT,
        cache_config={"batch_size": 1, "max_cache_len": CONTEXT},
    )
    edge = to_edge_transform_and_lower(
        convert_and_export_with_cache(model),
        partitioner=[XnnpackPartitioner()],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
        constant_methods={"get_max_seq_len": CONTEXT, "get_vocab_size": model.config.vocab_size},
    )
    (folder / "distilgpt2.pte").write_bytes(edge.to_executorch().buffer)


def onnx(folder, model):
    from optimum.exporters.onnx import main_export

    main_export(NAME, folder / "distilgpt2", task="text-generation-with-past", do_validation=False)
    speech = {"task": "automatic-speech-recognition", "do_validation": False}
    main_export("openai/whisper-tiny", folder / "whisper", **speech)


def genai(folder, model):
    """Its builder does not know GPT-2."""
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", "fp32", "-e", "cpu"]
    source = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        allow_patterns=["*.json", "model.safetensors"],
        ignore_patterns="*/*",
    )
    places = ["-i", source, "-o", folder / "genai", "-c", folder / "cache"]
    env = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([*builder, *places, "--extra_options", "hf_token=false"], check=True, env=env)


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME).eval()
    ids = transformers.AutoTokenizer.from_pretrained(NAME)(TEXT, return_tensors="pt").input_ids
    with torch.no_grad():
        whole = model.generate(ids, max_new_tokens=NEW_TOKENS, do_sample=False, eos_token_id=-1)
    tokens = {"prompt": ids[0].tolist(), "new": whole[0, ids.shape[1] :].tolist()}
    (folder / "tokens.json").write_text(json.dumps(tokens))
    {"executorch": executorch, "onnx": onnx, "genai": genai}[sys.argv[1]](folder, model)
