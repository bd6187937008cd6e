"""Stands in for trtexec, which needs an NVIDIA GPU.

It follows sampleOptions.cpp, sampleReporting.cpp and sampleEngines.cpp in samples/common of
TensorRT 10.16. An engine holds what LAYERS did when it was built: names and milliseconds, as JSON.
"""

import json
import os
import sys
from pathlib import Path

FLAGS = """onnx saveEngine loadEngine timingCacheFile skipInference iterations duration dumpProfile
    separateProfileRun exportTimes shapes loadInputs fp16 help"""


def say(*lines, level="I"):
    for line in lines:
        print(f"[01/02/2026-03:04:05] [{level}] {line}")


def end(outcome, *errors):
    say(*errors, level="E")
    print(f"&&&& {outcome} TensorRT.trtexec [TensorRT v101600] # trtexec")
    sys.exit(outcome == "FAILED")


print("&&&& RUNNING TensorRT.trtexec [TensorRT v101600] # trtexec")
flags = dict(word.removeprefix("--").partition("=")[::2] for word in sys.argv[1:])
for name in flags.keys() - set(FLAGS.split()):
    end("FAILED", f"Unknown option: --{name}")
if "help" in flags:
    print(*(f"--{name}" for name in FLAGS.split()))
    sys.exit()
with open(os.environ["RECORD"], "a") as record:
    print(*sys.argv[1:], file=record)
if "onnx" in flags:
    Path(flags["saveEngine"]).write_text(os.environ["LAYERS"])
    end("PASSED")
if not os.path.exists(flags["loadEngine"]):
    end("FAILED", f"Error opening engine file: {flags['loadEngine']}", "Engine set up failed")
layers, count = json.loads(Path(flags["loadEngine"]).read_text()), int(flags["iterations"])
total = sum(layers.values())
say("Engine deserialized in 0.012 sec.", f"Timing trace has {count} queries over 0.1 s")
figures = (f"{name} = {0.9 * total:g} ms" for name in ("min", "max", "mean", "median"))
say(f"GPU Compute Time: {', '.join(figures)}", "Total GPU Compute Time: 0.1 s")
row = f'{{ "startEnqMs" : 200.1, "h2dMs" : 0.3, "computeMs" : {0.9 * total:g}, "latencyMs" : 99 }}'
Path(flags["exportTimes"]).write_text("[\n  " + "\n, ".join([row] * count) + "\n]\n")
say("", f"=== Profile ({count} iterations ) ===")
say("   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer")
for name, ms in (*layers.items(), ("Total", total)):
    say(f"{ms * count:11.2f}{ms:13.4f}{ms:13.4f}{100 * ms / total:10.1f}   {name}")
end("PASSED")
