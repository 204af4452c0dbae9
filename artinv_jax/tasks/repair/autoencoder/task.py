"""The paper's training as a task for the loop: whole sensors masked, and absolute error."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from artinv_jax.nn.randomness import shuffled
from artinv_jax.tasks.repair.autoencoder.network import MaskedAutoencoder
from artinv_jax.tasks.repair.autoencoder.settings import Config
from artinv_jax.training.task import Task, Tree, compute_dtype, optimiser

_MAX_DRAWS = 64
_VALIDATION_BLOCK = 16


class Spec(NamedTuple):
    """A member: its N, and where its speaker's windows lie in the data's "starts"."""

    n: Tree
    train_first: Tree
    train_count: Tree
    validation_first: Tree
    validation_count: Tree


def draw_masks(key: jax.Array, n: Tree, batch: int, sensors: int) -> jax.Array:
    """(batch, sensors): the sensors hit by `n` uniform draws, so n at most. `n` may be traced."""
    draws = jax.random.randint(key, (batch, _MAX_DRAWS, 1), 0, sensors)
    return jnp.any((draws == jnp.arange(sensors)) & (jnp.arange(_MAX_DRAWS) < n)[:, None], 1)


@functools.cache  # one object, so that groups of one shape share its compilation
def task(config: Config) -> Task:
    """Its data is "frames" (frames, sensors, coordinates), and the "starts" of clean windows."""
    network = MaskedAutoencoder(config.autoencoder, compute_dtype(config.train))
    batch_size = config.train.batch_size

    def windows(data: Tree, numbers: jax.Array) -> jax.Array:
        return data["frames"][data["starts"][numbers][:, None] + jnp.arange(config.data.window)]

    def initialise(key: jax.Array, data: Tree, _: Spec) -> Tree:
        one = data["frames"][None, :2]
        return network.init(key, one, jnp.zeros((1, one.shape[2]), bool))

    def draw(key: jax.Array, step: jax.Array, data: Tree, spec: Spec) -> Tree:
        order_key, mask_key = jax.random.split(key)
        epoch, place = jnp.divmod(step, -(-spec.train_count // batch_size))
        places = place * batch_size + jnp.arange(batch_size)
        numbers = shuffled(jax.random.fold_in(order_key, epoch), places, spec.train_count)
        n = jnp.where(epoch < config.mask.warmup_epochs, 0, spec.n)
        masks = draw_masks(
            jax.random.fold_in(mask_key, step), n, batch_size, data["frames"].shape[1]
        )
        return windows(data, spec.train_first + numbers), masks

    def loss(variables: Tree, batch: Tree, _: jax.Array) -> tuple[jax.Array, Tree]:
        output, statistics = network.apply(
            variables, *batch, training=True, mutable=["batch_stats"]
        )
        return jnp.mean(jnp.abs(output - batch[0])), statistics

    def validate(variables: Tree, data: Tree, spec: Spec) -> jax.Array:
        """The same loss on the validation windows, under the same masks every time."""

        def add_block(block: jax.Array, total: jax.Array) -> jax.Array:
            numbers = block * _VALIDATION_BLOCK + jnp.arange(_VALIDATION_BLOCK)
            truth = windows(data, spec.validation_first + numbers % spec.validation_count)
            masks = draw_masks(jax.random.key(block), spec.n, _VALIDATION_BLOCK, truth.shape[2])
            errors = jnp.abs(jnp.asarray(network.apply(variables, truth, masks)) - truth).mean(
                (1, 2, 3)
            )
            return total + jnp.sum(errors, where=numbers < spec.validation_count)

        blocks = -(-spec.validation_count // _VALIDATION_BLOCK)
        return jax.lax.fori_loop(0, blocks, add_block, jnp.float32(0)) / spec.validation_count

    return Task(initialise, draw, loss, validate, optimiser(config.train))
