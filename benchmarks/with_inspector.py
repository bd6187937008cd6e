"""Run with torch: with_inspector.py MODEL ETDUMP [RUNS] writes an ETDump, or prints its table."""

import sys
from pathlib import Path

model, etdump, runs = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
if runs:
    import torch
    from executorch.runtime import Runtime

    program = Runtime.get().load_program(model, enable_etdump=True)
    method = program.load_method("forward")
    image = torch.rand(method.metadata.input_tensor_meta(0).sizes())
    for _ in range(int(runs[0])):
        method.execute([image])
    program.write_etdump_result_to_file(etdump, "")
else:
    from executorch.devtools import Inspector

    Inspector(etdump, etrecord=str(model.with_suffix(".etrecord"))).print_data_tabular()
