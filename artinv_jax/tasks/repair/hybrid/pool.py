"""Training examples for the hybrid: tracks with made-up gaps, filled by the linear smoother.

The smoother needs float64 and LAPACK, so the examples are made once, on the host.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from artinv_jax.core.records import Bools, Floats
from artinv_jax.dsp.resample import resample
from artinv_jax.tasks.repair import linear, trials
from artinv_jax.tasks.repair.hybrid.network import freedom, reaches
from artinv_jax.tasks.repair.hybrid.settings import Config
from artinv_jax.training.task import Tree

_WHOLE_SENSORS = (0.36, 0.34, 0.1, 0.16, 0.04)  # the chance that 0, 1, ... are missing throughout
_GAP_SECONDS = (0.045, 0.8)
_SHAPE_FRAMES, _SHAPE_EXAMPLES = 2**20, 2**14


class Pool(NamedTuple):
    """Examples end to end. Half precision is a thousandth of a z-score, and halves the memory."""

    filled: Tree  # (frames, sensors, coordinates)
    residual: Tree  # the same shape: the truth less `filled` in the made-up gaps, else NaN
    freedom: Tree  # (frames, sensors)
    ends: Tree  # (examples,) the frame after each


def make(
    tracks: Sequence[Floats], table: Floats, frames: int, config: Config, *, training: bool
) -> Pool:
    """At least `frames` of examples. A larger pool starts with the smaller one."""
    rate, seed = config.data.rate, config.train.seed if training else 0
    pieces = trials.pieces(tracks, rate)

    def shuffled_copies() -> Iterator[Floats]:
        for copy in itertools.count():
            yield from (
                pieces[n] for n in np.random.default_rng([seed, 0, copy]).permutation(len(pieces))
            )

    def example(number: int, truth: Floats) -> Pool:
        rng = np.random.default_rng([seed, 1 + training, number])
        if training:
            truth = _warped(truth, np.exp(rng.uniform(-1, 1) * config.hybrid.time_warp))
        hidden = _made_up_gaps(rng, len(truth), truth.shape[1], rate)
        masked = np.where(hidden[..., None], np.nan, truth)
        filled = linear.fill(table, masked)
        residual = np.where(hidden[..., None], truth - filled, np.nan)
        free = freedom(*reaches(np.isnan(masked[..., 0])), rate)
        filled, residual, free = (array.astype(np.float16) for array in (filled, residual, free))
        return Pool(filled, residual, free, np.array([len(truth)]))

    examples, total = [], 0
    for made in itertools.starmap(example, enumerate(shuffled_copies())):  # threads only slow it
        examples.append(made)
        total += len(made.filled)
        if total >= frames:
            break
    pool = Pool(*map(np.concatenate, zip(*examples, strict=True)))
    return pool._replace(ends=np.cumsum(pool.ends, dtype=np.int32))


def padded(pool: Pool) -> Pool:
    """In one of a few shapes, so that speakers share a compilation. The padding is never drawn."""
    spare = -len(pool.filled) % _SHAPE_FRAMES
    arrays = (np.pad(own, [(0, spare)] + [(0, 0)] * (own.ndim - 1)) for own in pool[:3])
    return Pool._make([*arrays, np.pad(pool.ends, (0, -len(pool.ends) % _SHAPE_EXAMPLES), "edge")])


def _warped(track: Floats, speed: float) -> Floats:
    frames = np.arange(len(track), dtype=float)
    return resample(frames, track, np.arange(0, len(track) - 1, speed)) if len(track) > 2 else track


def _made_up_gaps(rng: np.random.Generator, frames: int, sensors: int, rate: float) -> Bools:
    hidden = np.zeros((frames, sensors), bool)
    whole = min(int(rng.choice(len(_WHOLE_SENSORS), p=_WHOLE_SENSORS)), sensors - 1)
    hidden[:, rng.permutation(sensors)[:whole]] = True
    for _ in range(1 + rng.poisson(frames / rate * (0.7 if whole else 5))):
        length = max(1, round(rate * np.exp(rng.uniform(*np.log(_GAP_SECONDS)))))
        count = 1
        if not whole and rng.random() < 0.12:
            count = min(sensors, int(rng.choice([2, 2, 3, sensors - 1, sensors, sensors])))
            length *= 3 if rng.random() < 0.15 else 1
        start = int(rng.integers(1 - length, frames))
        hidden[max(start, 0) : start + length, rng.permutation(sensors)[:count]] = True
    return hidden
