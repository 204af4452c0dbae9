"""Running a model: its method's front end and network, then the smoother."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from artinv_jax import compiler
from artinv_jax.dsp import batching
from artinv_jax.dsp.smoother import SmootherConfig, smooth
from artinv_jax.inversion.encoder import predict as encoder
from artinv_jax.inversion.mlp import predict as mlp
from artinv_jax.inversion.model import InversionModel
from artinv_jax.records import Floats, Trajectories

_SMOOTHED_AT_ONCE = 2**15  # frames: wide rows, since each turn of its loops has a fixed cost


def predict(model: InversionModel, sounds: Sequence[Floats]) -> list[list[Trajectories]]:
    """For each sound, as `frontend.checked` returns it, the z-scores from each head."""
    if not sounds:
        return []
    outputs = (mlp if model.config.method == "mlp" else encoder).outputs(model, sounds)
    ends = np.cumsum(model.head_sizes)[:-1]
    return [
        [
            Trajectories(head.variables, model.config.clock.frame_times(len(track)), values, "z")
            for head, values in zip(model.heads, np.split(track, ends, axis=1), strict=True)
        ]
        for track in smoothed(outputs, model.config.smoother)
    ]


def smoothed(tracks: Sequence[Floats], config: SmootherConfig) -> list[Floats]:
    function = functools.partial(_smooth_batch, config)
    return batching.map_padded(function, tracks, np.nan, _SMOOTHED_AT_ONCE)


@compiler.jit(static_argnums=0)
def _smooth_batch(config: SmootherConfig, tracks: Any, lengths: Any) -> jax.Array:
    channels = tracks.swapaxes(0, 1).reshape(tracks.shape[1], -1)
    done = smooth(channels, config, lengths.max(), gaps=False)
    return done.reshape(len(done), len(tracks), -1).swapaxes(0, 1)
