"""Layers that both tasks use, written so that XLA runs them at full speed in either precision."""

import functools
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from artinv_jax.nn.randomness import dropout


def _product(a: jax.Array, b: jax.Array, axes: int | Sequence[int], dtype: DTypeLike) -> jax.Array:
    # Unless asked, accelerators round the factors of a float32 product.
    precision = "highest" if dtype == jnp.float32 else None
    return jnp.tensordot(
        a.astype(dtype),
        b.astype(dtype),
        axes,
        precision=precision,
        preferred_element_type=jnp.float32,
    )


def _kept_on_a_cpu(x: jax.Array) -> jax.Array:
    """Stops XLA from folding a transpose into a product: its fast CPU products take none."""
    return jax.lax.platform_dependent(x, cpu=jax.lax.optimization_barrier, default=lambda x: x)


def kernel_gradient(x: jax.Array, dy: jax.Array, dtype: DTypeLike) -> jax.Array:
    """`x.T @ dy` over all leading axes, in the kernel's own layout, which JAX's rule transposes."""
    if x.shape[-1] >= 2 * dy.shape[-1]:  # then dy is the cheaper one to transpose
        return _kept_on_a_cpu(kernel_gradient(dy, x, dtype)).T
    return _product(_kept_on_a_cpu(jnp.moveaxis(x.astype(dtype), -1, 0)), dy, x.ndim - 1, dtype)


def matmul(x: jax.Array, kernel: jax.Array, dtype: DTypeLike | None) -> jax.Array:
    """(..., n) @ (n, m). The factors are rounded to `dtype`; sums and results are float32.

    Training names a dtype, and gets a faster gradient. With None it is JAX's own product in
    float32, on which forward mode works too. The leading axes are never merged: that would undo
    the sharding of any but the first.
    """
    return _product(x, kernel, 1, jnp.float32) if dtype is None else _trained(x, kernel, dtype)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _trained(x: jax.Array, kernel: jax.Array, dtype: DTypeLike) -> jax.Array:
    return _product(x, kernel, 1, dtype)


def _forward(x: jax.Array, kernel: jax.Array, dtype: DTypeLike) -> tuple[jax.Array, tuple]:
    return _product(x, kernel, 1, dtype), (x, kernel)


def _backward(dtype: DTypeLike, saved: tuple, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    return _product(dy, kernel, (-1, 1), dtype).astype(x.dtype), kernel_gradient(x, dy, dtype)


_trained.defvjp(_forward, _backward)


class Dense(nn.Module):
    """Initialised as Keras does, unless it is to start at zero."""

    features: int
    dtype: DTypeLike | None = None
    zero: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        initialiser = nn.initializers.zeros if self.zero else nn.initializers.glorot_uniform()
        kernel = self.param("kernel", initialiser, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return matmul(x, kernel, self.dtype) + bias


class _Taps(nn.Module):
    """A convolution over frames, as three products: under vmap, XLA's own is slow on a CPU."""

    reach: int
    dtype: DTypeLike | None = None

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[2]
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), (3 * width, width))
        total = self.param("bias", nn.initializers.zeros, (width,))
        # Shifting the results copies less than laying shifted inputs side by side.
        for tap, delay in zip(jnp.split(kernel, 3), (self.reach, 0, -self.reach), strict=True):
            ends = max(delay, 0), max(-delay, 0)
            padded = jnp.pad(matmul(x, tap, self.dtype), ((0, 0), ends, (0, 0)))
            total += padded[:, ends[1] : ends[1] + x.shape[1]]
        return total


class DilatedStack(nn.Module):
    """Residual blocks over time, each a dilated convolution of three taps and a mixing layer."""

    dilations: tuple[int, ...]
    dropout: float
    dtype: DTypeLike | None = None
    overview: bool = False  # whether the middle block also gets the mean of all frames

    @nn.compact
    def __call__(self, x: jax.Array, inside: jax.Array, key: jax.Array | None) -> jax.Array:
        """(batch, frames, width) to the same. Frames that are not `inside` act as zero padding."""
        width = x.shape[2]
        for block, reach in enumerate(self.dilations):
            normal = jnp.where(inside[..., None], _unit_rms(x), 0)
            if self.overview and block == len(self.dilations) // 2:
                mean = normal.sum(1) / jnp.maximum(inside.sum(1, keepdims=True), 1)
                x += Dense(width, self.dtype, zero=True, name="overview")(mean)[:, None]
            hidden = nn.relu(_Taps(reach, self.dtype, name=f"convolution{block}")(normal))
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
    dtype: DTypeLike | None = None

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
