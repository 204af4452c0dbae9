"""A second linear smoother, at a recording's own rate, for the samples near its gaps' edges.

The model's clock is slower than most recordings', so it is blind to the last samples before a gap.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from artinv_jax.core.records import Floats, Recording, runs
from artinv_jax.dsp.resample import resample
from artinv_jax.tasks.repair import dataset, linear
from artinv_jax.tasks.repair.model import Space, SpeakerModel

REACH_S = 0.3  # from an edge
_MEMORY_S, _MOST_WEIGHTS = 0.08, 450
_SAY = 0.5  # within a gap, beside the model's smoother: the two err differently
_SIMULATED_S = 200


def fit(recordings: Sequence[Recording], space: Space) -> dict[str, Any]:
    """At the commonest rate among them."""
    rate = Counter(round(own.rate, 1) for own in recordings).most_common(1)[0][0]
    alike = [dataset.z_track(own, space) for own in recordings if round(own.rate, 1) == rate]
    return {"rate": np.array(rate), "table": _fitted(alike, rate), "say": np.array(_SAY)}


def is_at(speaker: SpeakerModel, rate: float) -> bool:
    """Whether the speaker was recorded at this rate."""
    return bool(abs(rate / speaker.fitted["edges"]["rate"] - 1) <= 0.01)


def fill(speaker: SpeakerModel, recording: Recording, own: Floats) -> Floats | None:
    """The z-scores `own`, filled within reach of the edges; None if no smoother fits the clock."""
    if "edges" not in speaker.fitted or len(recording.dropped):
        return None
    if is_at(speaker, recording.rate):
        table = speaker.fitted["edges"]["table"]
    elif recording.rate < speaker.fitted["edges"]["rate"]:
        table = _slower(speaker, round(recording.rate))
    else:
        return None
    missing, reach = np.isnan(own[..., 0]), round(REACH_S * recording.rate)
    is_near, filled = np.zeros(len(own), bool), own.copy()
    for edge in np.flatnonzero((missing[1:] != missing[:-1]).any(1)):
        is_near[max(0, edge - reach) : edge + reach] = True
    for start, end in runs(is_near):
        filled[start:end] = linear.fill(table, own[start:end])
    return filled


def _fitted(tracks: Sequence[Floats], rate: float) -> Floats:
    order = min(round(_MEMORY_S * rate), _MOST_WEIGHTS // tracks[0][0].size)
    return linear.fit(tracks, max(6, order), rate)


@functools.lru_cache(maxsize=4)
def _slower(speaker: SpeakerModel, rate: int) -> Floats:
    """The same process on a slower clock: it is simulated, resampled, and fitted again."""
    table, own_rate = (speaker.fitted["edges"][key] for key in ("table", "rate"))
    frames, rng = round(_SIMULATED_S * float(own_rate)), np.random.default_rng(0)
    tracks = linear.simulated(table, speaker.space.mean.size, frames, rng)
    times = np.arange(tracks.shape[1]) / own_rate
    clock = np.arange(0, times[-1], 1 / rate)[5:-5]  # clear of the filter's reach past the ends
    return _fitted([resample(times, own, clock) for own in tracks], rate)
