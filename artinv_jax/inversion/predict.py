"""Running a model: front end, network, smoother."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from artinv_jax.dsp import batching
from artinv_jax.dsp.context import splice
from artinv_jax.dsp.smoother import SmootherConfig, smooth
from artinv_jax.inversion import frontend
from artinv_jax.inversion.mlp import MultiHeadMlp
from artinv_jax.inversion.model import InversionModel
from artinv_jax.records import Floats, Trajectories

_BLOCK = 512


def predict(model: InversionModel, sounds: Sequence[Floats]) -> list[list[Trajectories]]:
    """For each sound, as `frontend.checked` returns it, the z-scores from each head."""
    return from_features(model, frontend.cepstra(sounds, model.config.mfcc, normalised=True))


def from_features(model: InversionModel, features: Sequence[Floats]) -> list[list[Trajectories]]:
    if not features:
        return []
    tracks = batching.map_padded(
        functools.partial(_smooth_batch, config=model.config.smoother),
        _run_mlp(model, features),
        [len(frames) for frames in features],
        fill=np.nan,
    )
    ends = np.cumsum(model.head_sizes)[:-1]
    return [
        [
            Trajectories(head.variables, model.config.mfcc.frame_times(len(track)), values, "z")
            for head, values in zip(model.heads, np.split(track, ends, axis=1), strict=True)
        ]
        for track in tracks
    ]


@functools.partial(jax.jit, static_argnames="config")
def _smooth_batch(tracks: jax.Array, _: jax.Array, config: SmootherConfig) -> jax.Array:
    return jax.vmap(smooth, (0, None))(tracks, config)


@functools.partial(jax.jit, static_argnames="network")
def _mlp_block(
    network: MultiHeadMlp, variables: dict, frames: jax.Array, bounds: jax.Array
) -> jax.Array:
    offsets = network.config.offsets
    spliced = splice(frames, jnp.arange(_BLOCK) + offsets[-1], bounds, offsets)
    return jnp.asarray(network.apply(variables, spliced))


def _run_mlp(model: InversionModel, features: Sequence[Floats]) -> list[Floats]:
    """All utterances end to end, in blocks of one shape: one compilation and no padding."""
    network = MultiHeadMlp(model.config.mlp, model.head_sizes)
    reach = model.config.mlp.offsets[-1]
    lengths = np.array([len(frames) for frames in features])
    ends = np.cumsum(lengths)
    spare = -ends[-1] % _BLOCK
    frames = np.pad(np.concatenate(features), ((reach, reach + spare), (0, 0)))
    bounds = np.repeat(np.stack([ends - lengths, ends - 1], 1).astype(np.int32), lengths, axis=0)
    bounds = np.pad(bounds, ((0, spare), (0, 0)), "edge") + reach
    variables = jax.device_put(model.variables)
    blocks = [
        _mlp_block(
            network, variables, frames[n : n + _BLOCK + 2 * reach], bounds[n : n + _BLOCK] - n
        )
        for n in range(0, len(bounds), _BLOCK)
    ]
    return np.split(np.concatenate(blocks), ends)[:-1]
