"""What artinv holds in memory, whichever file it came from."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from artinv_jax.core.errors import InputError

type Floats = npt.NDArray[np.floating]
type Ints = npt.NDArray[np.integer]
type Bools = npt.NDArray[np.bool_]

TRACT_VARIABLES = ("LA", "LP", "JA", "TTCL", "TTCD", "TMCL", "TMCD", "TBCL", "TBCD")
AXES = "xyz"
# What `invert` can write beside the movements, with its unit.
OTHER_COLUMNS = {"speech": "", "pitch": "Hz", "periodicity": "", "loudness": "dB"}
SILENCES = frozenset({
    "", "#", "sil", "silence", "sp", "pau", "h#", "breath", "<sil>", "{sl}", "<p:>", "<p>", "<eps>",
})  # fmt: skip
FRAME_RATE = 100  # of inverted tract variables
_DROPPED_ROW_STEPS = 1.6  # rows that many usual steps apart have lost one between them
_REFERENCE_SENSORS = frozenset({"UI", "BN", "NOSE", "NASION"})
_SENSOR_RATES_HZ = (10, 5000)
_FAR_MM = 1e12  # beyond it, a number is some program's mark for no value


def is_reference(sensor: str) -> bool:
    """Whether a sensor of this name is fixed to the skull instead of an articulator."""
    return sensor in _REFERENCE_SENSORS or sensor.startswith("REF")


def _rate_of(times: Floats) -> float:
    """Frames a second. Neither rounded timestamps nor dropped rows bias it."""
    steps = np.diff(times) if len(times) > 1 else np.array([1 / FRAME_RATE])
    return round(float(1 / steps[steps < _DROPPED_ROW_STEPS * np.median(steps)].mean()), 9)


def dropped_after(times: Floats, rate: float) -> Ints:
    """The rows after which at least one is absent."""
    return np.flatnonzero(np.diff(times) >= _DROPPED_ROW_STEPS / rate)


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    """Named sensors over time.

    Attributes:
        sensors: Upper-case names.
        times: (frames,) seconds on the audio's clock, rising.
        positions: (frames, sensors, 2 or 3) mm: x anterior, y up, then z left if it was
            recorded. A missing sample is NaN.
    """

    sensors: tuple[str, ...]
    times: Floats
    positions: Floats

    @functools.cached_property
    def rate(self) -> float:
        return _rate_of(self.times)

    @property
    def duration(self) -> float:
        return len(self.times) / self.rate

    @property
    def missing(self) -> Bools:
        """(frames, sensors): where any coordinate is missing."""
        return np.logical_or.reduce([np.isnan(axis) for axis in self.positions.transpose(2, 0, 1)])

    @property
    def dropped(self) -> Floats:
        """(spans, 2) seconds for which the file has no rows: a gap in every sensor."""
        before = dropped_after(self.times, self.rate)
        return np.column_stack([self.times[before] + 1 / self.rate, self.times[before + 1]])

    @property
    def articulators(self) -> tuple[str, ...]:
        return tuple(name for name in self.sensors if not is_reference(name))

    def select(self, sensors: Sequence[str]) -> Recording:
        """These sensors in this order; one that was not recorded is missing throughout."""
        if tuple(sensors) == self.sensors:
            return Recording(self.sensors, self.times, self.positions.astype(float))
        frames, _, dimensions = self.positions.shape
        positions = np.full((frames, len(sensors), dimensions), np.nan)
        for column, name in enumerate(sensors):
            if name in self.sensors:
                positions[:, column] = self.positions[:, self.sensors.index(name)]
        return Recording(tuple(sensors), self.times, positions)

    def midsagittal(self, sensor: str) -> Floats:
        """(frames, 2): one sensor's x and y."""
        return self.positions[:, self.sensors.index(sensor), :2]


