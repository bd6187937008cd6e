"""From a WAV file to the log-mel spectrogram that Whisper takes."""

import wave

import numpy as np

RATE = 16_000
SECONDS = 30
WINDOW = 400
HOP = 160
BANDS = 80
# Slaney's mel scale is linear up to 1 kHz, which is 15 mel, and logarithmic from there.
KNEE_HZ = 1000
KNEE_MEL = 15
LOG_STEP = np.log(6.4) / 27


def read_audio(path):
    """Read a file of one channel and 16 bits, and resample it."""
    with wave.open(path) as file:
        rate = file.getframerate()
        audio = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
    length = round(len(audio) * RATE / rate)
    return np.fft.irfft(np.fft.rfft(audio), length) * length / len(audio)


def mel_filters():
    highest_mel = KNEE_MEL + np.log(RATE / 2 / KNEE_HZ) / LOG_STEP
    mels = np.linspace(0, highest_mel, BANDS + 2)
    edges = np.where(
        mels < KNEE_MEL, mels * KNEE_HZ / KNEE_MEL, KNEE_HZ * np.exp(LOG_STEP * (mels - KNEE_MEL))
    )
    frequencies = np.fft.rfftfreq(WINDOW, 1 / RATE)
    filters = []
    for band in range(BANDS):
        corners = edges[band : band + 3]
        height = 2 / (corners[2] - corners[0])
        filters.append(np.interp(frequencies, corners, [0, height, 0]))
    return np.array(filters)


FILTERS = mel_filters()


def log_mel(audio):
    padded = np.zeros(RATE * SECONDS)
    padded[: len(audio)] = audio[: len(padded)]
    centred = np.pad(padded, WINDOW // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(centred, WINDOW)[::HOP][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(FILTERS @ power.T, 1e-10))
    levels = np.maximum(levels, levels.max() - 8)
    return ((levels + 4) / 4)[None].astype(np.float32)
