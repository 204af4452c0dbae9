"""The paper's sweep: a model for each speaker and N, trained in groups, and the choice of N."""

import functools
import itertools
from collections.abc import Sequence

import jax
import numpy as np

from artinv_jax.core import metrics
from artinv_jax.core.records import Bools, Floats, Ints
from artinv_jax.runtime.batching import Padding
from artinv_jax.tasks.repair import trials
from artinv_jax.tasks.repair.autoencoder import task as autoencoder_task
from artinv_jax.tasks.repair.autoencoder.settings import Config
from artinv_jax.tasks.repair.dataset import Dataset, TooLittleData
from artinv_jax.tasks.repair.method import Fitted, Method
from artinv_jax.tasks.repair.related import MAX_MISSING
from artinv_jax.training import loop
from artinv_jax.training.task import Members, Tree
from artinv_jax.training.workdir import Workdir

_CHOICE_WINDOWS = 120  # for each number of masked sensors


def window_starts(track: Floats, speech: Bools, size: int, hop: int) -> Ints:
    """The windows that have no mistracking, and are mostly speech, between the outer silences."""
    spoken = np.flatnonzero(speech)
    if not len(spoken):
        return spoken
    begin, end = int(spoken[0]), int(spoken[-1]) + 1
    first = max(0, min(begin, end - size))
    starts = np.arange(first, max(end, min(size, len(track))) - size + 1, hop)
    lost, said = (np.cumsum(np.r_[0, flags]) for flags in (np.isnan(track).any((1, 2)), speech))
    return starts[
        (lost[starts + size] == lost[starts]) & (said[starts + size] - said[starts] >= size / 2)
    ]


def _starts(dataset: Dataset, split: str, config: Config) -> list[Ints]:
    size = config.data.window
    hop = size // 2 if config.data.overlap and split == "train" else size
    pairs = zip(getattr(dataset, split), dataset.speech[split], strict=True)
    return [window_starts(track, speech, size, hop) for track, speech in pairs]


def check(dataset: Dataset, config: Config) -> None:
    size = config.data.window
    covered = sum(
        np.diff(s, append=np.inf).clip(max=size).sum() for s in _starts(dataset, "train", config)
    )
    if not covered or covered / config.data.rate < config.data.min_seconds:
        seconds = covered / config.data.rate
        raise TooLittleData(
            f"{seconds:.1f} s of clean windows, of {config.data.min_seconds:g} s needed"
        )
    if not any(map(len, _starts(dataset, "validation", config))):
        raise TooLittleData("no clean window in the validation split")


def train(datasets: Sequence[Dataset], method: Method, workdir: Workdir) -> dict[int, Fitted]:
    """Every speaker's model for each N, with its validation PPMC in its notes."""
    config = method.config
    size = config.autoencoder.members_at_once or workdir.remember(
        "members_at_once", group_size(max(len(d.space.sensors) for d in datasets), config)
    )
    members = [(dataset, n) for dataset in datasets for n in config.mask.n]
    members.sort(key=lambda member: member[0].space.mean.shape)
    groups: list[tuple[tuple[Dataset, int], ...]] = []
    for _, alike in itertools.groupby(members, lambda member: member[0].space.mean.shape):
        groups += itertools.batched(alike, size, strict=False)
    # One shape for all groups, and so one compilation.
    lengths = {dataset: sum(map(len, dataset.train + dataset.validation)) for dataset in datasets}
    capacity = Padding().length(max(sum(lengths[d] for d in dict(group)) for group in groups))

    models = {}
    for number, group in enumerate(groups):
        data, specs = _pack(group, config, capacity)
        epochs = tuple((-(-specs.train_count // config.train.batch_size)).tolist())
        names = tuple(f"{dataset.name} N={n}" for dataset, n in group)
        task = autoencoder_task.task(config)
        trained = loop.train(
            task, Members(names, epochs, specs), data, config.train, workdir, number, len(groups)
        )
        for index, (dataset, n) in enumerate(group):
            arrays = trained.member(index)
            notes = {
                "N": n,
                "best step": int(trained.steps[index]),
                "validation PPMC": _validation_ppmc(arrays, dataset, method),
            }
            models[dataset, n] = arrays, notes
    return {n: [models[dataset, n] for dataset in datasets] for n in config.mask.n}


def group_size(sensors: int, config: Config) -> int:
    """On an accelerator, as many as fit, by the activations that a step keeps for its gradient."""
    memory = jax.local_devices()[0].memory_stats()
    if not memory:  # a CPU gains less from a larger group than it spends on members that stopped
        return max(1, jax.device_count() // 2)
    network = config.autoencoder
    dense, recurrent = (
        sum(network.encoder + network.decoder),
        sum(network.gru) + network.last_gru * sensors,
    )
    floats = 3 * sensors * dense + 30 * recurrent
    member_bytes = 4 * floats * config.train.batch_size * config.data.window
    fitting = 0.5 * memory["bytes_limit"] / member_bytes
    return jax.device_count() * 2 ** int(np.log2(max(1, fitting)))


def _flat_starts(dataset: Dataset, config: Config) -> tuple[Ints, Ints]:
    """The training and the validation windows, as rows of all the speaker's tracks end to end."""
    firsts = np.cumsum([0, *map(len, dataset.train + dataset.validation)])
    starts = _starts(dataset, "train", config) + _starts(dataset, "validation", config)
    rows = [own + first for own, first in zip(starts, firsts, strict=False)]
    return np.concatenate(rows[: len(dataset.train)]), np.concatenate(rows[len(dataset.train) :])


def _pack(
    group: Sequence[tuple[Dataset, int]], config: Config, capacity: int
) -> tuple[Tree, autoencoder_task.Spec]:
    """Each speaker's data once, padded to `capacity` frames, and where each member finds it."""
    tracks: list[Floats] = []
    starts: list[int] = []
    places: dict[Dataset, list[int]] = {dataset: [] for dataset, _ in group}
    for dataset, place in places.items():
        for rows in _flat_starts(dataset, config):
            place += [len(starts), len(rows)]
            starts += (rows + sum(map(len, tracks))).tolist()
        tracks += dataset.train + dataset.validation
    frames = np.nan_to_num(np.concatenate(tracks))
    data = {
        "frames": np.pad(frames, ((0, capacity - len(frames)), (0, 0), (0, 0))),
        "starts": np.resize(np.array(starts, np.int32), capacity // (config.data.window // 2)),
    }
    return data, autoencoder_task.Spec(*np.array([[n, *places[d]] for d, n in group], np.int32).T)


def _validation_ppmc(arrays: Tree, dataset: Dataset, method: Method) -> float:
    """With one, two and three sensors masked; the windows take the combinations in turn."""
    config = method.config
    size, sensors = config.data.window, len(dataset.space.sensors)
    pairs = zip(dataset.validation, _starts(dataset, "validation", config), strict=True)
    windows = [track[start : start + size] for track, starts in pairs for start in starts]
    filler = functools.partial(method.estimate, arrays)
    scores = []
    for count in range(1, min(MAX_MISSING, sensors - 1) + 1):
        combinations = np.random.default_rng(0).permutation(trials.combinations(sensors, count))
        total = min(_CHOICE_WINDOWS, len(windows) * len(combinations))
        tried = [
            trials.Trial(
                windows[n * len(windows) // total],
                tuple(combinations[n % len(combinations)]),
                slice(None),
            )
            for n in range(total)
        ]
        scores.append(metrics.nanmean(trials.run(filler, tried).ppmc(sensors), axis=None))
    return float(np.mean(scores))
