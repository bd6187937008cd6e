"""Export the public models that people ship: export_shipped.py PART FOLDER

Each model gets a folder, with a folder for each variant: `base`, `retrained`, which has other
weights, and `slow`, in which one layer has more work. PART is one of:

torch   ResNet-50 and Whisper-tiny's encoder. Needs torch, executorch, transformers and onnxscript.
hub     MiniLM and Piper, as they are published. Needs onnx and huggingface_hub.
genai   SmolLM2-135M. Needs torch, transformers and onnxruntime-genai.
litert  Keras's ResNet-50, with random weights. Needs tensorflow.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

RANDOM = np.random.default_rng(0)
# "The smallest computers in the world now run neural networks."
PHONEMES = "ðə smˈɔːlɪst kəmpjˈuːɾɚz ɪnðə wˈɜːld nˈaʊ ɹˈʌn nˈʊɹəl nˈɛtwɜːks."  # noqa: RUF001


def place(folder, model, variant, name):
    path = folder / model / variant / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def retrain_onnx(model, prefix=""):
    """Move each matrix of floats, or each scale of packed weights, by about one percent."""
    from onnx import TensorProto, numpy_helper

    for tensor in model.graph.initializer:
        is_weights = len(tensor.dims) > 1 or tensor.name.endswith("scales")
        if tensor.data_type == TensorProto.FLOAT and is_weights and tensor.name.startswith(prefix):
            values = numpy_helper.to_array(tensor)
            noise = 1 + 0.01 * RANDOM.standard_normal(values.shape, np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values * noise, tensor.name))


def change_weights(model, name, change):
    from onnx import numpy_helper

    (tensor,) = [tensor for tensor in model.graph.initializer if tensor.name == name]
    tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)), name))


def widen_product(model, node_name, factor):
    """Give a matrix product more columns, and cut them off again behind it."""
    from onnx import helper, numpy_helper

    (node,) = [node for node in model.graph.node if node.name == node_name]
    shapes = {tensor.name: tensor.dims for tensor in model.graph.initializer}
    is_packed = node.op_type == "MatMulNBits"
    columns = shapes[node.input[1]][0 if is_packed else 1]
    wider = int(columns * factor)
    if is_packed:
        for name in node.input[1:]:
            change_weights(
                model, name, lambda w: np.resize(w, (int(len(w) * factor), *w.shape[1:]))
            )
        (attribute,) = [attribute for attribute in node.attribute if attribute.name == "N"]
        attribute.i = wider
    else:
        change_weights(model, node.input[1], lambda w: w[:, np.arange(wider) % columns])
    output = node.output[0]
    node.output[0] = f"{output}_wide"
    limits = {"cut_start": 0, "cut_end": columns, "cut_axis": -1}
    for name, value in limits.items():
        model.graph.initializer.append(numpy_helper.from_array(np.array([value]), name))
    cut = helper.make_node("Slice", [node.output[0], *limits], [output], name=f"{node_name}_cut")
    model.graph.node.insert(list(model.graph.node).index(node) + 1, cut)


def lengthen_kernel(model, node_name, more):
    """Add so many zeros to each end of a 1-D convolution's kernel."""
    (node,) = [node for node in model.graph.node if node.name == node_name]
    change_weights(model, node.input[1], lambda w: np.pad(w, [(0, 0), (0, 0), (more, more)]))
    attributes = {attribute.name: attribute.ints for attribute in node.attribute}
    attributes["kernel_shape"][0] += 2 * more
    for end in (0, 1):
        attributes["pads"][end] += more * attributes["dilations"][0]


def save_onnx_variants(source, folder, name, slow_down, weights_prefix="", **saving):
    import onnx

    changes = {
        "base": lambda model: None,
        "retrained": lambda model: retrain_onnx(model, weights_prefix),
        "slow": slow_down,
    }
    for variant, change in changes.items():
        model = onnx.load(source)
        change(model)
        onnx.save(model, place(folder, name, variant, "model.onnx"), **saving)


def from_hub(folder):
    from huggingface_hub import hf_hub_download

    minilm = "Xenova/all-MiniLM-L6-v2"
    save_onnx_variants(
        hf_hub_download(minilm, "onnx/model.onnx"),
        folder,
        "minilm",
        lambda model: widen_product(model, "/encoder/layer.3/intermediate/dense/MatMul", 1.5),
    )
    int8 = hf_hub_download(minilm, "onnx/model_quantized.onnx")
    shutil.copy(int8, place(folder, "minilm", "int8", "model.onnx"))

    voice = "en/en_US/{0}/medium/en_US-{0}-medium.onnx"
    voices = "rhasspy/piper-voices"
    save_onnx_variants(
        hf_hub_download(voices, voice.format("ljspeech")),
        folder,
        "piper",
        lambda model: lengthen_kernel(model, "/dec/resblocks.4/convs.0/Conv", 2),
        # Other weights would change the length of the speech, and so the work.
        weights_prefix="dec.",
    )
    other_voice = hf_hub_download(voices, voice.format("john"))
    shutil.copy(other_voice, place(folder, "piper", "voice", "model.onnx"))
    settings_file = hf_hub_download(voices, voice.format("ljspeech") + ".json")
    settings = json.loads(Path(settings_file).read_text("utf-8"))
    ids = []
    for phoneme in f"^_{'_'.join(PHONEMES)}_$":
        ids += settings["phoneme_id_map"][phoneme]
    scales = [settings["inference"][key] for key in ("noise_scale", "length_scale", "noise_w")]
    np.savez(
        folder / "piper" / "sentence.npz",
        input=np.array([ids]),
        input_lengths=np.array([len(ids)]),
        scales=np.array(scales, np.float32),
    )


