"""Training the default method: a smoother a speaker, then a network, then calibration."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from artinv_jax.core.metrics import INTERVAL_90
from artinv_jax.core.records import Floats
from artinv_jax.tasks.repair import linear, trials
from artinv_jax.tasks.repair.dataset import Dataset, TooLittleData
from artinv_jax.tasks.repair.hybrid import pool
from artinv_jax.tasks.repair.hybrid import task as hybrid_task
from artinv_jax.tasks.repair.hybrid.settings import Config
from artinv_jax.tasks.repair.method import Fitted, Method
from artinv_jax.tasks.repair.model import Space
from artinv_jax.training import loop
from artinv_jax.training.task import Members, Tree, averaged
from artinv_jax.training.workdir import Workdir

_CALIBRATION_TRIALS = 420
_MOST_TRUST = 1.15  # a regularised network corrects a little too timidly
_DOUBT_S = 12  # with this much validation data, the network gets half of the trust that it earns


def check(dataset: Dataset, config: Config) -> None:
    """Partly mistracked frames count, in proportion to their measured sensors."""
    seconds = (
        sum(np.isfinite(track).mean((1, 2)).sum() for track in dataset.train) / config.data.rate
    )
    if seconds < config.data.min_seconds or max(map(len, dataset.train)) <= config.hybrid.order:
        raise TooLittleData(
            f"{seconds:.1f} s of training data, of {config.data.min_seconds:g} s needed"
        )
    if not any(np.isfinite(track).any() for track in dataset.validation):
        raise TooLittleData("no measurement in the validation split")


def train(datasets: Sequence[Dataset], method: Method, workdir: Workdir) -> Fitted:
    """One network a speaker: sharing one among three real speakers did no better."""
    config, speakers = method.config, []
    for number, each in enumerate(datasets):
        table = linear.fit(each.train, config.hybrid.order, config.data.rate)
        members = Members((each.name,), (config.hybrid.steps_an_epoch,), ())
        trained = loop.train(
            hybrid_task.task(config),
            members,
            _data(each, table, config),
            config.train,
            workdir,
            number,
            len(datasets),
        )
        arrays = _calibrated(
            table, averaged(trained.member(0)), each.space, each.validation, method
        )
        notes = {"best step": int(trained.steps[0]), "validation loss": float(trained.scores[0])}
        speakers.append((arrays, notes))
    return speakers


def _data(dataset: Dataset, table: Floats, config: Config) -> Tree:
    last_step = config.train.step_limit(config.hybrid.steps_an_epoch)
    recorded = np.int32(sum(map(len, dataset.train)))
    train_frames = int(hybrid_task.frames_in_use(last_step, recorded, config))
    validation_frames = hybrid_task.VALIDATION_WINDOWS * config.data.window
    # Between equal weights, which suit PPMC, and the variances, which suit RMSE in mm.
    weight = dataset.space.scale / dataset.space.scale.mean()
    return {
        "train": pool.padded(pool.make(dataset.train, table, train_frames, config, training=True)),
        "validation": pool.padded(
            pool.make(dataset.validation, table, validation_frames, config, training=False)
        ),
        "recorded": recorded,
        "weight": weight.astype(np.float32),
    }


def _calibrated(
    table: Floats, network: Any, space: Space, validation: Sequence[Floats], method: Method
) -> dict[str, Any]:
    """A speaker's arrays, with two factors for each gap length, both fitted on `validation`.

    `trust` scales the correction to its least squared error, so that a network which has had too
    little data gives way to the smoother. It is shrunk where the validation data is scant, since
    that has also chosen the network. `spread` makes the 90% interval cover 90%.
    """
    ones = np.ones(len(trials.GAP_SECONDS))
    arrays = {"table": table, "network": network, "trust": ones, "spread": ones}
    trust, spread = ones.copy(), ones.copy()
    doubt = 1 + _DOUBT_S * method.config.data.rate / sum(map(len, validation))
    for knot, seconds in enumerate(trials.GAP_SECONDS):
        tried = trials.single_gaps(
            validation, seconds, method.config.data.rate, _CALIBRATION_TRIALS
        )
        full = trials.run(functools.partial(method.estimate, arrays), tried)
        if not len(full.truth):
            continue
        weight = space.scale[full.sensor] ** 2
        offered, needed = full.mean - full.smoothed, full.truth - full.smoothed
        trust[knot] = np.clip(
            np.sum(weight * offered * needed) / (np.sum(weight * offered**2) + 1e-12),
            0,
            _MOST_TRUST,
        )
        trust[knot] /= doubt
        error = np.abs(needed - trust[knot] * offered)
        spread[knot] = np.quantile(error / full.deviation, 0.9) / INTERVAL_90
    return arrays | {"trust": trust, "spread": spread}
