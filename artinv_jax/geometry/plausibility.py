"""Whether a speaker's sensors can be a mouth in artinv's units and axes."""

from collections.abc import Sequence

import numpy as np

from artinv_jax import metrics
from artinv_jax.records import Floats, Recording, is_reference

_LIPS_MM = (6, 90)  # between the two lips' sensors
_LIP_TO_TONGUE_MM = (10, 140)  # to the tongue sensor that is furthest back
_TONGUE_BACK_FIRST = ("TB", "T4", "T3", "TM", "T2", "TT", "T1")
_STILL_MM = 2.0  # RMS, of a reference sensor in corrected data
_UPPER_LIP_MM = 3.0  # RMS within a recording, beyond which it is compared with the other sensors
_IN_STEP = 0.7  # correlation; in speech the upper lip goes its own way
_SWAYING_SHARE = 0.25  # of a speaker's recordings


def objection(recordings: Sequence[Recording]) -> str:
    """Why these recordings would give wrong tract variables, or nothing."""
    places: dict[str, list[Floats]] = {}
    spreads: dict[str, list[float]] = {}
    for recording in recordings:
        for name in recording.sensors:
            mean, deviation = metrics.moments([recording.midsagittal(name)[::4]])
            if np.isfinite(mean).all():
                places.setdefault(name, []).append(mean)
                spreads.setdefault(name, []).append(float(np.hypot(*deviation)))
    place = {name: np.median(own, 0) for name, own in places.items()}
    return _wrong_frame(place) or _head_movement(spreads, recordings)


def _wrong_frame(place: dict[str, Floats]) -> str:
    lip = next((name for name in ("LL", "UL") if name in place), None)
    tongue = next((name for name in _TONGUE_BACK_FIRST if name in place), None)
    # Two arrows: one that should point up, and one forwards.
    arrows = [("UL", "LL", 1, _LIPS_MM), (lip, tongue, 0, _LIP_TO_TONGUE_MM)]
    for head, tail, axis, (low, high) in arrows:
        if head not in place or tail not in place:
            continue
        arrow = place[head] - place[tail]
        if not low <= (length := np.hypot(*arrow)) <= high:
            return (
                f"{head} and {tail} are {length:.3g} apart, which no mouth is in mm; check the unit"
            )
        if abs(arrow[1 - axis]) > 2 * abs(arrow[axis]):
            wanted = ("in front of", "above")[axis]
            return f"{head} is not {wanted} {tail}, but off along {'yx'[axis]}; are axes swapped?"
        if arrow[axis] < 0:
            found, name = (("behind", "+x must be anterior"), ("below", "+y must be up"))[axis]
            return f"{head} lies {found} {tail}: an axis is mirrored ({name}), or a name is wrong"
    return ""


def _head_movement(spreads: dict[str, list[float]], recordings: Sequence[Recording]) -> str:
    for name, own in spreads.items():
        if is_reference(name) and (moved := np.median(own)) > _STILL_MM:
            return f"{name} moves by {moved:.1f} mm: head movement must be corrected"
    # A share, not the median, which sweeps at rest would dilute.
    if np.quantile(spreads.get("UL", [0]), 1 - _SWAYING_SHARE) > _UPPER_LIP_MM:
        swaying = [_in_step(recording) > _IN_STEP for recording in recordings]
        if np.mean(swaying) >= _SWAYING_SHARE:
            return "UL moves in step with the other sensors: head movement must be corrected"
    return ""


def _in_step(recording: Recording) -> float:
    """How closely the upper lip follows the other sensors' common movement."""
    others = recording.select([name for name in recording.articulators if name != "UL"])
    lip, rest = recording.select(["UL"]).positions[:, 0], others.positions
    common = metrics.nanmean(rest - metrics.nanmean(rest), axis=1)
    return float(np.nan_to_num(metrics.ppmc((lip - metrics.nanmean(lip)).ravel(), common.ravel())))
