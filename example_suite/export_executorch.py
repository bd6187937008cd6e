"""Export the networks in net.py and chat.py to models/. Needs torch 2.13.0 and executorch 1.5.1."""

import io
import sysconfig
import zipfile
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower

import chat
import net

HERE = Path(__file__).resolve().parent


def save(program, stem, source_folder):
    """Write STEM.pte and, beside it, the STEM.etrecord that gives layers their names."""
    stem.with_suffix(".pte").write_bytes(program.buffer)
    record = io.BytesIO()
    program.get_etrecord().save(record)
    # An ETRecord holds absolute paths and is not compressed: neither suits a file kept in git.
    folders = {sysconfig.get_path("purelib"): "site-packages/", str(source_folder): ""}
    with (
        zipfile.ZipFile(record) as original,
        zipfile.ZipFile(stem.with_suffix(".etrecord"), "w", zipfile.ZIP_DEFLATED) as tidy,
    ):
        for name in original.namelist():
            data = original.read(name)
            if data.startswith(b"{"):
                for folder, short in folders.items():
                    data = data.replace(f"{folder}/".encode(), short.encode())
            tidy.writestr(name, data)


def export(name, build, partitioners, size):
    torch.manual_seed(0)
    exported = torch.export.export(build().eval(), (torch.zeros(1, 3, size, size),))
    edge = to_edge_transform_and_lower(exported, partitioner=partitioners, generate_etrecord=True)
    save(edge.to_executorch(), HERE / "models" / name, HERE)


def export_chat():
    torch.manual_seed(0)
    model = chat.Chat().eval().requires_grad_(False)
    exported = torch.export.export(model, (torch.tensor([[0]]), torch.tensor([0])))
    facts = {"get_max_seq_len": chat.CONTEXT, "get_vocab_size": chat.VOCABULARY}
    edge = to_edge_transform_and_lower(
        exported, partitioner=[XnnpackPartitioner()], constant_methods=facts, generate_etrecord=True
    )
    save(edge.to_executorch(), HERE / "models" / "chat", HERE)


if __name__ == "__main__":
    export_chat()
    export("mv2_xnnpack", net.MobileNet, [XnnpackPartitioner()], 224)
    export("mv2_slow", net.with_slow_layer, [XnnpackPartitioner()], 224)
    export("mv2_fallback", net.with_cpu_fallback, [XnnpackPartitioner()], 224)
    export("mv2_portable", net.MobileNet, None, 32)
