"""Print each node's fastest time in us as LiteRT's own C profiler has it, with built-in kernels."""

import ctypes
import json
import sys

from litert_c_api import CPU_OP, Compiled, Event, call, get

options = {
    "runtime_options_string": "enable_profiling = true\n",
    "cpu_options": 'num_threads = 1\nkernel_mode = "builtin"\n',
}
model = Compiled(sys.argv[1], options)
profiler = get("CompiledModelGetProfiler", model.handle)
fastest = {}
for _ in range(200):
    call("StartProfiler", profiler)
    model.run()
    call("StopProfiler", profiler)
    events = (Event * get("GetNumProfilerEvents", profiler, kind=ctypes.c_int).value)()
    call("GetProfilerEvents", profiler, len(events), events)
    for event in (event for event in events if event.type == CPU_OP):
        key = event.node, event.tag.decode()
        fastest[key] = min(event.us, fastest.get(key, event.us))
print(json.dumps([[tag, us] for (_, tag), us in sorted(fastest.items())]))
