from pathlib import Path

from scoring import word_error_rate

CLIPS = sorted(Path(__file__).parent.glob("models/clips/*.wav"))


def test_transcription(edgeperf):
    asr = edgeperf.scenario(
        "transcribe.py",
        samples=CLIPS,
        files=["speech", "models/tokenizer.json"],
        packages=["tokenizers==0.21.0"],
        models={"encoder": "models/encoder.onnx", "decoder": "models/decoder.onnx"},
    )
    heard = [str(text) for (text,) in asr.sample_outputs]
    said = [clip.with_suffix(".txt").read_text() for clip in CLIPS]
    asr.record("wer", word_error_rate(heard, said), unit="%", better="lower")

    with asr.checks():
        asr.metric("wer").assert_budget(max="15%")
        asr.phase("features").total.assert_budget(median="500 ms")
        asr.assert_no_regression(metrics={"wer": "3 points"})
