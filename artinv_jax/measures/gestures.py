"""Constriction gestures, and their landmarks as MVIEW's `findgest` defines them.

A signal is cut at its turning points into movements, and a gesture is a closing movement with the
release that follows it. A movement starts and ends where its speed crosses a share of its peak.
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from artinv_jax.core.records import Columns, Floats, Ints, Trajectories
from artinv_jax.dsp import gaps, lowpass
from artinv_jax.dsp.resample import resample

RATE = 250.0  # at which all is measured, whatever the recording's own
THRESHOLD = 0.2
LANDMARKS = ("onset_s", "target_s", "maximum_s", "release_s", "offset_s")
_LEAST = {"mm": 1.0, "z": 0.3}  # a smaller movement is none
_CUTOFFS_HZ = np.array([30, lowpass.VELOCITY_HZ, 15, 11.5, 9, 7])
_USUAL = 1  # of these
_NOISE_SHARE = 0.02  # of a movement's peak speed, that a filter may let through
_LEAST_CYCLES = 1.3  # of the cutoff in a movement, for the filter not to slow it
_CLEAR_S = 0.012  # between a peak and a gap, for the peak not to lie in the gap
_PROTRUSIONS = ("LP",)  # whose gestures are maxima


@dataclasses.dataclass(frozen=True, eq=False)
class Signal:
    """A variable, or a sensor's coordinates, at `RATE`."""

    name: str
    times: Floats
    values: Floats  # (frames, coordinates), NaN in gaps
    noise: float  # as a deviation for each root of a hertz
    unit: str

    @functools.cached_property
    def missing(self) -> np.ndarray:
        return np.isnan(self.values.sum(1))

    @functools.cached_property
    def usual(self) -> Floats:
        """Low-passed, with smooth lines across its gaps."""
        return self.lowpassed(_CUTOFFS_HZ[_USUAL])

    @functools.cached_property
    def _bridged(self) -> Floats:
        return gaps.bridge(self.values, RATE)

    def lowpassed(self, hz: float) -> Floats:
        return np.stack([lowpass.filtered(axis, RATE, hz) for axis in self._bridged.T], 1)

    def opening(self) -> Floats:
        """(frames,) least at a constriction: a sensor's place along its main direction."""
        if self.values.shape[1] == 1:
            return self.usual[:, 0] * (-1 if self.name in _PROTRUSIONS else 1)
        direction = np.linalg.eigh(np.cov(self.usual.T))[1][:, -1]
        closes_upwards = self.name != "UL"
        return self.usual @ direction * (-1 if (direction[1] > 0) == closes_upwards else 1)


