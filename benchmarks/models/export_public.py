"""Export public models: export_public.py executorch|onnx|litert FOLDER

The first two need torch, executorch, transformers and onnxscript, and download from Hugging Face.
The last needs tensorflow.
"""

import sys
from pathlib import Path

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def torch_models():
    """Each is wrapped as people do it, to return one tensor."""
    import torch
    import transformers

    class Wrapper(torch.nn.Module):
        def __init__(self, model, **options):
            super().__init__()
            self.model, self.options = model, options

        def forward(self, x):
            return self.model(x, **self.options)[0]

    load = transformers.AutoModel.from_pretrained
    ids, image = torch.ones(1, 32, dtype=torch.int64), torch.rand(1, 3, 224, 224)
    yield "resnet18", lambda: Wrapper(load("microsoft/resnet-18")), image
    yield "minilm", lambda: Wrapper(load(MINILM)), ids
    yield "whisper", lambda: Wrapper(load("openai/whisper-tiny").encoder), torch.rand(1, 80, 3000)
    yield "distilgpt2", lambda: Wrapper(load("distilbert/distilgpt2"), use_cache=False), ids
    yield "vit", lambda: Wrapper(load("facebook/dinov2-small")), image


def executorch(folder):
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
    from executorch.exir import to_edge_transform_and_lower
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    def export(name, model, x):
        edge = to_edge_transform_and_lower(
            torch.export.export(model, (x,)),
            partitioner=[XnnpackPartitioner()],
            generate_etrecord=True,
        )
        program = edge.to_executorch()
        program.get_etrecord().save(str(folder / f"{name}.etrecord"))
        (folder / f"{name}.pte").write_bytes(program.buffer)

    def quantised(model, x):
        config = xnnpack_quantizer.get_symmetric_quantization_config(True, is_dynamic=True)
        quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(config)
        prepared = prepare_pt2e(torch.export.export(model, (x,)).module(), quantizer)
        prepared(x)
        return convert_pt2e(prepared)

    for name, build, x in torch_models():
        if not (folder / f"{name}.pte").exists():
            export(name, build().eval(), x)
        if name == "minilm" and not (folder / "minilm_int8.pte").exists():
            export("minilm_int8", quantised(build().eval(), x), x)


def onnx(folder):
    import shutil

    import torch
    from huggingface_hub import hf_hub_download

    for name, build, x in torch_models():
        if not (path := folder / f"{name}.onnx").exists():
            torch.onnx.export(build().eval(), (x,), path, external_data=False, verbose=False)
    for name, file in ("minilm_optimum", "model"), ("minilm_int8", "model_quantized"):
        source = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx")
        shutil.copy(source, folder / f"{name}.onnx")


def litert(folder):
    """The text classifiers of Keras's own examples, with random weights."""
    import tempfile

    import keras
    import tensorflow as tf
    from keras import layers

    def lstm(x):
        x = layers.Bidirectional(layers.LSTM(64, return_sequences=True))(x)
        return layers.Bidirectional(layers.LSTM(64))(x)

    def transformer(x):
        for _ in range(2):
            x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 32)(x, x))
            hidden = layers.Dense(512, activation="gelu")(x)
            x = layers.LayerNormalization()(x + layers.Dense(128)(hidden))
        return layers.GlobalAveragePooling1D()(x)

    for body in lstm, transformer:
        ids = keras.Input((64,), batch_size=1, dtype="int32")
        model = keras.Model(ids, layers.Dense(2)(body(layers.Embedding(2000, 128)(ids))))
        with tempfile.TemporaryDirectory() as saved:
            model.export(saved, verbose=False, input_signature=[tf.TensorSpec((1, 64), "int32")])
            flat = tf.lite.TFLiteConverter.from_saved_model(saved).convert()
        (folder / f"{body.__name__}.tflite").write_bytes(flat)


if __name__ == "__main__":
    {"executorch": executorch, "onnx": onnx, "litert": litert}[sys.argv[1]](Path(sys.argv[2]))
