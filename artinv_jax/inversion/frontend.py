"""From samples to the frames that a network reads."""

import functools
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from artinv_jax.dsp import batching, context
from artinv_jax.dsp.mfcc import MfccConfig, mfcc
from artinv_jax.errors import InputError
from artinv_jax.inversion.settings import InversionConfig
from artinv_jax.records import Floats

_FULL_SCALE = 32767


def checked(samples: Floats, config: InversionConfig, source: Path | str) -> Floats:
    """The samples with their peak at 1, if there is anything in them to invert."""
    if len(samples) < config.mfcc.frame_length:
        lasts, needed = (
            1000 * n / config.sample_rate for n in (len(samples), config.mfcc.frame_length)
        )
        raise InputError(source, f"lasts {lasts:.0f} ms, less than one frame of {needed:.0f} ms")
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite(high - low):
        raise InputError(source, "holds samples too large to be audio")
    if high - low < 1e-30:
        raise InputError(source, "is digital silence: there is no speech to invert")
    return samples / np.float32(max(high, -low))


@functools.partial(jax.jit, static_argnames=("config", "normalised"))
def _batch(
    samples: jax.Array, frames: jax.Array, config: MfccConfig, normalised: bool
) -> jax.Array:
    features = jax.vmap(mfcc, (0, 0, None))(samples * _FULL_SCALE, frames, config)
    return jax.vmap(context.normalise)(features, frames) if normalised else features


def cepstra(sounds: Sequence[Floats], config: MfccConfig, *, normalised: bool) -> list[Floats]:
    """Each sound's (frames, 13) MFCCs, raw or z-scored over the utterance."""
    return batching.map_padded(
        functools.partial(_batch, config=config, normalised=normalised),
        sounds,
        [config.frame_count(len(samples)) for samples in sounds],
        rows_for=config.sample_count,
    )
