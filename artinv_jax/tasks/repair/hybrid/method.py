"""The default method in use: the linear smoother, and the network's calibrated correction."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from artinv_jax.core.records import Floats, Ints
from artinv_jax.nn.rows import inside
from artinv_jax.runtime import batching, compiler
from artinv_jax.tasks.repair import linear, trials
from artinv_jax.tasks.repair.hybrid import settings
from artinv_jax.tasks.repair.hybrid.network import Corrector, freedom, reaches
from artinv_jax.tasks.repair.method import Arrays, Fitted, Method
from artinv_jax.tasks.repair.trials import Estimate

_CHUNK, _OVERLAP = 2048, 512  # frames


@dataclasses.dataclass(frozen=True)
class Hybrid(Method):
    Config = settings.Config

    def params(self, arrays: Arrays) -> Arrays:
        return {name: own for name, own in arrays.items() if name != "table"}

    def apply(self, arrays: Arrays, tracks: jax.Array, lengths: jax.Array) -> jax.Array:
        """The banded solve needs float64 and LAPACK, so it is a callback, and has no gradient."""
        filled = jax.pure_callback(
            functools.partial(_filled, arrays["table"]),
            jax.ShapeDtypeStruct(tracks.shape, jnp.float32),
            jax.lax.stop_gradient(tracks),
            lengths,
            vmap_method="sequential",
        )
        filled = jnp.where(jnp.isnan(tracks), filled, tracks)
        return _corrected(
            self.config, self.params(arrays), filled, jnp.isnan(tracks[..., 0]), lengths
        )

    def estimate(self, arrays: Arrays, tracks: Sequence[Floats]) -> list[Estimate]:
        """The two steps of `apply`, called in turn: a program with a callback is never cached."""
        params = jax.device_put(self.params(arrays))

        def run(batch: Floats, lengths: Ints) -> Floats:
            filled = _filled(arrays["table"], batch, lengths)
            both = _compiled(self.config, params, filled, np.isnan(batch[..., 0]), lengths)
            return np.concatenate([both, filled[:, :, None]], 2)

        plans = [batching.covering(0, len(track), _CHUNK, _OVERLAP) for track in tracks]
        done = batching.map_chunks(run, tracks, plans, batching.Padding(), _OVERLAP)
        return [Estimate(*own.swapaxes(0, 1)) for own in done]

    def pose_correlation(self, arrays: Arrays, size: int) -> Floats:
        return np.linalg.inv(arrays["table"])[:size, :size]

    def finished(self, speaker: Any, dataset: Any) -> Any:
        from artinv_jax.tasks.repair import finishing

        return finishing.finished(speaker, dataset)

    def check(self, dataset: Any) -> None:
        from artinv_jax.tasks.repair.hybrid import train

        train.check(dataset, self.config)

    def train(self, datasets: Sequence[Any], workdir: Any) -> tuple[Fitted, dict[int, Fitted]]:
        from artinv_jax.tasks.repair.hybrid import train

        return train.train(datasets, self, workdir), {}


def _filled(table: Floats, batch: Floats, lengths: Ints) -> Floats:
    filled = np.zeros(batch.shape, np.float32)
    for own, track, length in zip(filled, np.asarray(batch), np.asarray(lengths), strict=True):
        if length:
            own[:length] = linear.fill(table, track[:length])
    return filled


def _corrected(
    config: settings.Config, params: Arrays, filled: Any, missing: Any, lengths: Any
) -> jax.Array:
    real, rate = inside(lengths, filled.shape[1]), config.data.rate
    behind, ahead = jax.vmap(functools.partial(reaches, xp=jnp))(missing | ~real[..., None])
    free = freedom(behind, ahead, rate)
    outputs: Any = Corrector(config.hybrid).apply(params["network"], filled, free, real)
    # The length of the gap that each sample lies in; an open end counts as another such gap.
    frame = jnp.arange(filled.shape[1])[:, None]
    known = jnp.minimum(behind, frame + 1) + jnp.minimum(ahead, lengths[:, None, None] - frame) - 1
    seconds = (
        known.clip(1) / rate * jnp.array([1, 2, 1000])[jnp.isinf(behind) * 1 + jnp.isinf(ahead)]
    )
    trust, spread = (
        jnp.interp(jnp.log(seconds), np.log(trials.KNOTS_S), params[key])[..., None]
        for key in ("trust", "spread")
    )
    free = free[..., None]
    # Far from every measurement of every sensor nothing is known, whatever the network says.
    deviation = jnp.maximum(
        spread * free * jnp.exp(outputs[1].clip(max=3)), free.min(2, keepdims=True)
    )
    return jnp.stack([filled + trust * free * outputs[0], deviation], 2)


_compiled = compiler.jit(static_argnums=0)(_corrected)
