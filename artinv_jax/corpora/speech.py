"""Where a recording holds speech: by its labels, or by its sound."""

import numpy as np

from artinv_jax.core.records import Floats, Segment, runs, spoken
from artinv_jax.corpora.catalogue import Utterance

_FRAME_S = 0.02
_RANGE_DB = 30


def find(utterance: Utterance, sound: tuple[Floats, float] | None = None) -> Floats | None:
    """(spans, 2) in seconds, or None if all counts as speech. `sound` saves reading it again."""
    spans = from_labels(utterance.phones())
    if spans is None and utterance.recipe.has_long_silences and utterance.audio:
        return from_audio(*(sound or utterance.audio.read()))
    return spans


def from_labels(phones: list[Segment]) -> Floats | None:
    """(spans, 2) in seconds, or None without labels."""
    spans = [phone[:2] for phone in spoken(phones)]
    return np.array(spans).reshape(-1, 2) if phones else None


def from_audio(samples: Floats, rate: float) -> Floats:
    """(spans, 2) in seconds: the loud stretches, less a pure tone that opens the recording."""
    size = round(_FRAME_S * rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    if not len(frames):
        return np.empty((0, 2))
    level = 10 * np.log10(frames.var(1) + 1e-14)
    floor, peak = np.percentile(level, [5, 99])
    loud = level > max(peak - _RANGE_DB, min(floor + 6, peak - 10))
    for start, end in runs(loud)[:1]:
        loud[start : start + _tone_length(frames[start:end])] = False
    return runs(loud) * size / rate


def _tone_length(frames: Floats) -> int:
    """How many frames at the start, the partial ones included, hold one steady frequency."""
    power = np.abs(np.fft.rfft(frames[:100] * np.hanning(frames.shape[1]))) ** 2
    pitch = power[:4].sum(0).argmax()
    pure = power[:, max(pitch - 2, 0) : pitch + 3].sum(1) > 0.97 * power.sum(1)
    length = 1 + int(np.argmin(np.append(pure[1:], False)))
    return length + 1 if length >= 4 else 0
