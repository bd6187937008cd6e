import numpy as np
from speech.features import log_mel, read_audio
from tokenizers import Tokenizer

TOKENIZER = Tokenizer.from_file("tokenizer.json")
START = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
END = TOKENIZER.token_to_id("<|endoftext|>")


def run(models, phase, clip):
    with phase("features"):
        features = log_mel(read_audio(clip))
    with phase("encode"):
        keys, values = models["encoder"](features)
    with phase("decode"):
        tokens = [TOKENIZER.token_to_id(name) for name in START]
        while tokens[-1] != END and len(tokens) < 24:
            (logits,) = models["decoder"](np.array([tokens]), keys, values)
            tokens.append(int(logits.argmax()))
    return TOKENIZER.decode(tokens)
