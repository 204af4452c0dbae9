"""A bidirectional GRU with Keras's equations, arranged so that little is left inside the scan.

    z = sigmoid(x Wz + h Uz),  r = sigmoid(x Wr + h Ur),  n = tanh(x Wn + r (h Un))
    h' = z h + (1 - z) n,      with a bias on each product

The input's product is taken for all frames at once beforehand. The backward pass is written out,
so that the gradient of U is one large product afterwards instead of a small one each frame.
The gates are separate arrays throughout: XLA does not vectorise over slices of a joint one.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from artinv_jax.training import layers

_Gates = tuple[jax.Array, ...]  # z, r and n


def _activations(driven: _Gates, recurrent: _Gates) -> _Gates:
    # Sigmoids as tanh, which XLA evaluates with no exponential.
    z, r = (0.5 + 0.5 * jnp.tanh(0.5 * (driven[gate] + recurrent[gate])) for gate in (0, 1))
    return z, r, jnp.tanh(driven[2] + r * recurrent[2])


def _forward(
    driven: _Gates, kernels: _Gates, biases: _Gates, reverse: bool
) -> tuple[jax.Array, Any]:
    def step(h: jax.Array, x: _Gates) -> tuple[jax.Array, Any]:
        recurrent = tuple(h @ kernel + bias for kernel, bias in zip(kernels, biases, strict=True))
        z, r, n = _activations(x, recurrent)
        h = n + z * (h - n)
        return h, (h, z, r, n, recurrent[2])

    _, saved = jax.lax.scan(step, jnp.zeros_like(driven[0][0]), driven, reverse=reverse)
    return saved[0], (saved, kernels)


def _backward(reverse: bool, residuals: Any, d_states: jax.Array) -> tuple[_Gates, ...]:
    (states, *gates), kernels = residuals
    zero = jnp.zeros_like(states[:1])
    before = jnp.concatenate([states[1:], zero] if reverse else [zero, states[:-1]])
    transposed = jax.lax.optimization_barrier(
        [kernel.T for kernel in kernels]
    )  # once, not each frame

    def step(carried: jax.Array, frame: Any) -> tuple[jax.Array, Any]:
        d_state, h, z, r, n, hn = frame
        dh = carried + d_state
        dn = dh * (1 - z) * (1 - n * n)
        d_recurrent = dh * (h - n) * z * (1 - z), dn * hn * r * (1 - r), dn * r
        through = sum(d @ kernel for d, kernel in zip(d_recurrent, transposed, strict=True))
        return dh * z + through, (*d_recurrent, dn)

    _, (dz, dr, dhn, dn) = jax.lax.scan(
        step, zero[0], (d_states, before, *gates), reverse=not reverse
    )
    rows = [array.reshape(-1, states.shape[-1]) for array in (before, dz, dr, dhn)]
    d_kernels = tuple(layers.kernel_gradient(rows[0], d, jnp.float32) for d in rows[1:])
    return (dz, dr, dn), d_kernels, tuple(d.sum(0) for d in rows[1:])


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def recur(driven: _Gates, kernels: _Gates, biases: _Gates, reverse: bool) -> jax.Array:
    """The states (frames, batch, units), from each gate's `driven` = x W + b of that shape."""
    return _forward(driven, kernels, biases, reverse)[0]


recur.defvjp(_forward, _backward)


class Gru(nn.Module):
    """Its weights hold the three gates side by side, and start as Keras's do."""

    units: int
    reverse: bool
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        def by_gate(name: str, initialiser: Any, *rows: int) -> _Gates:
            return tuple(jnp.split(self.param(name, initialiser, (*rows, 3 * self.units)), 3, -1))

        kernels = by_gate("input_kernel", nn.initializers.glorot_uniform(), x.shape[-1])
        biases = by_gate("input_bias", nn.initializers.zeros)
        driven = tuple(
            layers.matmul(x, k, self.dtype) + b for k, b in zip(kernels, biases, strict=True)
        )
        recurrent = by_gate("kernel", nn.initializers.orthogonal(), self.units)
        return recur(driven, recurrent, by_gate("bias", nn.initializers.zeros), self.reverse)


class BiGru(nn.Module):
    units: int  # a direction
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """(frames, batch, features) to (frames, batch, 2 units)."""
        directions = (("forward", False), ("backward", True))
        return jnp.concatenate(
            [Gru(self.units, r, self.dtype, name=n)(x) for n, r in directions], -1
        )
