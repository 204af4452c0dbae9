"""A bidirectional GRU with Keras's equations, arranged so that little is left inside the loop.

    z = sigmoid(x Wz + h Uz),  r = sigmoid(x Wr + h Ur),  n = tanh(x Wn + r (h Un))
    h' = z h + (1 - z) n,      with a bias on each product

The input's product is taken for all frames at once beforehand, and both directions share one loop.
The backward pass is written out, so that the gradient of U is one large product afterwards
instead of a small one each frame.
"""

from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from artinv_jax.nn import layers

type _Arrays = Sequence[jax.Array]


def _scan(
    step: Callable[[jax.Array, jax.Array], tuple[jax.Array, _Arrays]],
    start: jax.Array,
    frames: int,
    *,
    reverse: bool,
) -> _Arrays:
    """The outputs of `step(carried, frame number)`. Under vmap, `lax.scan` would transpose them."""
    _, shapes = jax.eval_shape(step, start, jnp.uint32(0))

    def advance(count: jax.Array, state: tuple[jax.Array, _Arrays]) -> tuple[jax.Array, _Arrays]:
        at = (frames - 1 - count if reverse else count).astype(jnp.uint32)  # unsigned: no wrapping
        carried, outputs = step(state[0], at)
        pairs = zip(state[1], outputs, strict=True)
        return carried, [jax.lax.dynamic_update_index_in_dim(*pair, at, 0) for pair in pairs]

    empty: _Arrays = [jnp.zeros((frames, *output.shape)) for output in shapes]
    return jax.lax.fori_loop(0, frames, advance, (start, empty))[1]


def _get(array: jax.Array, at: jax.Array, parts: int = 1) -> _Arrays:
    """A frame of (frames, batch, units), in parts. Cut later, it would not be vectorised."""
    batch, width = array.shape[1], array.shape[2] // parts
    starts = ((at, jnp.uint32(0), jnp.uint32(part * width)) for part in range(parts))
    return [jax.lax.dynamic_slice(array, start, (1, batch, width))[0] for start in starts]


def _sigmoid(x: jax.Array) -> jax.Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)  # which XLA evaluates with no exponential


def _cell(
    h: jax.Array, driven: _Arrays, input_bias: jax.Array, kernel: jax.Array, bias: jax.Array
) -> tuple[jax.Array, _Arrays]:
    # Split first: a sum over all three gates would be written to memory.
    xz, xr, xn = map(jnp.add, driven, jnp.split(input_bias, 3), strict=True)
    recurrent = jnp.dot(h, kernel, precision="highest")
    hz, hr, hn = map(jnp.add, jnp.split(recurrent, 3, -1), jnp.split(bias, 3), strict=True)
    z, r = _sigmoid(xz + hz), _sigmoid(xr + hr)
    n = jnp.tanh(xn + r * hn)
    h = n + z * (h - n)
    return h, (h, z, r, n, hn)


def _plainly(driven: jax.Array, *weights: jax.Array) -> jax.Array:
    """As `_recur`, under every transformation of JAX."""
    start = jnp.zeros((driven.shape[1], driven.shape[2] // 3))
    return jax.lax.scan(
        lambda h, x: (_cell(h, x, *weights)[0],) * 2, start, jnp.split(driven, 3, -1)
    )[1]


def _forward(
    driven: jax.Array, input_bias: jax.Array, kernel: jax.Array, bias: jax.Array
) -> tuple[jax.Array, Any]:
    def step(h: jax.Array, at: jax.Array) -> tuple[jax.Array, _Arrays]:
        return _cell(h, _get(driven, at, 3), input_bias, kernel, bias)

    saved = _scan(step, jnp.zeros((driven.shape[1], len(kernel))), len(driven), reverse=False)
    return saved[0], (saved, kernel)


def _backward(residuals: Any, d_states: jax.Array) -> tuple[jax.Array, ...]:
    (states, *gates), kernel = residuals
    zero = jnp.zeros_like(states[:1])
    before = jnp.concatenate([zero, states[:-1]])
    transposed = jax.lax.optimization_barrier(kernel.T)  # once, not each frame

    def step(carried: jax.Array, at: jax.Array) -> tuple[jax.Array, _Arrays]:
        d_state, h, z, r, n, hn = (_get(array, at)[0] for array in (d_states, before, *gates))
        dh = carried + d_state
        dn = dh * (1 - z) * (1 - n * n)
        d_recurrent = jnp.hstack([dh * (h - n) * z * (1 - z), dn * hn * r * (1 - r), dn * r])
        return dh * z + jnp.dot(d_recurrent, transposed, precision="highest"), (d_recurrent, dn)

    d_recurrent, dn = _scan(step, zero[0], len(states), reverse=True)
    d_kernel = layers.kernel_gradient(before, d_recurrent, jnp.float32)
    # One axis at a time, which a CPU sums several times faster than both.
    d_bias, dn_bias = (jax.lax.optimization_barrier(d.sum(0)).sum(0) for d in (d_recurrent, dn))
    # The input's gradient differs only in n, which is written over once the others have read it.
    d_recurrent, d_kernel, d_bias = jax.lax.optimization_barrier((d_recurrent, d_kernel, d_bias))
    d_driven, d_input_bias = (
        jax.lax.dynamic_update_slice_in_dim(joint, n, 2 * len(kernel), -1)
        for joint, n in ((d_recurrent, dn), (d_bias, dn_bias))
    )
    return d_driven, d_input_bias, d_kernel, d_bias


@jax.custom_vjp
def _recur(
    driven: jax.Array, input_bias: jax.Array, kernel: jax.Array, bias: jax.Array
) -> jax.Array:
    """The states (frames, batch, units), from `driven` = x W of (frames, batch, 3 units)."""
    return _forward(driven, input_bias, kernel, bias)[0]


_recur.defvjp(_forward, _backward)


class _Weights(nn.Module):
    """Of one direction. They hold the three gates side by side, and start as Keras's do."""

    units: int

    @nn.compact
    def __call__(self, features: int) -> _Arrays:
        width = 3 * self.units
        return (
            self.param("input_kernel", nn.initializers.glorot_uniform(), (features, width)),
            self.param("input_bias", nn.initializers.zeros, (width,)),
            self.param("kernel", nn.initializers.orthogonal(), (self.units, width)),
            self.param("bias", nn.initializers.zeros, (width,)),
        )


class BiGru(nn.Module):
    units: int  # a direction
    dtype: DTypeLike | None = None  # as for `layers.matmul`

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """(frames, batch, features) to (frames, batch, 2 units)."""

        def direction(x: jax.Array, input_kernel: jax.Array, *others: jax.Array) -> jax.Array:
            recur = _plainly if self.dtype is None else _recur
            return recur(layers.matmul(x, input_kernel, self.dtype), *others)

        both = (_Weights(self.units, name=name)(x.shape[-1]) for name in ("forward", "backward"))
        weights = map(jnp.stack, zip(*both, strict=True))
        forwards, backwards = jax.vmap(direction)(jnp.stack([x, x[::-1]]), *weights)
        return jnp.concatenate([forwards, backwards[::-1]], -1)