def signals(track: Trajectories, columns: dict[str, list[str]]) -> list[Signal]:
    """One for each name in `columns`, from those of the track, if it was measured at all."""
    if len(track.times) < 8:
        return []
    times = np.arange(track.times[0], track.times[-1] + 1e-9, 1 / RATE)
    values = resample(track.times, track.values, times)
    # A fifth difference holds next to nothing of speech, and 252 times white noise's variance.
    rough = np.sort(np.abs(np.diff(track.values[: 2**16], 5, axis=0)), 0)
    median = rough[np.isfinite(rough).sum(0) // 2, range(len(track.names))]
    noise: Floats = np.nan_to_num(median) / 0.6745 / np.sqrt(252 * track.rate / 2)
    places = {name: [track.names.index(c) for c in own] for name, own in columns.items()}
    found = (
        Signal(n, times, values[:, p], float(noise[p].max()), track.unit) for n, p in places.items()
    )
    return [signal for signal in found if (~signal.missing).sum() > 1]


class _Movements(NamedTuple):
    """Places are in frames, and NaN where a gap or the recording's edge hides them."""

    start: Floats
    peak: Ints
    end: Floats
    peak_speed: Floats


def find(signal: Signal, threshold: float = THRESHOLD, least: float | None = None) -> Columns:
    """A row a gesture. `least` is the smallest movement, in the signal's unit."""
    opening, blur = signal.opening(), signal.noise * np.sqrt(_CUTOFFS_HZ[_USUAL])
    least = least or _LEAST.get(signal.unit, _LEAST["z"] * float(opening.std()))
    turns = _turning_points(opening, max(least, 10 * blur, 1e-9))
    turns = turns[int(len(turns) > 1 and opening[turns[0]] < opening[turns[1]]) :]
    turns = turns[: len(turns) - 1 + len(turns) % 2]  # from open to open
    if len(turns) < 3:
        return _table(signal, *np.empty((6, 2, 0)))
    positions, speed = _denoised(signal, opening, turns)
    moves = _movements(signal, speed, turns, threshold)
    if positions.shape[1] == 1:
        maximum = _bottoms(opening, moves.peak, 3 * blur + 0.02 * np.abs(np.diff(opening[turns])))
    else:
        maximum = _bottoms(speed, moves.peak, 0.03 * speed[moves.peak])
    maximum = np.fmin(np.fmax(maximum, moves.end[::2]), moves.start[1::2])
    # In a gap between the two peaks the constriction may have been tighter.
    maximum[holds(signal.missing, moves.peak[::2], moves.peak[1::2])] = np.nan

    def at(places: Floats) -> Floats:
        return np.stack([np.interp(places, np.arange(len(a)), a) for a in positions.T], 1)

    start, peak, end, peak_speed = np.array(moves, float).reshape(4, -1, 2).swapaxes(1, 2)
    amplitude = [np.linalg.norm(at(own) - at(maximum), axis=1) for own in (start[0], end[1])]
    peak = np.where(np.isnan(peak_speed), np.nan, peak)
    table = _table(signal, start, peak, end, peak_speed, np.array(amplitude), maximum[None])
    is_seen = np.isfinite(peak_speed).any(0)
    return {name: column[is_seen] for name, column in table.items()}


def velocities(positions: Floats) -> Floats:
    """Central differences. On a short track, `np.gradient` spends ten times this on its checks."""
    steps = (positions[1:] - positions[:-1]) * (RATE / 2)
    return np.concatenate([2 * steps[:1], steps[1:] + steps[:-1], 2 * steps[-1:]])


def holds(mask: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Whether any frame from each `first` to its `last` is true; not if either is NaN."""
    if not mask.any():
        return np.zeros(np.shape(first), bool)
    before, known = np.concatenate([[0], np.cumsum(mask)]), np.isfinite(first + last)
    low, high = (
        np.nan_to_num(own).clip(0, len(mask)).astype(int) for own in (first, np.ceil(last) + 1)
    )
    return known & (before[high] > before[low])


def _table(
    signal: Signal,
    start: Floats,
    peak: Floats,
    end: Floats,
    speed: Floats,
    amplitude: Floats,
    maximum: Floats,
) -> Columns:
    """Each argument has a row for the closing movements, and one for the releases."""
    places = start[0], end[0], maximum[0], start[1], end[1]
    table = {n: signal.times[0] + own / RATE for n, own in zip(LANDMARKS, places, strict=True)}
    for side, prefix in enumerate(("", "release_")):
        table |= {
            f"{prefix}amplitude": amplitude[side],
            f"{prefix}peak_velocity": speed[side],
            f"{prefix}stiffness": speed[side] / np.maximum(amplitude[side], 1e-12),
            f"{prefix}peak_velocity_s": signal.times[0] + peak[side] / RATE,
        }
    return table


def _turning_points(x: Floats, least: float) -> Ints:
    """Maxima and minima in turn, each `least` or more from the one before."""
    rising = np.diff(x) > 0
    extremes = np.concatenate([[0], np.flatnonzero(rising[1:] != rising[:-1]) + 1, [len(x) - 1]])
    values, turns = x[extremes].tolist(), []
    low = high = direction = 0
    for n, value in enumerate(values):
        high, low = n if value > values[high] else high, n if value < values[low] else low
        if direction >= 0 and values[high] - value >= least:
            turns.append(high)
            direction, low = -1, n
        elif direction <= 0 and value - values[low] >= least:
            turns.append(low)
            direction, high = 1, n
    return extremes[[*turns, high if direction > 0 else low]]


def _denoised(signal: Signal, opening: Floats, turns: Ints) -> tuple[Floats, Floats]:
    """Positions and speed, each movement through the lightest filter that its noise allows.

    No filter is so heavy that it would slow the movement, or smear its neighbours into it.
    """
    owner = np.searchsorted(turns[1:-1], np.arange(len(opening)), "right")
    peaks = np.maximum.reduceat(np.abs(np.diff(opening)) * RATE, turns[:-1])[:, None]
    seconds: Floats = np.pi / 2 * np.abs(np.diff(opening[turns]))[:, None] / peaks
    beside = np.concatenate([seconds[:1], seconds, seconds[-1:]])
    seconds = np.minimum(seconds, 1.4 * np.minimum(beside[:-2], beside[2:]))
    is_noisy = 2 * np.pi * signal.noise * np.sqrt(_CUTOFFS_HZ**3 / 3) > _NOISE_SHARE * peaks
    levels = (is_noisy[:, :-1] & (seconds * _CUTOFFS_HZ[1:] > _LEAST_CYCLES)).sum(1)
    positions, velocity = np.empty((2, *signal.values.shape))
    for level in set(levels.tolist()):
        smooth = signal.usual if level == _USUAL else signal.lowpassed(_CUTOFFS_HZ[level])
        chosen = (levels == level)[owner, None]
        np.copyto(positions, smooth, where=chosen)
        np.copyto(velocity, velocities(smooth), where=chosen)
    return positions, np.sqrt(np.einsum("fa,fa->f", velocity, velocity))


def _movements(signal: Signal, speed: Floats, turns: Ints, threshold: float) -> _Movements:
    frames, last = np.arange(len(speed)), len(speed) - 1
    peak = _first_of(np.maximum, speed[: turns[-1] + 1], turns[:-1])
    # A scalar's speed is zero where it turns. A sensor's may not be, as it rounds a bend.
    floors = np.zeros(len(turns))
    if signal.values.shape[1] > 1:
        floors[1:-1] = np.minimum.reduceat(speed, peak)[:-1]
        turns = np.concatenate([turns[:1], _first_of(np.minimum, speed, peak)[:-1], turns[-1:]])
    sides = np.column_stack([floors[:-1], floors[1:]])
    limits = sides + threshold * (speed[peak, None] - sides)
    halves = np.column_stack([turns[:-1], peak]).ravel()
    is_slow = speed < limits.ravel()[np.searchsorted(halves[1:], frames, "right")]
    is_slow[turns[(turns > 0) & (turns < last)]] = True
    before = np.maximum.accumulate(np.where(is_slow, frames, -1))[peak]
    after = np.minimum.accumulate(np.where(is_slow, frames, last + 1)[::-1])[::-1][peak]

    def crossing(slow: Ints, inwards: int, limit: Floats) -> Floats:
        low, high = speed[slow.clip(0, last)], speed[(slow + inwards).clip(0, last)]
        place = slow + inwards * ((limit - low) / np.maximum(high - low, 1e-12)).clip(0, 1)
        in_gap = holds(signal.missing, np.minimum(place, peak), np.maximum(place, peak))
        return np.where((slow < 0) | (slow > last) | in_gap | is_hidden, np.nan, place)

    clear = _CLEAR_S * RATE
    is_hidden = holds(signal.missing, peak - clear, peak + clear) | (peak % last == 0)
    start, end = crossing(before, 1, limits[:, 0]), crossing(after, -1, limits[:, 1])
    return _Movements(start, peak, end, np.where(is_hidden, np.nan, speed[peak]))


def _first_of(extreme: np.ufunc, values: Floats, starts: Ints) -> Ints:
    """Where each stretch, from one of `starts` to the next, has its extreme."""
    frames = np.arange(len(values))
    best = extreme.reduceat(values, starts)[np.searchsorted(starts[1:], frames, "right")]
    return np.minimum.reduceat(np.where(values == best, frames, len(values) - 1), starts)


def _bottoms(values: Floats, peaks: Ints, tolerance: Floats) -> Floats:
    """The middle of the lowest values between each pair of peaks: a hold has no one minimum."""
    frames = np.arange(len(values))
    limits = np.minimum.reduceat(values, peaks) + np.minimum(tolerance, np.roll(tolerance, -1))
    weights = np.sqrt((limits[np.searchsorted(peaks[1:], frames, "right")] - values).clip(0))
    return (np.add.reduceat(weights * frames, peaks) / np.add.reduceat(weights, peaks))[::2]
