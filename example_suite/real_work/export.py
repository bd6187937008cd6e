"""Export the public models of this project's tests into models/, and have Piper speak its clips.

It needs torch, transformers, timm, onnxscript and onnxruntime, and downloads from Hugging Face.
"""

import json
import os
import shutil
import wave
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic

MODELS = Path(__file__).with_name("models")
WHISPER = "openai/whisper-tiny"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# Piper takes phonemes.
SENTENCES = {
    "Turn on the light in the kitchen.": "tˈɜːn ˈɑːn ðə lˈaɪt ɪnðə kˈɪtʃən.",  # noqa: RUF001
    "What is the weather like today?": "wˈʌt ɪz ðə wˈɛðɚ lˈaɪk tədˈeɪ?",  # noqa: RUF001
    "Please play some quiet music.": "plˈiːz plˈeɪ sˌʌm kwˈaɪət mjˈuːzɪk.",  # noqa: RUF001
}


class Encoder(torch.nn.Module):
    """Gives the keys and values that each of the decoder's layers attends to."""

    def __init__(self, whisper):
        super().__init__()
        self.encoder = whisper.model.encoder
        self.cross = torch.nn.ModuleList(
            layer.encoder_attn for layer in whisper.model.decoder.layers
        )

    def forward(self, features):
        states = self.encoder(features).last_hidden_state
        keys = [heads_of(layer.k_proj(states), layer) for layer in self.cross]
        values = [heads_of(layer.v_proj(states), layer) for layer in self.cross]
        return torch.stack(keys), torch.stack(values)


class Decoder(torch.nn.Module):
    """Gives the logits of the token that follows all tokens so far."""

    def __init__(self, whisper):
        super().__init__()
        self.decoder = whisper.model.decoder
        self.head = torch.nn.Linear(whisper.config.d_model, whisper.config.vocab_size, bias=False)
        self.head.weight.data = whisper.proj_out.weight.data.clone()

    def forward(self, tokens, keys, values):
        decoder = self.decoder
        states = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[: tokens.shape[1]]
        for index, layer in enumerate(decoder.layers):
            own = layer.self_attn
            normed = layer.self_attn_layer_norm(states)
            own_keys = heads_of(own.k_proj(normed), own)
            own_values = heads_of(own.v_proj(normed), own)
            states = states + attend(own, normed, own_keys, own_values, is_causal=True)
            normed = layer.encoder_attn_layer_norm(states)
            states = states + attend(layer.encoder_attn, normed, keys[index], values[index])
            normed = layer.final_layer_norm(states)
            states = states + layer.fc2(layer.activation_fn(layer.fc1(normed)))
        return self.head(decoder.layer_norm(states[:, -1:]))


def heads_of(states, attention):
    return states.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)


def attend(attention, states, keys, values, is_causal=False):
    queries = heads_of(attention.q_proj(states), attention)
    mixed = torch.nn.functional.scaled_dot_product_attention(
        queries, keys, values, is_causal=is_causal
    )
    return attention.out_proj(mixed.transpose(1, 2).flatten(2))


def save(module, name, *inputs, **options):
    torch.onnx.export(
        module.eval(), inputs, MODELS / name, external_data=False, verbose=False, **options
    )


def export_whisper():
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER).eval()
    features = torch.zeros(1, 80, 3000)
    save(Encoder(whisper), "encoder.onnx", features)
    with torch.no_grad():
        keys, values = Encoder(whisper)(features)
    lengths = ({1: torch.export.Dim("length", max=448)}, None, None)
    tokens = torch.ones(1, 4, dtype=torch.int64)
    save(Decoder(whisper), "decoder.onnx", tokens, keys, values, dynamic_shapes=lengths)
    shutil.copyfile(hf_hub_download(WHISPER, "tokenizer.json"), MODELS / "tokenizer.json")
    for name in ("encoder", "decoder"):
        quantize_dynamic(
            MODELS / f"{name}.onnx",
            MODELS / f"{name}_int8.onnx",
            op_types_to_quantize=["MatMul"],
            weight_type=QuantType.QInt8,
            reduce_range=True,
        )


def speak():
    settings_file = hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    settings = json.loads(Path(settings_file).read_text("utf-8"))
    voice = onnxruntime.InferenceSession(hf_hub_download("rhasspy/piper-voices", VOICE))
    for index, (text, phonemes) in enumerate(SENTENCES.items()):
        ids = [settings["phoneme_id_map"][each][0] for each in f"^_{'_'.join(phonemes)}_$"]
        # With no noise, the clips are the same in every export.
        scales = np.array([0, 1, 0], np.float32)
        feed = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}
        audio = voice.run(None, feed)[0].ravel()
        with wave.open(str(MODELS / f"clips/{index}.wav"), "wb") as file:
            file.setparams((1, 2, settings["audio"]["sample_rate"], 0, "NONE", ""))
            file.writeframes((30_000 * audio / np.abs(audio).max()).astype("<i2").tobytes())
        (MODELS / f"clips/{index}.txt").write_text(text)


if __name__ == "__main__":
    (MODELS / "clips").mkdir(parents=True, exist_ok=True)
    export_whisper()
    speak()
    resnet = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True)
    save(resnet, "classifier.onnx", torch.zeros(1, 3, 224, 224))
    minilm = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copyfile(minilm, MODELS / "minilm.onnx")
