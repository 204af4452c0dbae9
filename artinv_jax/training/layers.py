"""Layers that both tasks use, written so that XLA runs them at full speed in either precision."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from artinv_jax.training.randomness import dropout


def _product(a: jax.Array, b: jax.Array, axes: tuple[int, int], dtype: DTypeLike) -> jax.Array:
    contract = (((axes[0],), (axes[1],)), ((), ()))
    a, b = a.astype(dtype), b.astype(dtype)
    return jax.lax.dot_general(a, b, contract, preferred_element_type=jnp.float32)


def kernel_gradient(x: jax.Array, dy: jax.Array, dtype: DTypeLike) -> jax.Array:
    """`x.T @ dy`. JAX's own rule gives its transpose, which the optimiser then reads crosswise."""
    return _product(x, dy, (0, 0), dtype)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _matmul(x: jax.Array, kernel: jax.Array, dtype: DTypeLike) -> jax.Array:
    return _product(x, kernel, (1, 0), dtype)


def _forward(x: jax.Array, kernel: jax.Array, dtype: DTypeLike) -> tuple[jax.Array, tuple]:
    return _product(x, kernel, (1, 0), dtype), (x, kernel)


def _backward(dtype: DTypeLike, saved: tuple, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    return _product(dy, kernel, (1, 1), dtype).astype(x.dtype), kernel_gradient(x, dy, dtype)


_matmul.defvjp(_forward, _backward)


def matmul(x: jax.Array, kernel: jax.Array, dtype: DTypeLike = jnp.float32) -> jax.Array:
    """(..., n) @ (n, m). The factors are rounded to `dtype`; sums and results are float32."""
    return _matmul(x.reshape(-1, x.shape[-1]), kernel, dtype).reshape(*x.shape[:-1], -1)


class Dense(nn.Module):
    """Initialised as Keras does, unless it is to start at zero."""

    features: int
    dtype: DTypeLike = jnp.float32
    zero: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        initialiser = nn.initializers.zeros if self.zero else nn.initializers.glorot_uniform()
        kernel = self.param("kernel", initialiser, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return matmul(x, kernel, self.dtype) + bias


class DilatedStack(nn.Module):
    """Residual blocks over time, each a dilated convolution of three taps and a mixing layer.

    The convolutions are written as products: under vmap, XLA's own are slow on a CPU.
    """

    dilations: tuple[int, ...]
    dropout: float
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array, inside: jax.Array, key: jax.Array | None) -> jax.Array:
        """(batch, frames, width) to the same. Frames that are not `inside` act as zero padding."""
        frames, width = x.shape[1:]
        for block, reach in enumerate(self.dilations):
            normal = jnp.where(inside[..., None], _unit_rms(x), 0).astype(self.dtype)
            padded = jnp.pad(normal, ((0, 0), (reach, reach), (0, 0)))
            taps = jnp.concatenate([padded[:, :frames], normal, padded[:, 2 * reach :]], -1)
            hidden = nn.relu(Dense(width, self.dtype, name=f"convolution{block}")(taps))
            hidden = dropout(
                hidden, self.dropout, key if key is None else jax.random.fold_in(key, block)
            )
            x += Dense(width, self.dtype, name=f"mix{block}")(hidden)
        return _unit_rms(x)


def _unit_rms(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


class NormalisedStack(nn.Module):
    """Dense, ReLU and batch norm for each width, with Keras's defaults; then perhaps a last dense.

    Each norm is folded into the next layer's weights. That is the same function, but the
    normalised activations, whose traffic costs more than these narrow products, never exist.
    """

    widths: tuple[int, ...]
    outputs: int  # of the last dense layer; 0 for none
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, inputs: jax.Array, *, training: bool) -> jax.Array:
        x = inputs.reshape(-1, inputs.shape[-1])
        scale, shift = jnp.ones(x.shape[1]), jnp.zeros(x.shape[1])

        def dense(name: str, width: int) -> jax.Array:
            kernel = self.param(
                f"{name}_kernel", nn.initializers.glorot_uniform(), (len(scale), width)
            )
            bias = self.param(f"{name}_bias", nn.initializers.zeros, (width,))
            return matmul(x, scale[:, None] * kernel, self.dtype) + (
                bias + jnp.sum(shift[:, None] * kernel, 0)
            )

        for layer, width in enumerate(self.widths):
            x = nn.relu(dense(f"dense{layer}", width))
            start = jnp.stack([jnp.zeros(width), jnp.ones(width)])
            running = self.variable("batch_stats", f"norm{layer}", jnp.array, start)
            mean, variance = running.value
            if training:
                mean = x.mean(0)
                variance = jnp.maximum(jnp.mean(x * x, 0) - mean**2, 0)
                running.value = 0.99 * running.value + 0.01 * jnp.stack([mean, variance])
            scale = self.param(f"norm{layer}_scale", nn.initializers.ones, (width,))
            scale *= jax.lax.rsqrt(variance + 1e-3)
            shift = self.param(f"norm{layer}_bias", nn.initializers.zeros, (width,)) - mean * scale
        x = dense("output", self.outputs) if self.outputs else x * scale + shift
        return x.reshape(*inputs.shape[:-1], -1)
