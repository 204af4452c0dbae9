"""What a method of inversion must provide. Its instances are static: a config and the heads."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp

from artinv_jax.core.errors import InputError
from artinv_jax.core.records import Floats
from artinv_jax.dsp.smoother import smooth_batch
from artinv_jax.nn.rows import inside
from artinv_jax.runtime import batching, compiler
from artinv_jax.runtime.batching import Chunk
from artinv_jax.tasks.inversion.settings import InversionConfig

if TYPE_CHECKING:  # only training needs these, and the libraries that they import
    from artinv_jax.tasks.inversion.dataset import Dataset
    from artinv_jax.tasks.inversion.targets import Example, Pair

# "network": what is trained, as Flax's variables; "encoder": what is not
type Params = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Method(abc.ABC):
    config: Any
    head_sizes: tuple[int, ...] = ()

    Config: ClassVar[type[InversionConfig]]
    overlap: ClassVar[int] = 100  # rows, over which one chunk fades into the next

    @abc.abstractmethod
    def inputs(self, encoder: Any, samples: jax.Array, lengths: jax.Array) -> jax.Array:
        """(batch, frames, features), from samples whose peak is 1 and whose padding is 0."""

    @abc.abstractmethod
    def network(
        self, variables: Any, inputs: jax.Array, rows: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """What the heads read, and their (batch, rows or more, outputs) side by side."""

    @abc.abstractmethod
    def task(self, datasets: Sequence[Dataset]) -> tuple[Any, Any, Any]:
        """The `Task`, its `Members` and its data, for the loop."""

    def pretrained(self) -> tuple[Any, str]:
        """The weights that `inputs` takes, and their hash."""
        return {}, ""

    def with_encoder(self, name: str) -> Any:
        """The config, with those weights to be found elsewhere."""
        return self.config

    def adapted(self, source: Any) -> Any:
        """The config, with the front end and the layers of the config `source`."""
        return self.config

    def copies(self, minutes: float) -> tuple[int, float]:
        """How many degraded copies so large a corpus gets, and their largest change of speed."""
        return 0, 0.0

    def pairs(
        self, examples: Sequence[Example], minutes: float, failures: list[InputError]
    ) -> list[Pair]:
        """One speaker's inputs beside their targets."""
        from artinv_jax.tasks.inversion import pairs

        return pairs.load(self, examples, *self.copies(minutes), failures)

    def chunks(self, samples: Floats) -> list[Chunk]:
        """The parts of a sound that `apply` gets one by one."""
        return [Chunk(0, self.config.clock.frame_count(len(samples)))]

    @property
    def padding(self) -> batching.Padding:
        hop = self.config.clock.hop
        return batching.Padding(256 * hop, 2, 8192 * hop)

    @property
    def architecture(self) -> str:
        return self.config.method

    @property
    def rows_a_frame(self) -> int:
        """Of output, to a frame of `inputs`."""
        return 1

    def front_end(self, encoder: Any, samples: jax.Array, lengths: jax.Array) -> jax.Array:
        """`inputs` of samples at any level, whatever their padding holds."""
        return self.inputs(encoder, levelled(samples, lengths), lengths)

    def apply(
        self, params: Params, samples: jax.Array, lengths: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """What the heads read, and their smoothed (batch, rows, outputs)."""
        clock = self.config.clock
        rows, inputs = (
            clock.frame_count(lengths),
            self.front_end(params["encoder"], samples, lengths),
        )
        hidden, outputs = self.network(params["network"], inputs, rows)
        outputs = outputs[:, : clock.frame_count(samples.shape[1])]
        return hidden, smooth_batch(outputs, rows, self.config.smoother)

    def run(
        self, params: Params, sounds: Sequence[Floats], probe: Floats | None = None
    ) -> list[Floats]:
        """`apply` on sounds of any length; then, in each row, what the heads read times `probe`."""
        return batching.map_chunks(
            lambda *batch: _outputs(self, params, probe, *batch),
            sounds,
            [self.chunks(samples) for samples in sounds],
            self.padding,
            self.overlap,
            self.config.clock,
        )


def levelled(samples: jax.Array, lengths: jax.Array) -> jax.Array:
    """(batch, samples) with each peak at 1, and zeros beyond `lengths`."""
    samples = jnp.where(inside(lengths, samples.shape[1]), jnp.asarray(samples, jnp.float32), 0)
    peak = jnp.abs(samples).max(1, keepdims=True)
    return samples * (1 / jnp.where(peak > 1e-18, peak, 1))


@compiler.jit(static_argnums=0)
def _outputs(method: Method, params: Params, probe: Any, samples: Any, lengths: Any) -> jax.Array:
    hidden, outputs = method.apply(params, samples, lengths)
    if probe is None:
        return outputs
    probed = jnp.matmul(hidden, probe, precision="highest").repeat(method.rows_a_frame, 1)
    return jnp.concatenate([outputs, probed[:, : outputs.shape[1]]], -1)
