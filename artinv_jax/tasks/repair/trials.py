"""Made-up gaps in held-out tracks, and the errors that a method makes in them."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from artinv_jax.core import metrics
from artinv_jax.core.records import Bools, Floats, Ints
from artinv_jax.runtime import batching

GAP_SECONDS = (0.05, 0.1, 0.25, 0.5, math.inf)  # the last is the whole recording
KNOTS_S = np.minimum(GAP_SECONDS, 2.0)  # from there on, a gap is as good as endless
LONGEST_S = 12  # longer recordings are tried in pieces
_FRAMES_AT_ONCE = 200_000


class Estimate(NamedTuple):
    """Z-scores shaped like the track, and good where it was missing."""

    mean: Floats
    deviation: Floats  # NaN from a method that knows none
    smoothed: Floats | None = None  # the linear smoother's fill, if the mean is a correction of it


type Filler = Callable[[Sequence[Floats]], list[Estimate]]


class Trial(NamedTuple):
    track: Floats
    sensors: tuple[int, ...]
    frames: slice

    def hidden(self) -> Bools:
        """(frames, sensors): the measured samples that this trial takes away."""
        hidden = np.zeros(self.track.shape[:2], bool)
        hidden[self.frames, self.sensors] = True
        return hidden & ~np.isnan(self.track[..., 0])

    def masked(self) -> Floats:
        return np.where(self.hidden()[..., None], np.nan, self.track)


@dataclasses.dataclass(frozen=True, eq=False)
class Outcome:
    """The hidden samples of many trials end to end, each (samples, coordinates) in z-scores."""

    sensor: Ints  # (samples,)
    truth: Floats
    mean: Floats
    deviation: Floats
    smoothed: Floats  # the mean again, for a method that corrects no smoother

    def ppmc(self, sensors: int) -> Floats:
        """(sensors, coordinates), each over all of its samples pooled; NaN if it had none."""
        own = (self.sensor == sensor for sensor in range(sensors))
        return np.array([metrics.ppmc(self.mean[rows], self.truth[rows]) for rows in own])


def combinations(sensors: int, count: int, most: int = 70) -> list[tuple[int, ...]]:
    """All choices of `count` sensors, as there are for up to eight; else `most` at random."""
    if math.comb(sensors, count) <= most:
        return list(itertools.combinations(range(sensors), count))
    rng, chosen = np.random.default_rng(0), set[tuple[int, ...]]()
    while len(chosen) < most:
        chosen.add(tuple(sorted(rng.permutation(sensors)[:count].tolist())))
    return sorted(chosen)


def pieces(tracks: Sequence[Floats], rate: float) -> list[Floats]:
    return [
        piece
        for track in tracks
        for piece in np.array_split(track, math.ceil(len(track) / (LONGEST_S * rate)))
    ]


def single_gaps(tracks: Sequence[Floats], seconds: float, rate: float, count: int) -> list[Trial]:
    """About `count` trials of one gap in one sensor, within the middle 60% of a track.

    The whole of a track is hidden once for each sensor. The same arguments give the same trials.
    """
    tracks = pieces(tracks, rate)
    sensors = range(tracks[0].shape[1])
    if math.isinf(seconds):
        tracks = tracks[:: math.ceil(len(tracks) * len(sensors) / count)]
        return [Trial(track, (sensor,), slice(None)) for track in tracks for sensor in sensors]
    length, rng = max(1, round(seconds * rate)), np.random.default_rng(0)
    tracks = [track for track in tracks if 0.6 * len(track) >= length + 1]
    trials = []
    for number in range(count if tracks else 0):
        track = tracks[number // len(sensors) % len(tracks)]
        start = int(rng.integers(round(0.2 * len(track)), round(0.8 * len(track)) - length + 1))
        trials.append(Trial(track, (number % len(sensors),), slice(start, start + length)))
    return trials


def run(method: Filler, trials: Sequence[Trial]) -> Outcome:
    parts = [(np.empty(0, int), *np.empty((4, 0, trials[0].track.shape[2] if trials else 2)))]
    for batch in batching.in_groups(trials, lambda trial: len(trial.track), _FRAMES_AT_ONCE):
        for trial, estimate in zip(batch, method([trial.masked() for trial in batch]), strict=True):
            hidden = trial.hidden()
            own = (trial.track, *(estimate.mean if e is None else e for e in estimate))
            parts.append((np.nonzero(hidden)[1], *(e[hidden] for e in own)))
    return Outcome(*map(np.concatenate, zip(*parts, strict=True)))
