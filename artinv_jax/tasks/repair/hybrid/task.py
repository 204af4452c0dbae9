"""The hybrid's training as a task for the loop: windows of the pool, and the residual in them."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from artinv_jax.tasks.repair.hybrid.network import Corrector
from artinv_jax.tasks.repair.hybrid.pool import Pool
from artinv_jax.tasks.repair.hybrid.settings import Config
from artinv_jax.training import task as tasks
from artinv_jax.training import windows
from artinv_jax.training.task import Task, Tree

_REUSE = 2  # how often the first steps see each frame
_MOST_COPIES = 40  # of the recorded frames in the pool: more teach nothing new
_DEVIATION_WEIGHT = 0.03
_OWN_GAIN = 1 / 3
VALIDATION_WINDOWS = 256


class Batch(NamedTuple):
    filled: jax.Array
    residual: jax.Array
    freedom: jax.Array
    inside: jax.Array
    weight: jax.Array  # (batch, 1, sensors, coordinates), of each coordinate's squared error


def frames_in_use(step: Tree, recorded: Tree, config: Config) -> Tree:
    """How much of the pool is drawn from by `step`: a short run need not make all of it."""
    a_step = max(1, config.train.batch_size * config.data.window // _REUSE)
    most = jnp.minimum(config.hybrid.pool_frames // _MOST_COPIES, recorded) * _MOST_COPIES
    return (jnp.minimum(step, most // a_step) + 20) * a_step


def _windows(pool: Pool, centres: jax.Array, weight: jax.Array, size: int) -> Batch:
    _, rows, inside = windows.around(centres, pool.ends, size)
    filled, residual, freedom = (array[rows].astype(jnp.float32) for array in pool[:3])
    residual = jnp.where(inside[..., None, None], residual, jnp.nan)
    weight = jnp.broadcast_to(weight, (len(centres), 1, *weight.shape))
    return Batch(filled, residual, freedom, inside, weight)


@functools.cache  # one object, so that speakers of one shape share its compilation
def task(config: Config) -> Task:
    """Its data: "train" and "validation" pools, frames "recorded", each coordinate's "weight"."""
    network = Corrector(config.hybrid, tasks.compute_dtype(config.train))
    size = config.data.window

    def errors(variables: Tree, batch: Batch, key: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        """The mean squared error, and the deviation's negative log likelihood."""
        inputs = (batch.filled, batch.freedom, batch.inside)
        outputs: Tree = network.apply(variables, *inputs, key)
        correction, log_deviation = outputs
        known = ~jnp.isnan(batch.residual)
        free = jnp.where(known, batch.freedom[..., None], 1)
        error = jnp.where(known, batch.residual, 0) / free - correction
        surprise = (
            log_deviation + jax.lax.stop_gradient(jnp.abs(error)) * jnp.exp(-log_deviation) * 1.25
        )
        count = jnp.maximum(known.sum(), 1)
        squared = batch.weight * jnp.sqrt(free) * error**2
        return jnp.sum(squared, where=known) / count, jnp.sum(surprise, where=known) / count

    def initialise(key: jax.Array, data: Tree, _: Tree) -> Tree:
        batch = _windows(data["train"], jnp.zeros(1, int), data["weight"], size)
        variables = network.init(key, batch.filled, batch.freedom, batch.inside)
        return tasks.with_average(variables)

    def draw(key: jax.Array, step: jax.Array, data: Tree, _: Tree) -> Batch:
        place_key, noise_key, gain_key, own_key = jax.random.split(jax.random.fold_in(key, step), 4)
        shape = (config.train.batch_size,)
        in_use = frames_in_use(step, data["recorded"], config)
        centres = jax.random.randint(place_key, shape, 0, in_use)
        batch = _windows(data["train"], centres, data["weight"], size)
        noise = config.hybrid.offset_noise * jax.random.normal(noise_key, batch.weight.shape)
        # The smoother is linear, so larger or smaller movements need no new fill.
        # That a coordinate also has a little gain of its own keeps the network from leaning on it.
        gain = jax.random.normal(gain_key, (*shape, 1, 1, 1))
        gain += _OWN_GAIN * jax.random.normal(own_key, batch.weight.shape)
        gain = jnp.exp(config.hybrid.gain_noise * gain)
        return batch._replace(filled=gain * batch.filled + noise, residual=gain * batch.residual)

    def loss(variables: Tree, batch: Batch, key: jax.Array) -> tuple[jax.Array, Tree]:
        squared, surprise = errors({"params": variables["params"]}, batch, key)
        average = tasks.update_average(variables, config.hybrid.average)
        return squared + _DEVIATION_WEIGHT * surprise, average

    def validate(variables: Tree, data: Tree, _: Tree) -> jax.Array:
        def block(centres: jax.Array) -> jax.Array:
            batch = _windows(data["validation"], centres, data["weight"], size)
            return errors(tasks.averaged(variables), batch, None)[0]

        return jax.lax.map(block, jnp.arange(VALIDATION_WINDOWS).reshape(-1, 32) * size).mean()

    return Task(
        initialise,
        draw,
        loss,
        validate,
        tasks.optimiser(config.train, config.hybrid.steps_an_epoch),
    )
