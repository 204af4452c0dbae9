"""The Rauch-Tung-Striebel smoother of a constant-velocity model, used as a low-pass filter."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from artinv_jax.config import setting

_State = tuple[jax.Array, ...]


@dataclasses.dataclass(frozen=True)
class SmootherConfig:
    """With these settings, a track at 100 Hz is 3 dB down at 7.5 Hz."""

    step: float = setting(0.1, least=1e-6)  # T; a tuning constant, not the frame period
    acceleration_variance: float = setting(300.0, least=1e-9)
    measurement_variance: float = setting(0.25, least=1e-9)


@functools.partial(jax.jit, static_argnames="config")
def smooth(track: ArrayLike, config: SmootherConfig) -> jax.Array:
    """The posterior mean position of each channel of (frames, ...), in which NaN is missing.

        [x, v][t] = [[1, T], [0, 1]] [x, v][t - 1] + [T²/2, T] a[t],    y[t] = x[t] + noise

    The state starts at [first measurement, 0] with unit covariance. The backward pass is in the
    modified Bryson-Frazier form: the same mean as Rauch-Tung-Striebel's, but it inverts no
    covariance, so float32 survives long gaps, and trailing NaN padding changes nothing. All is
    elementwise, so no accelerator rounds it. A channel with no measurement stays NaN.
    """
    track = jnp.asarray(track, jnp.float32)
    dt, q, r = config.step, config.acceleration_variance, config.measurement_variance

    def forward(state: _State, measurement: jax.Array) -> tuple[_State, _State]:
        x, v, pxx, pxv, pvv = state
        x = x + dt * v
        pxx = pxx + dt * (2 * pxv + dt * pvv) + q * dt**4 / 4
        pxv = pxv + dt * pvv + q * dt**3 / 2
        pvv = pvv + q * dt**2
        seen = ~jnp.isnan(measurement)
        precision = jnp.where(seen, 1 / (pxx + r), 0)
        surprise = jnp.where(seen, measurement - x, 0) * precision
        kept = jnp.where(seen, r * precision, 1)  # 1 - gain, without the cancellation
        x, v = x + pxx * surprise, v + pxv * surprise
        state = (x, v, pxx * kept, pxv * kept, pvv - pxv**2 * precision)
        return state, (x, state[2], state[3], surprise, kept, pxv * precision)

    def backward(adjoint: _State, filtered: _State) -> tuple[_State, jax.Array]:
        ax, av = adjoint
        x, pxx, pxv, surprise, kept, velocity_gain = filtered
        earlier = surprise + kept * ax - velocity_gain * av
        return (earlier, dt * earlier + av), x + pxx * ax + pxv * av

    first = jnp.take_along_axis(track, jnp.argmax(~jnp.isnan(track), 0, keepdims=True), 0)[0]
    zero, one = jnp.zeros_like(first), jnp.ones_like(first)
    start: _State = (first, zero, one, zero, one)
    _, filtered = jax.lax.scan(forward, start, track)
    return jax.lax.scan(backward, start[1:2] * 2, filtered, reverse=True)[1]
