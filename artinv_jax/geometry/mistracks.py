"""Finds mistracks that carry no flag: zeros, frozen or detached sensors, and jumps.

The limits are physical, in mm and seconds, and lie well outside of what speech does: the fastest
tongue tip in the real recordings that they were checked on reaches 800 mm/s.
"""

from collections.abc import Sequence

import numpy as np

from artinv_jax.core.records import Bools, Floats, Ints, Recording, dropped_after, runs
from artinv_jax.geometry import habits as habits_of
from artinv_jax.geometry import jumps
from artinv_jax.geometry.habits import Habits, length

# The last two are doubts: their samples are listed and not learnt from, but never replaced.
CAUSES = ("", "missing", "zeros", "frozen", "detached", "jump", "marked", "detached", "jump")
SOUND, MISSING, ZEROS, FROZEN, DETACHED, JUMP, MARKED, PERHAPS_DETACHED, PERHAPS_JUMP = range(9)

_FROZEN_S = 0.06
_SETTLED_SPEED = 300  # mm/s; a sensor that flies off is false until it is this slow again
_STRANGE_MM, _STRANGE_DEVIATIONS = 18, 7  # from its place, and from where the others put it
_OFF_MM = 30  # from both, it has come off, however far it usually goes
_WITNESS_REACH = 0.6  # further off, a sensor would throw suspicion on its neighbours
_OTHER_ORIGIN_MM = 10


def causes(
    recordings: Sequence[Recording], *, detect: bool = True, habits: Habits | None = None
) -> list[Ints]:
    """For each of one speaker's recordings, (frames, sensors) indices into `CAUSES`.

    With a model's `habits`, each verdict rests on that recording alone. Without, on all of them.
    """
    found: list[Ints] = [recording.missing.astype(np.int8) * MISSING for recording in recordings]
    if not detect:
        return found
    for recording, codes in zip(recordings, found, strict=True):
        for name in recording.articulators:
            column = recording.sensors.index(name)
            _mark_stuck(recording.positions[:, column], codes[:, column], recording.rate)
    sound = list(map(blanked, recordings, found, strict=True))
    for axes in {each.positions.shape[2] for each in sound}:
        alike = [n for n, each in enumerate(sound) if each.positions.shape[2] == axes]
        known = habits or habits_of.estimate([sound[n] for n in alike])
        for n in alike:
            rest = list(sound[n].articulators)
            if known.place.shape[1] == axes and set(rest) & set(known.sensors):
                _mark_strays(sound[n], found[n], known)
                rest = [name for name in rest if name not in known.sensors]
            if rest:
                _mark_strays(sound[n], found[n], habits_of.estimate([sound[n].select(rest)]))
    return found


def blanked(recording: Recording, codes: Ints) -> Recording:
    if not codes.any():
        return recording
    positions = recording.positions.copy()
    positions[codes != SOUND] = np.nan
    return Recording(recording.sensors, recording.times, positions)


def screened(recordings: Sequence[Recording], *, detect: bool = True) -> list[Recording]:
    """One speaker's recordings, missing wherever they are mistracked or in doubt."""
    return list(map(blanked, recordings, causes(recordings, detect=detect), strict=True))


def _mark_stuck(track: Floats, codes: Ints, rate: float) -> None:
    still = length(np.diff(track, axis=0)) == 0
    if not still.any():
        return
    spans = runs(still)
    lengths = spans[:, 1] - spans[:, 0]
    is_long = lengths >= _FROZEN_S * rate
    # Coarsely rounded data repeats itself by chance, and so needs a longer run to be frozen.
    chance = lengths[~is_long].sum() / max(len(still) - int(lengths[is_long].sum()), 1)
    is_zero = ~track[spans[:, 0]].any(1)
    for start, end in spans[is_long & (chance**lengths < 1e-9)]:
        codes[start + (start > 0) : end + 1] = FROZEN  # the value that is held was measured
    for start, end in spans[is_zero]:
        codes[start : end + 1] = ZEROS


