"""A sensor has jumped: which side of each jump is true?

A stretch between jumps is sound, or displaced by the jumps that bound it. A sound one may still
open or close with a glitch: a jump that fades. Each reading is scored by how much more natural the
sensor's misfit to the other sensors becomes when its faults are taken out. The readings form a
chain, whose posterior says how sure each verdict is.
"""

import bisect
import itertools
from typing import NamedTuple

import numpy as np

from artinv_jax.core.records import Bools, Floats, runs
from artinv_jax.geometry.habits import length

STEP_MM = 5  # within 8 ms, beyond what the sensor's speed accounts for
TOP_SPEED = 1000  # mm/s, over 8 ms
_ROUGH_MM = 2.5  # a smaller jump counts only if it undoes its neighbour
_WILD_SPEED = 400  # mm/s; a burst lasts until the sensor is slower
_BURST_S = 0.03  # jumps closer than this are one event
_MEMORY_S = 0.1  # over which a sound sensor's misfit forgets itself
_FADES_S = np.geomspace(0.01, 0.6, 24)
_USUAL_FADE_S = 0.15
_FAULT, _UNEXPLAINED = 3.0, 9.0  # costs, as logarithms of odds
_SURE = 0.95


class Jump(NamedTuple):
    first: int  # the sample before it
    last: int  # the sample after it; those between are wild
    shift: Floats  # mm


def find(track: Floats, is_adjacent: Bools, rate: float) -> list[Jump]:
    """In (frames, coordinates); `is_adjacent` says of each step that no row is dropped in it."""
    steps = np.where(is_adjacent[:, None], np.diff(track, axis=0), np.nan)
    known, steps = ~np.isnan(steps[:, :1]), np.nan_to_num(steps)
    reach, lag = max(2, round(0.025 * rate)), max(1, round(0.008 * rate))
    padded = np.pad(steps, ((reach, reach), (0, 0)))
    around = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0)
    leaps = known * (steps - np.median(around, -1))
    leapt, moved = (length(_sums(each, lag)) for each in (leaps, steps))
    is_large = (np.maximum(leapt, length(leaps)) > STEP_MM) | (moved > TOP_SPEED * lag / rate)

    events: list[list[int]] = []
    for start, end in runs((leapt > _ROUGH_MM) | is_large).tolist():
        if (
            events
            and start - events[-1][1] < _BURST_S * rate
            and is_large[events[-1][0] : end].any()
        ):
            events[-1][1] = end
        else:
            events.append([start, end])
    jumps = []
    for start, end in events:
        sizes = length(leaps[start:end])
        first, last = (
            start + np.flatnonzero(sizes >= min(STEP_MM, 0.4 * float(sizes.max())))[[0, -1]]
        ).tolist()
        shift = leaps[first : last + 1].sum(0)
        if (seconds := (last - first) / rate) > _BURST_S / 2:  # too long for the leaps to add up
            while last + 1 < len(steps) and length(steps[last + 1]) * rate > _WILD_SPEED:
                last += 1
            shift = steps[first : last + 1].sum(0)
            shift *= length(shift) > STEP_MM + _WILD_SPEED / 2 * seconds
        jumps.append(Jump(first, last + 1, shift))
    large = [is_large[start:end].any() for start, end in events]
    others: list[int] = [n for n, is_one in enumerate(large) if is_one]

    def undoes(n: int) -> bool:
        place = bisect.bisect(others, n)
        beside = (jumps[other].shift for other in others[max(0, place - 1) : place + 1])
        return any(_undo(shift, jumps[n].shift) for shift in beside)

    return [jump for n, jump in enumerate(jumps) if large[n] or undoes(n)]


def _undo(first: Floats | None, second: Floats | None) -> bool:
    return (
        first is not None
        and second is not None
        and bool(length(first + second) < 0.4 * length(first))
    )