def validated(recording: Recording, source: Path | str) -> Recording:
    """The checks that every reader's result passes. Absurd positions become missing."""
    sensors, times, positions = recording.sensors, recording.times, recording.positions
    if positions.shape not in [(len(times), len(sensors), dimensions) for dimensions in (2, 3)]:
        raise InputError(
            source,
            f"positions have shape {positions.shape}; expected "
            f"({len(times)} frames, {len(sensors)} sensors, 2 or 3 coordinates)",
        )
    if len(times) < 2:
        raise InputError(source, f"holds {len(times)} frames; a recording needs at least 2")
    if repeated := sorted({name for name in sensors if sensors.count(name) > 1}):
        raise InputError(source, f"names a sensor twice: {', '.join(repeated)}")
    if not np.isfinite(times).all():
        raise InputError(source, f"frame {np.argmin(np.isfinite(times)) + 1} has no time")
    recording = Recording(sensors, times := _unrounded(times), positions)
    if (stalled := np.flatnonzero(np.diff(times) <= 0)).size:
        frame = stalled[0] + 1
        raise InputError(
            source,
            f"times must rise, but frame {frame + 1} is at {times[frame]:g} s, "
            f"after {times[frame - 1]:g} s",
        )
    if not _SENSOR_RATES_HZ[0] <= (rate := recording.rate) <= _SENSOR_RATES_HZ[1]:
        raise InputError(source, f"its times give {rate:.3g} frames a second; check their unit")
    if times[-1] - times[0] > 60 + 10 * len(times) / rate:
        raise InputError(source, f"its times jump by {np.diff(times).max():g} s")
    return Recording(sensors, times, np.where(np.abs(positions) < _FAR_MM, positions, np.nan))


def _unrounded(times: Floats) -> Floats:
    """An even clock, if times were saved with so few decimals that many repeat; else `times`."""
    steps, frames = np.diff(times), np.arange(len(times))
    if (steps == 0).mean() < 0.05 or (steps < 0).any() or len(times) < 20:
        return times
    even = np.polyval(np.polyfit(frames, times, 1), frames)
    return (
        even if np.abs(even - times).max() < steps[steps > 0].min(initial=np.inf) < 0.2 else times
    )


@dataclasses.dataclass(frozen=True, eq=False)
class Trajectories:
    """Named variables over time: `trajectories["LA"]` is one column of `values`."""

    names: tuple[str, ...]
    times: Floats  # (frames,) seconds
    values: Floats  # (frames, variables)
    unit: str = "own"  # or "mm", or "z" for standard deviations about the speaker's mean

    def __getitem__(self, name: str) -> Floats:
        return self.values[:, self.names.index(name)]

    @functools.cached_property
    def rate(self) -> float:
        return _rate_of(self.times)

    def select(self, names: Sequence[str]) -> Trajectories:
        """These variables in this order; one that it lacks is missing throughout."""
        absent = np.full((len(self.times), 1), np.nan, self.values.dtype)
        columns = [self.names.index(name) if name in self.names else -1 for name in names]
        values = np.hstack([self.values, absent])[:, columns]
        return Trajectories(tuple(names), self.times, values, self.unit)

    def beside(self, columns: Mapping[str, npt.NDArray]) -> Trajectories:
        values = np.column_stack([self.values, *columns.values()])
        return Trajectories((*self.names, *columns), self.times, values, self.unit)

    def with_dropped_rows(self) -> tuple[Trajectories, Ints]:
        """With a row of NaN wherever rows were dropped, and the places of its own rows."""
        before = dropped_after(self.times, self.rate)
        times = np.insert(self.times, before + 1, self.times[before] + 1 / self.rate)
        values = np.insert(self.values, before + 1, np.nan, axis=0)
        rows = np.arange(len(self.times))
        gapped = Trajectories(self.names, times, values, self.unit)
        return gapped, rows + np.searchsorted(before, rows)


class Example(NamedTuple):
    """Speech beside what was measured during it, to train on."""

    samples: Floats
    sample_rate: float
    targets: Trajectories  # any named columns, on the audio's clock
    speaker: str = "speaker"
    split: str | None = None  # train, validation or test; by default 8, 1 and 1 of every 10


type Columns = dict[str, npt.NDArray]  # a table, as `pandas.DataFrame` takes it


class Segment(NamedTuple):
    """A labelled stretch of time, in seconds."""

    start: float
    end: float
    label: str


def spoken(labels: Sequence[Segment]) -> list[Segment]:
    return [label for label in labels if label.label.lower() not in SILENCES]


def runs(mask: Bools) -> Ints:
    """(runs, 2): the start and the exclusive end of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def within(spans: Floats | None, times: Floats, margin: float = 0) -> Bools:
    """Which `times` lie within `margin` of one of the (spans, 2) seconds; all, if that is None."""
    if spans is None:
        return np.ones(np.shape(times), bool)
    starts, ends = np.sort(spans, 0).T
    return np.searchsorted(starts - margin, times, "right") > np.searchsorted(
        ends + margin, times, "right"
    )
