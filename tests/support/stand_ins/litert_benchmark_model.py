"""Runs LiteRT and prints its own table, as litert/tools/benchmark_litert_model.h of 2.2 does."""

import ctypes
import statistics
import sys
import time

from litert_c_api import Compiled, call, get

if sys.argv[1:] == ["--help"]:
    sys.exit("--graph= --num_runs= --use_profiler= --use_cpu= --use_gpu= --use_npu=")
flags = dict(word.removeprefix("--").split("=", 1) for word in sys.argv[1:])
traced, start = "use_profiler" in flags, time.perf_counter()
model = Compiled(
    flags["graph"], {"runtime_options_string": "enable_profiling = true"} if traced else {}
)
loading = 1e6 * (time.perf_counter() - start)
if traced:
    profiler = get("CompiledModelGetProfiler", model.handle)
    call("StartProfiler", profiler)
print("INFO: STARTING!")
runs = []
for count in int(flags["warmup_runs"]), int(flags["num_runs"]):
    runs.append(times := [])
    for _ in range(count):
        start = time.perf_counter()
        model.run()
        times.append(round(1e6 * (time.perf_counter() - start)))
    print(
        f"INFO: count={count} first={times[0]} curr={times[-1]} min={min(times)} max={max(times)} "
        f"avg={statistics.mean(times):g} std={statistics.pstdev(times):.0f}\n"
    )
for title, us in {
    "Model initialization": loading,
    "Warmup (first)": runs[0][0],
    "Inference (avg)": statistics.mean(runs[1]),
}.items():
    print(f"INFO: [benchmark_litert_model.h:80] {title}: {us / 1000:.2f} ms")
if traced:
    summary = get("GetProfileSummary", profiler, model.handle, kind=ctypes.c_char_p)
    print(f"INFO: [benchmark_litert_model.h:80] \n{summary.value.decode()}")
