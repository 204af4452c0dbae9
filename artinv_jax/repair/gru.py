"""A bidirectional GRU with Keras's equations, arranged so that little is left inside the scan.

    z = sigmoid(x Wz + h Uz),  r = sigmoid(x Wr + h Ur),  n = tanh(x Wn + r (h Un))
    h' = z h + (1 - z) n,      with a bias on each product

The input's product is taken for all frames at once beforehand. The backward pass is written out,
so that the gradient of U is one large product afterwards instead of a small one each frame.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from artinv_jax.training import layers

_Saved = tuple[jax.Array, ...]


def _gates(driven: jax.Array, recurrent: jax.Array) -> _Saved:
    (xz, xr, xn), (hz, hr, hn) = jnp.split(driven, 3, -1), jnp.split(recurrent, 3, -1)
    # As tanh, which XLA evaluates with no exponential.
    z, r = 0.5 + 0.5 * jnp.tanh(0.5 * (xz + hz)), 0.5 + 0.5 * jnp.tanh(0.5 * (xr + hr))
    return z, r, jnp.tanh(xn + r * hn), hn


def _forward(
    driven: jax.Array, kernel: jax.Array, bias: jax.Array, reverse: bool
) -> tuple[jax.Array, _Saved]:
    def step(h: jax.Array, x: jax.Array) -> tuple[jax.Array, _Saved]:
        recurrent = h @ kernel + bias
        z, _, n, _ = _gates(x, recurrent)
        h = n + z * (h - n)
        return h, (h, recurrent)

    start = jnp.zeros((driven.shape[1], len(kernel)))
    _, (states, recurrent) = jax.lax.scan(step, start, driven, reverse=reverse)
    return states, (driven, recurrent, states, kernel)


def _backward(reverse: bool, saved: _Saved, d_states: jax.Array) -> _Saved:
    driven, recurrent, states, kernel = saved
    zero = jnp.zeros_like(states[:1])
    before = jnp.concatenate([states[1:], zero] if reverse else [zero, states[:-1]])
    z, r, n, hn = _gates(driven, recurrent)
    # How much each pre-activation moves h': none of it depends on the gradient that flows back.
    to_n = (1 - z) * (1 - n * n)
    to_z, to_r = (before - n) * z * (1 - z), to_n * hn * r * (1 - r)
    to_recurrent = jnp.stack([to_z, to_r, to_n * r], 2)
    transposed = kernel.T

    def step(carried: jax.Array, frame: _Saved) -> tuple[jax.Array, jax.Array]:
        d_state, slopes, keep = frame
        dh = carried + d_state
        return dh * keep + (dh[:, None] * slopes).reshape(len(dh), -1) @ transposed, dh

    _, dh = jax.lax.scan(step, zero[0], (d_states, to_recurrent, z), reverse=not reverse)
    d_recurrent = (dh[:, :, None] * to_recurrent).reshape(-1, kernel.shape[1])
    d_driven = jnp.concatenate(
        [d_recurrent.reshape(driven.shape)[..., : 2 * len(kernel)], dh * to_n], -1
    )
    d_kernel = layers.kernel_gradient(before.reshape(-1, len(kernel)), d_recurrent, jnp.float32)
    return d_driven, d_kernel, layers.column_sums(d_recurrent)


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def recur(driven: jax.Array, kernel: jax.Array, bias: jax.Array, reverse: bool) -> jax.Array:
    """The states (frames, batch, units), from `driven` = x W + b: (frames, batch, 3 units)."""
    return _forward(driven, kernel, bias, reverse)[0]


recur.defvjp(_forward, _backward)


class BiGru(nn.Module):
    units: int  # a direction
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """(frames, batch, features) to (frames, batch, 2 units)."""
        states = []
        for name in ("forward", "backward"):
            shape = (self.units, 3 * self.units)
            kernel = self.param(f"{name}_kernel", nn.initializers.orthogonal(), shape)
            bias = self.param(f"{name}_bias", nn.initializers.zeros, shape[1:])
            driven = layers.Dense(shape[1], self.dtype, name=f"{name}_input")(x)
            states.append(recur(driven, kernel, bias, name == "backward"))
        return jnp.concatenate(states, -1)
