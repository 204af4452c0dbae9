"""What an encoder must tell artinv about itself."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp

from artinv_jax.core.records import Floats
from artinv_jax.runtime.batching import Padding

SAMPLE_RATE = 16000
type Weights = dict[str, Any]


class Encoder(abc.ABC):
    """A frozen dataclass of the architecture, whose fields are named as in its `config.json`."""

    hop: ClassVar[int] = 320  # samples to a frame: a multiple of 160
    max_frames: ClassVar[int] = 512  # of a chunk: attention grows with its square
    # Whether it normalises over all that it is given, so that long pauses would shift the speech.
    minds_pauses: ClassVar[bool] = False

    @classmethod
    def from_json(cls, config: Mapping[str, Any]) -> Self:
        """Raises `ValueError` for a variant that it cannot run."""
        names = [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]
        known = {name: config[name] for name in names if name in config}
        return cls(**{k: tuple(v) if isinstance(v, list) else v for k, v in known.items()})

    @property
    def padding(self) -> Padding:
        return Padding(64 * self.hop, 4, self.max_frames * self.hop)

    @abc.abstractmethod
    def name_of(self, key: str, depth: int) -> str | None:
        """Its own name for a checkpoint's tensor, or None if `depth` layers do without it."""

    def arranged(self, tensors: dict[str, Floats], depth: int) -> Weights:
        """The tensors as `apply` takes them."""
        return tensors

    @abc.abstractmethod
    def apply(
        self, weights: Weights, samples: jax.Array, lengths: jax.Array, layers: tuple[int, ...]
    ) -> jax.Array:
        """(batch, samples) to (batch, frames, features): these hidden states side by side.

        There is a frame for each `hop` samples, and the zeros beyond `lengths` change none.
        """


def by_layer(tensors: dict[str, Floats], prefix: str, depth: int) -> Weights:
    """With the tensors of each of the transformer's layers gathered under "layers"."""
    layers = [
        {name.removeprefix(own): tensor for name, tensor in tensors.items() if name.startswith(own)}
        for own in (f"{prefix}{layer}." for layer in range(depth))
    ]
    if not all(layers):
        raise ValueError(f"it has no layer {depth}")
    return {k: v for k, v in tensors.items() if not k.startswith(prefix)} | {"layers": layers}


def linear(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    """Kernels keep PyTorch's (outputs, inputs) layout, and so are used as they lie in the file."""
    rows = x.reshape(-1, x.shape[-1])
    product = jnp.tensordot(rows, weights[f"{name}.weight"], (1, 1), precision="highest")
    return (product + weights.get(f"{name}.bias", 0)).reshape(*x.shape[:-1], -1)


def convolution(weights: Weights, name: str, x: jax.Array, stride: int) -> jax.Array:
    """Of (batch, frames, channels), unpadded, as one product with a kernel from `flat_kernel`."""
    taps = weights[f"{name}.weight"].shape[1] // x.shape[-1]
    span = (x.shape[1] - taps) // stride * stride + 1
    return linear(
        weights, name, jnp.concatenate([x[:, n : n + span : stride] for n in range(taps)], -1)
    )


def flat_kernel(kernel: Floats) -> Floats:
    return kernel.swapaxes(1, 2).reshape(len(kernel), -1)


def standardised(x: jax.Array, epsilon: float = 1e-5) -> jax.Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(jnp.mean(centred**2, -1, keepdims=True) + epsilon)


def layer_norm(weights: Weights, name: str, x: jax.Array, epsilon: float = 1e-5) -> jax.Array:
    return standardised(x, epsilon) * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def gelu(x: jax.Array) -> jax.Array:
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


def attention(
    weights: Weights, name: str, x: jax.Array, heads: int, allowed: jax.Array
) -> jax.Array:
    """`allowed` is (batch, queries or 1, keys)."""
    query, key, value = (
        linear(weights, f"{name}.{part}_proj", x).reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
        for part in "qkv"
    )
    scores = jnp.einsum(
        "bhqd,bhkd->bhqk", query * query.shape[-1] ** -0.5, key, precision="highest"
    )
    shares = jax.nn.softmax(jnp.where(allowed[:, None], scores, -1e30))
    mixed = jnp.matmul(shares, value, precision="highest")
    return linear(weights, f"{name}.out_proj", mixed.swapaxes(1, 2).reshape(x.shape))