def _sums(steps: Floats, lag: int) -> Floats:
    """Of `lag` steps about each."""
    total = np.cumsum(np.pad(steps, ((lag // 2 + 1, (lag - 1) // 2), (0, 0))), 0)
    return total[lag:] - total[:-lag]


def judge(
    misfit: Floats,
    usual: Floats,
    jumps: list[Jump],
    is_wild: Bools,
    rate: float,
    *,
    is_placed: bool,
) -> tuple[Bools, Bools]:
    """The samples that are false, and those of which it cannot tell.

    Args:
        misfit: (frames, coordinates) mm from where the other sensors put this one; NaN if unknown.
        usual: Its covariance in sound recordings.
        jumps: As `find` gives them.
        is_wild: (frames,) already known to be far off.
        rate: Frames a second.
        is_placed: Whether it is known where the sensor belongs, so that a level says anything.
    """
    whiten = np.linalg.inv(np.linalg.cholesky(usual)).T
    false, unsure = is_wild.copy(), np.zeros_like(is_wild)
    for jump in jumps:
        false[jump.first + 1 : jump.last] = True
    cuts = sorted(jump.last for jump in jumps)
    stretches = [
        stretch
        for start, end in runs(~false & ~np.isnan(misfit[:, 0])).tolist()
        for stretch in itertools.pairwise(
            [start, *cuts[bisect.bisect(cuts, start) : bisect.bisect_left(cuts, end)], end]
        )
    ]
    if not stretches or not (jumps or false.any()):
        return false, unsure
    shifts = {
        (j.first + 1, j.last): j.shift @ whiten for j in jumps if length(j.shift) > 0.7 * STEP_MM
    }
    between = [shifts.get((a[1], b[0])) for a, b in itertools.pairwise(stretches)]
    parts = [misfit[start:end] @ whiten for start, end in stretches]

    bounds = [None, *between, None]
    own = np.zeros((len(parts), 2))  # scores of sound and of displaced
    for n, part in enumerate(parts):
        own[n, 1] = _displaced(part, bounds[n], bounds[n + 1], is_placed, rate)
    if len(between) > 1 and _undo(*between[:2]):
        own[0, 1] -= 3 * _FAULT  # an unusual pose all through the recording is likelier than that
    links = np.zeros((len(between), 2, 2))
    glitches = {}
    recent: list[Floats] = []
    for n, shift in enumerate(between):
        # A displacement may outlast a gap or a glitch.
        lasting = (_level_gain(parts[n + 1], old, is_placed, rate) for old in recent[-3:])
        links[n, 1, 1] = max(0, max(lasting, default=-np.inf) - own[n + 1, 1])
        if shift is not None:
            recent.append(shift)
            glitches[n] = _glitch(parts[n][::-1], -shift, rate), _glitch(parts[n + 1], shift, rate)
            links[n, 0, 0] = np.logaddexp.reduce([*(g[0] for g in glitches[n]), -_UNEXPLAINED])
            links[n, 1, 1] -= _FAULT

    chance = _posterior(own, links)
    for n, pair in enumerate(itertools.pairwise(between)):
        # Around jumps that undo each other lies one level: it cannot be false on one side only.
        if _undo(*pair) and chance[[n, n + 2]].min() < 0.5:
            chance[[n, n + 2]] = chance[[n, n + 2]].clip(max=0.5)
    for (start, end), displaced in zip(stretches, chance, strict=True):
        false[start:end] = displaced > _SURE
        unsure[start:end] = 1 - _SURE < displaced <= _SURE
    for n, ((before, early), (after, late)) in glitches.items():
        if max(chance[n : n + 2]) <= _SURE:
            end, start = stretches[n][1], stretches[n + 1][0]
            for score, span in (
                (before, slice(end - early, end)),
                (after, slice(start, start + late)),
            ):
                share = np.exp(score - links[n, 0, 0]) * (1 - max(chance[n : n + 2]))
                false[span] |= share > _SURE
                unsure[span] |= share > 1 - _SURE
            unsure[end - 1 : start + 1] |= not false[end - 1] and not false[start]
    return false, unsure & ~false


def _displaced(
    part: Floats,
    entering: Floats | None,
    leaving: Floats | None,
    is_placed: bool,
    rate: float,
) -> float:
    """The log odds that a whole stretch of whitened misfit is displaced."""
    # Whatever its jumps, it is displaced if even its most ordinary moment is far out.
    mildest = part[[length(part).argmin()]]
    anywhere = _level_gain(mildest, mildest[0], is_placed, rate) - 3 * _FAULT
    if not (
        ends := [e for e in (entering, None if leaving is None else -leaving) if e is not None]
    ):
        return anywhere
    by_jumps = _level_gain(part, (ends[0] + ends[-1]) / 2, is_placed, rate) - _FAULT
    drift = ends[-1] - ends[0]  # jumps that undo each other speak for a displacement
    by_jumps += float(_change_gain(drift, part[-1] - part[0], len(part) / rate))
    by_jumps += _FAULT * _undo(entering, leaving)
    return max(by_jumps, anywhere)


def _level_gain(part: Floats, explained: Floats, is_placed: bool, rate: float) -> float:
    """Of taking a constant out of a stretch, whose mean follows Student's t."""
    variance = 0.5 + 0.5 * min(1, _MEMORY_S * rate / len(part))  # half of it lasts all recording
    before, after = (
        np.log1p(x @ x / variance / 6) for x in (part.mean(0), part.mean(0) - explained)
    )
    return 4 * is_placed * (before - after)


def _change_gain(explained: Floats, change: Floats, seconds: float | Floats) -> Floats:
    """Of taking a steady change out of an Ornstein-Uhlenbeck process."""
    return _MEMORY_S / 4 * ((2 * change - explained) * explained).sum(-1) / seconds


def _glitch(part: Floats, shift: Floats, rate: float) -> tuple[float, int]:
    """The log odds that a stretch opens with `shift`, fading, and for how many samples."""
    part = part[: round(2 * _FADES_S[-1] * rate)]
    spans = np.unique(np.ceil(_FADES_S * rate).astype(int))
    if not len(spans := spans[spans < len(part)]):
        return -np.inf, 0
    fading = np.maximum(1 - np.arange(len(part)) / spans[:, None], 0)
    along = (part - np.median(part, 0)) @ shift
    gains = _change_gain(-shift, part[spans] - part[0], spans / rate)
    gains += (2 * fading @ along - (fading**2).sum(1) * (shift @ shift)) / (4 * _MEMORY_S * rate)
    gains -= spans / rate / _USUAL_FADE_S
    shortest = spans[np.argmax(gains > gains.max() - 1)]  # of those that fit about as well
    return float(gains.max()) - _FAULT, min(len(part), int(shortest + 0.015 * rate))


def _posterior(own: Floats, links: Floats) -> Floats:
    """Each stretch's chance of being displaced, by the forward-backward algorithm."""
    forward, backward = own.copy(), np.zeros_like(own)
    for n, link in enumerate(links):
        forward[n + 1] += np.logaddexp(*(forward[n][:, None] + link))
    for n, link in reversed(list(enumerate(links))):
        backward[n] = np.logaddexp(*(link + own[n + 1] + backward[n + 1]).T)
    total = forward + backward
    return np.exp(total[:, 1] - np.logaddexp(*total.T))
