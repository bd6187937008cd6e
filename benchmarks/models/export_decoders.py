"""Write small language models: export_decoders.py FOLDER

Needs onnx and ai-edge-litert, and example_suite and tests/data/llm on PYTHONPATH.
"""

import sys
from pathlib import Path

from export_llm import litert_decoder, onnx_decoder

if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for name, (seed, decode, prefill) in {
        "base": (0, 1, 1),
        "retrained": (1, 1, 1),
        "slow_decode": (1, 3, 1),
        "slow_prefill": (1, 1, 3),
    }.items():
        onnx_decoder(folder / f"{name}.onnx", 256 * decode, 256 * prefill, size=128, seed=seed)
        litert_decoder(folder / f"{name}.tflite", 512 * decode, 512 * prefill, size=256, seed=seed)
    litert_decoder(folder / "large.tflite", 8192, 8192, size=1024)
