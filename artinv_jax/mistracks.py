"""Finds mistracks that carry no flag: zeros, frozen or detached sensors, and jumps.

The limits are physical, in mm and seconds, and lie well outside of what speech does: the fastest
tongue tip in the real recordings that they were checked on reaches 800 mm/s.
"""

import itertools
import warnings
from collections.abc import Sequence

import numpy as np

from artinv_jax.records import DROPPED_ROW_STEPS, Bools, Floats, Ints, Recording, runs

CAUSES = ("", "missing", "zeros", "frozen", "detached", "jump")
SOUND, MISSING, ZEROS, FROZEN, DETACHED, JUMP = range(len(CAUSES))

_FROZEN_S = 0.06
_HEAD_MM = 150  # no articulator is this far from the middle of the others
_REACH_MM = (30, 50)  # from a sensor's usual place; 8 times its median excursion, within these
_TOP_SPEED = 1000  # mm/s, over 8 ms
_SETTLED_SPEED = 300  # a mistrack lasts until the sensor is this slow again
_STEP_MM = 5  # within one sample, beyond what its neighbours move
_MARGIN_S = 0.016


def causes(recordings: Sequence[Recording], *, detect: bool = True) -> list[Ints]:
    """For each of one speaker's recordings, (frames, sensors) indices into `CAUSES`."""
    found: list[Ints] = [recording.missing.astype(np.int8) * MISSING for recording in recordings]
    if not detect:
        return found
    for recording, codes in zip(recordings, found, strict=True):
        for name in recording.articulators:
            column = recording.sensors.index(name)
            _mark_stuck(recording.positions[:, column], codes[:, column], recording.rate)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN slice")
        habits = _habits(recordings, found)
        for recording, codes in zip(recordings, found, strict=True):
            _mark_strays(recording, codes, habits)
    return found


def blanked(recording: Recording, codes: Ints) -> Recording:
    positions = recording.positions.copy()
    positions[codes != SOUND] = np.nan
    return Recording(recording.sensors, recording.times, positions)


def screened(recordings: Sequence[Recording], *, detect: bool = True) -> list[Recording]:
    """One speaker's recordings, missing wherever they are mistracked."""
    return list(map(blanked, recordings, causes(recordings, detect=detect)))


