"""Training the default method: a smoother a speaker, then a network, then calibration."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from artinv_jax.repair import hybrid, hybrid_task, linear, pool
from artinv_jax.repair.dataset import Dataset, TooLittleData
from artinv_jax.repair.model import SpeakerModel
from artinv_jax.repair.settings import RepairConfig
from artinv_jax.training import loop
from artinv_jax.training.task import Members, Tree, averaged
from artinv_jax.training.workdir import Workdir


def check(dataset: Dataset, config: RepairConfig) -> None:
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


def train(
    datasets: Sequence[Dataset], config: RepairConfig, workdir: Workdir
) -> list[SpeakerModel]:
    groups = list(_groups(datasets, config.hybrid.speakers_a_network))
    return [
        speaker
        for number, group in enumerate(groups)
        for speaker in _train_group(group, config, workdir, (number, len(groups)))
    ]


def _groups(datasets: Sequence[Dataset], size: int) -> Iterator[list[Dataset]]:
    def layout(dataset: Dataset) -> tuple[object, ...]:
        return dataset.space.sensors, dataset.space.mean.shape

    for _, alike in itertools.groupby(sorted(datasets, key=layout), layout):
        while group := list(itertools.islice(alike, size)):
            yield group


def _train_group(
    group: Sequence[Dataset], config: RepairConfig, workdir: Workdir, place: tuple[int, int]
) -> list[SpeakerModel]:
    tables = [linear.fit(each.train, config.hybrid.order, config.data.rate) for each in group]
    trained = loop.train(
        hybrid_task.task(config),
        Members(("+".join(each.name for each in group),), (config.hybrid.steps_an_epoch,), ()),
        _data(group, tables, config),
        config.train,
        workdir,
        *place,
    )
    speakers = []
    for slot, (each, table) in enumerate(zip(group, tables, strict=True)):
        network = _for_speaker(averaged(trained.member(0)), slot, len(group))
        arrays = hybrid.calibrated(table, network, each.space, each.validation, config)
        notes = {"best step": int(trained.steps[0]), "validation loss": float(trained.scores[0])}
        speakers.append(SpeakerModel(each.name, each.space, arrays, notes))
    return speakers


def _data(group: Sequence[Dataset], tables: Sequence[np.ndarray], config: RepairConfig) -> Tree:
    def made(split: str, frames: int) -> pool.Pool:
        sources = [pool.Source(getattr(d, split), t) for d, t in zip(group, tables, strict=True)]
        return pool.make(sources, frames, config, training=split == "train")

    last_step = config.train.step_limit(config.hybrid.steps_an_epoch)
    # Between equal weights, which suit PPMC, and the variances, which suit RMSE in mm.
    scale = np.mean([each.space.scale for each in group], 0, dtype=np.float32)
    return {
        "train": made("train", int(hybrid_task.frames_in_use(last_step, config))),
        "validation": made("validation", hybrid_task.VALIDATION_WINDOWS * config.data.window),
        "weight": scale / scale.mean(),
    }


def _for_speaker(variables: Tree, slot: int, slots: int) -> Tree:
    """The network with this speaker's embedding folded into a bias."""
    layer = variables["params"]["context"]
    kernel, embeddings = layer["kernel"][:-slots], layer["kernel"][-slots:]
    context = {"kernel": kernel, "bias": layer["bias"] + embeddings[slot]}
    return {"params": variables["params"] | {"context": context}}
