"""Training on encoder frames as a task for the loop: windows, and correlation beside error."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from artinv_jax.core.records import Ints
from artinv_jax.tasks.inversion import heads
from artinv_jax.tasks.inversion.dataset import Dataset
from artinv_jax.tasks.inversion.encoder import context
from artinv_jax.tasks.inversion.encoder.network import TemporalNetwork
from artinv_jax.tasks.inversion.method import Method
from artinv_jax.tasks.inversion.targets import Pair
from artinv_jax.training import task as tasks
from artinv_jax.training import windows
from artinv_jax.training.task import Members, Task, Tree

_VALIDATION_BLOCK = 8
_MIN_STEPS_AN_EPOCH = 100  # so that a few minutes of speech still get enough steps


class Chunks(NamedTuple):
    """All chunks of one split end to end."""

    frames: Tree  # (frames, features)
    targets: Tree  # (frames, rows a frame, widest head)
    ends: Tree  # (chunks,)
    corpus: Tree  # (chunks,)


def _pack(pairs: Sequence[Pair], corpus: Ints, widest: int) -> Chunks:
    targets = [
        np.pad(p.targets, ((0, 0), (0, widest - p.targets.shape[1])), constant_values=np.nan)
        for p in pairs
    ]
    frames = np.concatenate([pair.features for pair in pairs])
    return Chunks(
        frames=frames,
        targets=np.concatenate(targets).reshape(len(frames), -1, widest),
        ends=np.cumsum([len(pair.features) for pair in pairs], dtype=np.int32),
        corpus=corpus,
    )


def _gather(chunks: Chunks, centres: jax.Array, size: int) -> Tree:
    chunk, rows, inside = windows.around(centres, chunks.ends, size)
    targets = jnp.where(inside[..., None, None], chunks.targets[rows], jnp.nan)
    return (
        chunks.frames[rows],
        inside,
        targets.reshape(len(rows), -1, targets.shape[-1]),
        chunks.corpus[chunk],
    )


def _loss(estimates: jax.Array, targets: jax.Array, correlation_weight: float) -> jax.Array:
    """Mean squared error, and one less the correlation within each window."""
    known = ~jnp.isnan(targets)
    count = known.sum(1)
    a, b = jnp.where(known, estimates, 0), jnp.where(known, targets, 0)
    squared = jnp.sum((a - b) ** 2) / jnp.maximum(count.sum(), 1)
    a, b = (jnp.where(known, x - (x.sum(1) / jnp.maximum(count, 1))[:, None], 0) for x in (a, b))
    floor = 0.01 * count + 1e-6  # keeps the gradient of a flat estimate in bounds
    correlation = (a * b).sum(1) * jax.lax.rsqrt(
        ((a * a).sum(1) + floor) * ((b * b).sum(1) + floor)
    )
    by_window = correlation_weight * count * (1 - correlation)
    return squared + by_window.sum() / jnp.maximum(count.sum(), 1)


def _coupling(values: jax.Array, known: jax.Array) -> jax.Array:
    """The correlation of each output with each other one, over a batch."""
    values = jnp.where(known, values, 0)
    centred = jnp.where(known, values - values.sum((0, 1)) / jnp.maximum(known.sum((0, 1)), 1), 0)
    products = jnp.einsum("btv,btw->vw", centred, centred, precision="highest")
    scale = jax.lax.rsqrt(jnp.diag(products) + 1)
    return scale[:, None] * products * scale


def build(datasets: Sequence[Dataset], method: Method) -> tuple[Task, Members, Tree]:
    config, rows_a_frame = method.config, method.rows_a_frame
    temporal, batch_size = config.temporal, config.train.batch_size
    head_sizes = tuple(len(dataset.head.outputs) for dataset in datasets)
    network = TemporalNetwork(temporal, head_sizes, rows_a_frame, tasks.compute_dtype(config.train))
    pairs, corpus, turn = heads.in_order([each.train for each in datasets], mix=config.data.mix)
    train = _pack(pairs, corpus, max(head_sizes))
    held_out = heads.in_order([each.validation for each in datasets], mix=config.data.mix)
    validation = _pack(*held_out[:2], max(head_sizes))
    longest = int(np.diff(validation.ends, prepend=0).max())
    frames = np.bincount(turn, np.diff(train.ends, prepend=0)).astype(int)
    # An item is a stretch of frames, about a random one of which a window is taken.
    widest_stride = int(frames.sum()) // (batch_size * _MIN_STEPS_AN_EPOCH)
    stride = max(1, min(temporal.window // temporal.windows_a_frame, widest_stride))
    sizes = np.maximum(frames // stride, 1).tolist()

    def initialise(key: jax.Array, data: Tree, _: Tree) -> Tree:
        return tasks.with_average(
            network.init(key, *_gather(data["train"], jnp.zeros(1, int), 2)[:2])
        )

    def draw(key: jax.Array, step: jax.Array, data: Tree, _: Tree) -> Tree:
        order_key, place_key = jax.random.split(key)
        corpus, items = heads.draw_in_turn(order_key, step, sizes, batch_size)
        own = (items - jnp.array(np.cumsum([0, *sizes]))[corpus]) * stride
        own += jax.random.randint(jax.random.fold_in(place_key, step), own.shape, 0, stride)
        centres = jnp.array(np.cumsum([0, *frames]))[corpus] + own % jnp.array(frames)[corpus]
        batch = _gather(data["train"], centres, temporal.window)
        if not temporal.context_noise:
            return batch
        start_key, sign_key = jax.random.split(jax.random.fold_in(key, step))
        starts = jax.random.randint(start_key, (batch_size, 1), 0, len(data["changes"]))
        changes = data["changes"][(starts + jnp.arange(temporal.window)) % len(data["changes"])]
        return *batch, changes * jax.random.rademacher(sign_key, (batch_size, 1, 1), changes.dtype)

    def loss(variables: Tree, batch: Tree, key: jax.Array) -> tuple[jax.Array, Tree]:
        inputs, inside, targets, corpus, *changes = batch

        def estimates(frames: jax.Array, key: jax.Array | None) -> jax.Array:
            outputs: Tree = network.apply({"params": variables["params"]}, frames, inside, key)
            return heads.own_outputs(outputs[1], corpus, head_sizes)

        noisy = inputs + temporal.context_noise * sum(changes)
        error = _loss(estimates(noisy, key), targets, temporal.correlation_weight)
        if temporal.coupling_weight:  # without noise, which would loosen the coupling by itself
            ours, theirs = (
                _coupling(x, ~jnp.isnan(targets)) for x in (estimates(inputs, None), targets)
            )
            error += temporal.coupling_weight * jnp.mean((ours - theirs) ** 2)
        return error, tasks.update_average(variables, temporal.average)

    def validate(variables: Tree, data: Tree, _: Tree) -> jax.Array:
        chunks: Chunks = data["validation"]

        def estimate(end: jax.Array) -> tuple[jax.Array, jax.Array]:
            inputs, inside, targets, corpus = _gather(chunks, end[None] - 1, longest)
            outputs = jnp.asarray(network.apply(tasks.averaged(variables), inputs, inside)[1])
            return heads.own_outputs(outputs, corpus, head_sizes), targets

        both = jax.lax.map(estimate, chunks.ends, batch_size=_VALIDATION_BLOCK)
        estimates, targets = (side.reshape(-1, max(head_sizes)) for side in both)
        chunk = jnp.arange(len(chunks.ends)).repeat(rows_a_frame * longest)
        return 1 - heads.mean_ppmc(estimates, targets, chunk, chunks.corpus, len(datasets))

    epoch = sum(heads.steps_a_corpus(sizes, batch_size))
    optimiser = heads.optimiser(tasks.optimiser(config.train, epoch), len(datasets))
    task = Task(initialise, draw, loss, validate, optimiser)
    data: Tree = {"train": train, "validation": validation}
    if temporal.context_noise:
        data["changes"] = context.changes(method, [pair.example for pair in pairs])
    return task, Members(("inversion",), (epoch,), ()), data