def _length(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...d,...d->...", vectors, vectors))


def _mark_stuck(track: Floats, codes: Ints, rate: float) -> None:
    still = _length(np.diff(track, axis=0)) == 0
    if not still.any():
        return
    spans = runs(still)
    lengths = spans[:, 1] - spans[:, 0]
    is_long = lengths >= _FROZEN_S * rate
    # Coarsely rounded data repeats itself by chance, and so needs a longer run to be frozen.
    chance = lengths[~is_long].sum() / max(len(still) - lengths[is_long].sum(), 1)
    is_zero = ~track[spans[:, 0]].any(1)
    for start, end in spans[is_long & (chance**lengths < 1e-9)]:
        codes[start + (start > 0) : end + 1] = FROZEN  # the value that is held was measured
    for start, end in spans[is_zero]:
        codes[start : end + 1] = ZEROS


def _habits(
    recordings: Sequence[Recording], found: Sequence[Ints]
) -> dict[str, tuple[Floats, float]]:
    """Each articulator's usual place, and how far from it it can be."""
    stride = 1 + sum(len(recording.times) for recording in recordings) // 20_000
    samples: dict[str, list[Floats]] = {}
    for recording, codes in zip(recordings, found, strict=True):
        for name in recording.articulators:
            sound = codes[::stride, recording.sensors.index(name)] == SOUND
            samples.setdefault(name, []).append(recording.midsagittal(name)[::stride][sound])
    points = {name: all_ for name, parts in samples.items() if len(all_ := np.concatenate(parts))}
    middle = np.median([np.median(own, 0) for own in points.values()], 0) if points else np.zeros(2)
    habits = {}
    for name, own in points.items():
        inside = own[_length(own - middle) < _HEAD_MM] if len(points) > 2 else own
        if len(inside):
            place = np.median(inside, 0)
            habits[name] = place, float(np.clip(8 * np.median(_length(inside - place)), *_REACH_MM))
        else:
            habits[name] = middle, float(_HEAD_MM)
    return habits


def _mark_strays(
    recording: Recording, codes: Ints, habits: dict[str, tuple[Floats, float]]
) -> None:
    names = [name for name in recording.articulators if name in habits]
    if not names:
        return
    columns = [recording.sensors.index(name) for name in names]
    places, reaches = (np.array(part) for part in zip(*(habits[n] for n in names), strict=True))
    offsets = recording.positions[:, columns, :2] - places
    offsets[codes[:, columns] != SOUND] = np.nan
    far = _length(offsets) > reaches
    if len(names) > 2 and (frames := far.any(1)).any():
        # What all sensors do together is the head, or another origin, and no mistrack.
        common = np.nanmedian(offsets[frames], 1, keepdims=True)
        far[frames] &= _length(offsets[frames] - common) > 0.7 * reaches

    rate = recording.rate
    lag = min(max(1, round(0.008 * rate)), len(offsets) - 1)
    speed = np.zeros(far.shape)
    speed[lag // 2 : lag // 2 - lag] = (
        _length(offsets[lag:] - offsets[:-lag])
        / (recording.times[lag:] - recording.times[:-lag])[:, None]
    )
    steps = np.diff(offsets, axis=0)
    sudden = np.zeros(far.shape, bool)
    sudden[1:-2] = _length(steps[1:-1] - (steps[2:] + steps[:-2]) / 2) > _STEP_MM
    adjacent = np.diff(recording.times) < DROPPED_ROW_STEPS / rate
    sudden[:-1] &= (_length(steps) > _STEP_MM) & adjacent[:, None]
    jumps = sudden | (speed > _TOP_SPEED)

    for index in np.flatnonzero((far | jumps).any(0)):
        own = codes[:, columns[index]]
        seeds = far[:, index] | jumps[:, index]
        zones = _grown(seeds, speed[:, index] > _SETTLED_SPEED, round(_MARGIN_S * rate))
        shifted = _shifted(offsets[:, index], zones, far[:, index], rate)
        for start, end in runs(zones | shifted):
            stray = far[start:end, index].any() and not jumps[start:end, index].any()
            cause = DETACHED if stray or far[start:end, index].sum() > 0.5 * rate else JUMP
            own[start:end][own[start:end] == SOUND] = cause


def _grown(seeds: Bools, unsettled: Bools, margin: int) -> Bools:
    """The seeds with the fast movement into and out of them, and a margin."""
    grown = np.zeros_like(seeds)
    for start, end in runs(seeds | unsettled):
        if seeds[start:end].any():
            grown[max(0, start - margin) : end + margin + 1] = True
    return grown


def _shifted(offsets: Floats, zones: Bools, far: Bools, rate: float) -> Bools:
    """The stretches between jumps that sit at a false level.

    Taking the jumps out leaves one continuous track; the true level is the one that puts it at
    the sensor's usual place.
    """
    shifted = np.zeros_like(zones)
    stretches = [(a, b) for a, b in runs(~zones) if np.isfinite(offsets[a:b]).any()]
    if len(stretches) < 2:
        return shifted
    levels = [np.zeros(2)]
    for (_, end), (start, _) in itertools.pairwise(stretches):
        steps = np.nan_to_num(np.diff(offsets[end - 1 : start + 1], axis=0))
        leaps = steps - np.median(steps, 0)
        jump = leaps[_length(leaps) > _STEP_MM / 2].sum(0)
        levels.append(levels[-1] + (0 if far[end:start].any() else jump))
    centres = np.array([np.nanmedian(offsets[a:b], 0) for a, b in stretches])
    lengths = np.array([b - a for a, b in stretches])
    drift = np.average(centres - levels, 0, lengths)
    errors = (
        levels
        - levels[int(np.argmin(_length(levels + drift) - 0.5 * _STEP_MM * lengths / lengths.sum()))]
    )
    for (start, end), centre, error in zip(stretches, centres, errors, strict=True):
        is_brief = end - start < 0.5 * rate
        if _length(error) > 0.8 * _STEP_MM and (
            is_brief or _length(centre - error) < _length(centre)
        ):
            shifted[start:end] = True
    return shifted