def _mark_strays(recording: Recording, codes: Ints, habits: Habits) -> None:
    offsets, rate = _offsets(recording, habits), recording.rate
    distance = length(offsets)
    is_adjacent = np.ones(len(offsets) - 1, bool)
    is_adjacent[dropped_after(recording.times, rate)] = False
    leaps = {
        sensor: jumps.find(offsets[:, sensor], is_adjacent, rate)
        for sensor in np.flatnonzero(_may_jump(offsets, rate)).tolist()
    }
    has_jumps = np.array([bool(leaps.get(sensor)) for sensor in range(len(habits.sensors))])
    suspects = has_jumps | (distance > _STRANGE_MM).any(0) | np.isin(habits.sensors, habits.torn)
    if not suspects.any():
        return
    far = distance > habits.reach
    if len(habits.sensors) > 2 and (frames := far.any(1)).any():
        # What all sensors do together is the head, and no mistrack.
        common = habits_of.medians(offsets[frames].swapaxes(0, 1))[:, None]
        is_outvoted = np.isfinite(distance[frames]).sum(1, keepdims=True) < 3
        far[frames] &= is_outvoted | (length(offsets[frames] - common) > 0.7 * habits.reach)

    # At first no sensor that jumps is a witness; then its stretches that were found sound are.
    verdicts = np.where(has_jumps | far, JUMP, SOUND)
    for _ in range(1 + (has_jumps.any() and suspects.sum() > 1)):
        witnesses = (verdicts == SOUND) & (distance < _WITNESS_REACH * habits.reach)
        verdicts = np.zeros_like(verdicts)
        for sensor in np.flatnonzero(suspects).tolist():
            misfit, usual = habits.misfit(offsets, witnesses, sensor)
            own = offsets[:, sensor], misfit, usual, far[:, sensor], leaps.get(sensor, [])
            verdicts[:, sensor] = _verdict(*own, rate, habits.is_certain)
    verdicts[:, np.isin(habits.sensors, habits.torn)] = PERHAPS_DETACHED
    for sensor, name in enumerate(habits.sensors):
        if name in recording.sensors:
            column = codes[:, recording.sensors.index(name)]
            np.copyto(column, verdicts[:, sensor], "unsafe", column == SOUND)


def _offsets(recording: Recording, habits: Habits) -> Floats:
    """(frames, the habits' sensors, coordinates) from their places, whatever the origin."""
    offsets = recording.select(habits.sensors).positions - habits.place
    typical = habits_of.medians(offsets[:: 1 + len(offsets) // 32])
    typical = typical[np.isfinite(typical[:, 0])]
    if len(typical) > 2 and (length(typical) > _OTHER_ORIGIN_MM).all():
        offsets -= np.median(typical, 0)
    return offsets


def _may_jump(offsets: Floats, rate: float) -> Bools:
    """(sensors,) by a test that is cheap, and that nearly every sound track passes."""
    lag = min(max(1, round(0.008 * rate)), len(offsets) - 1)
    moves = offsets[lag:] - offsets[:-lag]
    swerves = length(np.nan_to_num(moves[lag:]) - np.nan_to_num(moves[:-lag])) > 0.7 * jumps.STEP_MM
    return np.logical_or(swerves.any(0), (length(moves) > jumps.TOP_SPEED * lag / rate).any(0))


def _verdict(
    offsets: Floats,
    misfit: Floats,
    usual: Floats,
    far: Bools,
    leaps: list[jumps.Jump],
    rate: float,
    is_placed: bool,
) -> Ints:
    """(frames,) causes of one sensor."""
    measured = np.flatnonzero(~np.isnan(offsets[:, 0]))
    if not is_placed and far[measured[:1]].any() and not far[measured].all():
        # A sensor that falls off early has its usual place on the false side.
        return np.full(len(far), PERHAPS_DETACHED)
    deviations = length(misfit @ np.linalg.inv(np.linalg.cholesky(usual)).T)
    is_strange = (length(offsets) > _STRANGE_MM) & (deviations > _STRANGE_DEVIATIONS)
    speed = length(np.gradient(offsets, axis=0)) * rate
    far = far | (is_placed & is_strange & (np.minimum(length(offsets), length(misfit)) > _OFF_MM))
    detached = _grown(far, is_strange | (speed > _SETTLED_SPEED), leaps)
    false, unsure = jumps.judge(misfit, usual, leaps, detached, rate, is_placed=is_placed)

    verdict = np.zeros(len(far), int)
    verdict[_grown(is_strange & ~false, ~false & (deviations > _STRANGE_DEVIATIONS / 2), leaps)] = (
        PERHAPS_DETACHED
    )
    verdict[unsure] = PERHAPS_JUMP
    for start, end in runs(false):
        has_jump = any(start - 1 <= jump.first < end for jump in leaps)
        count = far[start:end].sum()
        verdict[start:end] = DETACHED if count > 0.5 * rate * has_jump else JUMP
    return verdict


def _grown(seeds: Bools, through: Bools, leaps: list[jumps.Jump]) -> Bools:
    """The seeds, with what joins them `through` other samples, but not across a jump."""
    inside = seeds | through
    is_new = np.diff(inside, prepend=False)
    is_new[[edge for jump in leaps for edge in (jump.first + 1, jump.last)]] = True
    region = np.cumsum(is_new)
    return np.isin(region, region[seeds])
