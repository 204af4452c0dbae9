"""The default method's network: it corrects the linear smoother, and says how sure it is."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from artinv_jax.nn.layers import Dense, DilatedStack
from artinv_jax.tasks.repair.hybrid.settings import HybridConfig

_HALF_FREEDOM_S = 0.055
_SPEED_GAIN = 8.0  # brings a z-score's change in one frame to about 1


def reaches(missing: Any, xp: Any = np) -> tuple[Any, Any]:
    """(frames, sensors) twice: how far behind and ahead the nearest measurement is, in frames."""
    index = xp.arange(len(missing), dtype=xp.float32)[:, None]
    most: Any = np.maximum.accumulate if xp is np else jax.lax.cummax
    behind = index - most(xp.where(missing, -np.inf, index))
    return behind, -most(xp.where(missing, -np.inf, -index)[::-1])[::-1] - index


def freedom(behind: Any, ahead: Any, rate: float) -> Any:
    """(frames, sensors): 0 where measured, rising smoothly to 1 far from any measurement.

    It follows the smoother's own uncertainty, and scales the correction: short gaps keep the
    smoother's precision, and long ones still leave their edges smoothly.
    """
    with np.errstate(divide="ignore"):
        nearness = (1 / behind + 1 / ahead) * (_HALF_FREEDOM_S * rate)
    return 1 / (1 + nearness**2)


class Corrector(nn.Module):
    config: HybridConfig
    dtype: DTypeLike | None = None  # of training

    @nn.compact
    def __call__(
        self,
        filled: jax.Array,
        freedom: jax.Array,
        inside: jax.Array,
        key: jax.Array | None = None,
    ) -> tuple[jax.Array, jax.Array]:
        """The correction and the log of the deviation, shaped like `filled`, in units of freedom.

        Args:
            filled: (batch, frames, sensors, coordinates) z-scores with the smoother's fill.
            freedom: (batch, frames, sensors).
            inside: (batch, frames), false for padding.
            key: For dropout; none in use.
        """
        config = self.config
        batch, frames = inside.shape
        position = filled.reshape(batch, frames, -1)
        speed = _SPEED_GAIN * jnp.diff(position, axis=1, prepend=position[:, :1])
        features = jnp.concatenate([position, speed, 2 * freedom, freedom > 0], -1)
        features = jnp.where(inside[..., None], features, 0)
        spare = -frames % config.patch
        patches = jnp.pad(features, ((0, 0), (0, spare), (0, 0))).reshape(
            batch, (frames + spare) // config.patch, -1
        )
        x = Dense(config.width, self.dtype, name="patches")(patches)
        stack = DilatedStack(
            config.dilations, config.dropout, self.dtype, config.overview, name="stack"
        )
        x = stack(x, inside[:, :: config.patch], key)
        outputs = Dense(
            config.patch * 2 * position.shape[-1], self.dtype, zero=True, name="output"
        )(x)
        outputs = outputs.reshape(batch, frames + spare, -1)[:, :frames]
        # A binomial filter, so that the patches' borders leave no mark.
        padded = jnp.pad(outputs, ((0, 0), (1, 1), (0, 0)))
        outputs = (padded[:, :-2] + 2 * outputs + padded[:, 2:]) / 4
        correction, log_deviation = jnp.split(outputs, 2, -1)
        return correction.reshape(filled.shape), log_deviation.reshape(filled.shape) - 0.7
