"""The paper's training as a task for the loop: shuffled frames and mean squared error."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from artinv_jax.core.records import Ints
from artinv_jax.dsp.context import splice
from artinv_jax.tasks.inversion import heads
from artinv_jax.tasks.inversion.dataset import Dataset
from artinv_jax.tasks.inversion.mlp.network import MultiHeadMlp
from artinv_jax.tasks.inversion.mlp.settings import Config
from artinv_jax.tasks.inversion.targets import Pair
from artinv_jax.training.task import Members, Task, Tree, compute_dtype, optimiser

_VALIDATION_BLOCK = 1024


class Frames(NamedTuple):
    """All utterances of one split end to end."""

    features: Tree  # (frames, features)
    rows: Tree  # (usable,) the frames that have a target
    targets: Tree  # (usable, widest head)
    utterance: Tree  # (usable,)
    bounds: Tree  # (utterances, 2) first and last frame
    corpus: Tree  # (utterances,)


def _pack(pairs: Sequence[Pair], corpus: Ints, widest: int) -> Frames:
    lengths = np.array([len(pair.features) for pair in pairs])
    ends = np.cumsum(lengths)
    targets = np.full((ends[-1], widest), np.nan, np.float32)
    for pair, end, length in zip(pairs, ends, lengths, strict=True):
        targets[end - length : end, : pair.targets.shape[1]] = pair.targets
    rows = np.flatnonzero(np.isfinite(targets).any(1))
    return Frames(
        features=np.concatenate([pair.features for pair in pairs]),
        rows=rows.astype(np.int32),
        targets=targets[rows],
        utterance=np.searchsorted(ends, rows, "right").astype(np.int32),
        bounds=np.stack([ends - lengths, ends - 1], 1).astype(np.int32),
        corpus=corpus,
    )


def build(datasets: Sequence[Dataset], config: Config) -> tuple[Task, Members, Tree]:
    head_sizes = tuple(len(dataset.head.outputs) for dataset in datasets)
    network = MultiHeadMlp(config.mlp, head_sizes, compute_dtype(config.train))
    pairs, corpus, turn = heads.in_order([each.train for each in datasets], mix=config.data.mix)
    train = _pack(pairs, corpus, max(head_sizes))
    held_out = heads.in_order([each.validation for each in datasets], mix=config.data.mix)
    validation = _pack(*held_out[:2], max(head_sizes))
    sizes = np.bincount(turn[train.utterance]).tolist()

    def gather(frames: Frames, items: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        utterance = frames.utterance[items]
        bounds = frames.bounds[utterance]
        inputs = splice(frames.features, frames.rows[items], bounds, config.mlp.offsets)
        return inputs, frames.targets[items], frames.corpus[utterance]

    def initialise(key: jax.Array, data: Tree, _: Tree) -> Tree:
        return network.init(key, gather(data["train"], jnp.arange(1))[0])

    def draw(key: jax.Array, step: jax.Array, data: Tree, _: Tree) -> Tree:
        return gather(
            data["train"], heads.draw_in_turn(key, step, sizes, config.train.batch_size)[1]
        )

    def loss(variables: Tree, batch: Tree, key: jax.Array) -> tuple[jax.Array, Tree]:
        inputs, targets, corpus = batch
        (_, outputs), statistics = network.apply(variables, inputs, key, mutable=["batch_stats"])
        known = ~jnp.isnan(targets)
        errors = heads.own_outputs(outputs, corpus, head_sizes) - jnp.where(known, targets, 0)
        return jnp.mean(errors**2, where=known), statistics

    def validate(variables: Tree, data: Tree, _: Tree) -> jax.Array:
        frames: Frames = data["validation"]

        def estimate(items: jax.Array) -> jax.Array:
            inputs, _, corpus = gather(frames, items)
            return heads.own_outputs(
                jnp.asarray(network.apply(variables, inputs)[1]), corpus, head_sizes
            )

        count = len(frames.rows)
        blocks = (
            jnp.arange(count + -count % _VALIDATION_BLOCK).reshape(-1, _VALIDATION_BLOCK) % count
        )
        estimates = jax.lax.map(estimate, blocks).reshape(blocks.size, -1)[:count]
        return 1 - heads.mean_ppmc(
            estimates, frames.targets, frames.utterance, frames.corpus, len(datasets)
        )

    epoch = sum(heads.steps_a_corpus(sizes, config.train.batch_size))
    by_head = heads.optimiser(optimiser(config.train, epoch), len(datasets))
    task = Task(initialise, draw, loss, validate, by_head)
    return task, Members(("inversion",), (epoch,), ()), {"train": train, "validation": validation}
