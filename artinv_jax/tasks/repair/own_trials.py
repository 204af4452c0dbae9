"""Made-up gaps in recordings at their own rate, filled by the code that `repair` runs."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from artinv_jax.core.records import Bools, Floats, Recording
from artinv_jax.tasks.repair import own_rate, trials
from artinv_jax.tasks.repair.dataset import Original
from artinv_jax.tasks.repair.model import SpeakerModel
from artinv_jax.tasks.repair.own_rate import Guess

_AT_ONCE = 64


class Case(NamedTuple):
    recording: Recording  # of the model's sensors
    heard: Floats | None  # at the model's rate


class Attempt(NamedTuple):
    recording: Recording
    hidden: Bools  # (frames, sensors)
    guess: Guess


def cases(speaker: SpeakerModel, originals: Sequence[Original], *, audio: bool) -> list[Case]:
    """Each piece is heard once, and not again for each gap that is made in it."""
    found = []
    for recording, sound in originals:
        recording = recording.select(speaker.sensors)
        frames, sound = np.arange(len(recording.times)), functools.cache(sound)
        for rows in np.array_split(frames, math.ceil(recording.duration / trials.LONGEST_S)):
            piece = Recording(speaker.sensors, recording.times[rows], recording.positions[rows])
            found.append(
                Case(
                    piece, own_rate.heard(speaker, piece, sound, everywhere=True) if audio else None
                )
            )
    return found


def attempts(
    speaker: SpeakerModel,
    tried: Sequence[Case],
    seconds: float,
    count: int,
    sets: Sequence[Sequence[int]] = (),
) -> Iterator[Attempt]:
    """About `count` gaps within the middle 60% of a recording, or all through it.

    Each is in one of the `sets` of sensors, by default a single one. They are always the same.
    """
    sets, rng = sets or [[n] for n in range(len(speaker.sensors))], np.random.default_rng(0)
    if math.isinf(seconds):
        tried = tried[:: math.ceil(len(tried) * len(sets) / count)]
        count = len(tried) * len(sets)
    else:
        tried = [case for case in tried if 0.6 * case.recording.duration > seconds + 0.02]
        tried = tried[:: max(1, len(tried) * len(sets) // count)]  # from all through a session
    for numbers in itertools.batched(range(count if tried else 0), _AT_ONCE, strict=False):
        made = []
        for number in numbers:
            recording, sound = tried[number // len(sets) % len(tried)]
            frames, span = len(recording.times), slice(None)
            if math.isfinite(seconds):
                length = max(1, round(seconds * recording.rate))
                start = int(rng.integers(round(0.2 * frames), round(0.8 * frames) - length + 1))
                span = slice(start, start + length)
            hidden = np.zeros_like(recording.missing)
            hidden[span, sets[number % len(sets)]] = True
            masked = np.where(hidden[..., None], np.nan, recording.positions)
            made.append(
                (recording, hidden, dataclasses.replace(recording, positions=masked), sound)
            )
        whole, hiddens, gapped, sounds = zip(*made, strict=True)
        for own, hidden, guess in zip(
            whole, hiddens, own_rate.guesses(speaker, gapped, sounds), strict=True
        ):
            yield Attempt(own, hidden & ~own.missing, guess)