def torch_models():
    """Yield the name, the variant, the module and an input of each."""
    import copy

    import torch
    import transformers

    class FirstOutput(torch.nn.Module):
        def __init__(self, model):
            super().__init__()
            self.model = model

        def forward(self, x):
            return self.model(x)[0]

    def retrain(model):
        for weights in model.parameters():
            weights.data *= 1 + 0.01 * torch.randn_like(weights)

    def widen_kernel(model):
        block = model.resnet.encoder.stages[2].layers[2].layer[1]
        block.convolution = torch.nn.Conv2d(256, 256, (3, 5), padding=(1, 2), bias=False)

    def add_blocks(model):
        layers = model.resnet.encoder.stages[2].layers
        for index in (4, 5):
            layers.append(copy.deepcopy(layers[index]))
            retrain(layers[-1])

    def use_mish(model):
        model.resnet.encoder.stages[2].layers[2].layer[1].activation = torch.nn.Mish()

    def lengthen_second_convolution(model):
        model.conv2 = torch.nn.Conv1d(384, 384, 5, stride=2, padding=2)

    resnet = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    whisper = transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder
    common = {"base": lambda model: None, "retrained": retrain}
    of_resnet = {"slow": widen_kernel, "longer": add_blocks, "fallback": use_mish}
    for name, model, shape, changes in [
        ("resnet50", resnet, (1, 3, 224, 224), common | of_resnet),
        ("whisper", whisper, (1, 80, 3000), common | {"slow": lengthen_second_convolution}),
    ]:
        for variant, change in changes.items():
            changed = copy.deepcopy(model)
            change(changed)
            yield name, variant, FirstOutput(changed).eval(), torch.rand(shape)


def from_torch(folder):
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    for name, variant, model, example in torch_models():
        path = place(folder, name, variant, "model.onnx")
        if variant != "fallback" and not path.exists():
            torch.onnx.export(model, (example,), path, external_data=False, verbose=False)
        if name == "resnet50" and not path.with_suffix(".pte").exists():
            program = to_edge_transform_and_lower(
                torch.export.export(model, (example,)),
                partitioner=[XnnpackPartitioner()],
                generate_etrecord=True,
            ).to_executorch()
            program.get_etrecord().save(str(path.with_suffix(".etrecord")))
            path.with_suffix(".pte").write_bytes(program.buffer)


def from_genai(folder):
    from huggingface_hub import snapshot_download

    source = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        allow_patterns=["*.json", "model.safetensors"],
        ignore_patterns="*/*",
    )

    def build(precision, target):
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
        command += ["-p", precision, "-i", source, "-o", target, "-c", Path(scratch, "cache")]
        env = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        subprocess.run([*command, "--extra_options", "hf_token=false"], check=True, env=env)

    with tempfile.TemporaryDirectory() as scratch:
        build("fp32", folder / "smollm2" / "float")
        build("int4", scratch)
        save_onnx_variants(
            Path(scratch, "model.onnx"),
            folder,
            "smollm2",
            lambda model: widen_product(model, "/model/layers.14/mlp/up_proj/MatMul_Q4", 4),
            save_as_external_data=True,
            location="model.onnx.data",
        )
        for variant in ("base", "retrained", "slow"):
            shutil.copy(Path(scratch, "genai_config.json"), folder / "smollm2" / variant)


def from_keras(folder):
    import keras
    import tensorflow as tf

    def with_wider_kernel(layer):
        settings = layer.get_config()
        if layer.name == "conv4_block3_2_conv":
            settings["kernel_size"] = (3, 5)
        return type(layer).from_config(settings)

    base = keras.applications.ResNet50(weights=None)
    variants = {
        "base": base,
        "retrained": keras.models.clone_model(base),
        "slow": keras.models.clone_model(base, clone_function=with_wider_kernel),
    }
    for variant, model in variants.items():
        with tempfile.TemporaryDirectory() as saved:
            model.export(saved, verbose=False, input_signature=[tf.TensorSpec((1, 224, 224, 3))])
            flat = tf.lite.TFLiteConverter.from_saved_model(saved).convert()
        place(folder, "resnet50", variant, "model.tflite").write_bytes(flat)


if __name__ == "__main__":
    parts = {"torch": from_torch, "hub": from_hub, "genai": from_genai, "litert": from_keras}
    parts[sys.argv[1]](Path(sys.argv[2]))
