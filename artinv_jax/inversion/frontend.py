"""Audio as every model takes it."""

from pathlib import Path

import numpy as np

from artinv_jax.corpora import speech
from artinv_jax.errors import InputError
from artinv_jax.formats import audio
from artinv_jax.inversion.settings import InversionConfig
from artinv_jax.inversion.targets import Example
from artinv_jax.records import Floats


def checked(samples: Floats, config: InversionConfig, source: Path | str) -> Floats:
    """The samples with their peak at 1, if there is anything in them to invert."""
    if len(samples) < config.clock.frame_length:
        lasts, needed = (
            1000 * n / config.sample_rate for n in (len(samples), config.clock.frame_length)
        )
        raise InputError(source, f"lasts {lasts:.0f} ms, less than one frame of {needed:.0f} ms")
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite(high - low):
        raise InputError(source, "holds samples too large to be audio")
    if high - low < 1e-30:
        raise InputError(source, "is digital silence: there is no speech to invert")
    return samples / np.float32(max(high, -low))


def read_example(example: Example, config: InversionConfig) -> tuple[Floats, Floats]:
    """The checked samples, and the (spans, 2) seconds of speech."""
    sound = audio.read(example.audio, config.sample_rate)
    samples, spans = checked(sound[0], config, example.audio), speech.find(example.utterance, sound)
    return samples, np.array([[0, np.inf]]) if spans is None else spans
