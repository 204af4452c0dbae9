"""A model's estimate of a recording at its own rate, with the sound's help if any."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from artinv_jax.core import metrics
from artinv_jax.core.records import Bools, Floats, Recording, runs
from artinv_jax.dsp import gaps
from artinv_jax.dsp.resample import resample
from artinv_jax.tasks.repair import dataset, edges, listening, trials
from artinv_jax.tasks.repair.model import SpeakerModel
from artinv_jax.tasks.repair.trials import Estimate

_HANDOVER_S = 0.018  # into a gap, where the smoother of its edges has given up half of its lead
_LEAST_SPREAD = 0.55
_STRANGE_S, _STRANGE_POWER = 3.0, 0.45  # a power of 0.5 would be that of a Student-t


class Guess(NamedTuple):
    """(frames, the model's sensors, coordinates) z-scores, good where the recording is missing."""

    mean: Floats
    deviation: Floats  # the model's own, without the sensor's noise; NaN if it states none
    noise: Floats  # (sensors, coordinates)
    # With a last axis of two: how the sound, and doing without the network, would change the mean.
    offers: Floats
    is_heard: Bools  # (frames, sensors)


def guesses(
    speaker: SpeakerModel, recordings: Sequence[Recording], said: Sequence[Floats | None]
) -> list[Guess]:
    """The recordings hold the model's sensors. `said` is what was `heard` of each."""
    owns = [dataset.z_track(each, speaker.space) for each in recordings]
    near = [edges.fill(speaker, *both) for both in zip(recordings, owns, strict=True)]
    tracks = [_at_model_rate(speaker, *each) for each in zip(recordings, owns, near, strict=True)]
    parts = recordings, owns, near, tracks, speaker.estimate(tracks), said
    return [_guess(speaker, *each) for each in zip(*parts, strict=True)]


def heard(
    speaker: SpeakerModel, recording: Recording, sound: dataset.Sound, *, everywhere: bool = False
) -> Floats | None:
    """What the sound says of the recording's longer gaps, if the model has learnt to listen."""
    if "ear" not in speaker.fitted:
        return None
    clock, track = dataset.model_times(recording, speaker.rate), model_track(speaker, recording)
    config, ear = speaker.method.config.sound, speaker.fitted["ear"]
    return listening.hear(config, ear, sound, clock, track, everywhere=everywhere)


def model_track(speaker: SpeakerModel, recording: Recording) -> Floats:
    return _at_model_rate(speaker, recording, dataset.z_track(recording, speaker.space), None)


def _at_model_rate(
    speaker: SpeakerModel, recording: Recording, own: Floats, filled: Floats | None
) -> Floats:
    """With `filled` in the gaps, they do not blur the samples beside them."""
    times = np.minimum(dataset.model_times(recording, speaker.rate), recording.times[-1])
    if filled is None:
        return resample(recording.times, own, times).astype(np.float32)
    track = resample(recording.times, filled, times).astype(np.float32)
    for sensor, missing in enumerate(recording.missing.T):
        if missing.any():
            track[np.interp(times, recording.times, missing) > 0, sensor] = np.nan
    return track


def _guess(
    speaker: SpeakerModel,
    recording: Recording,
    own: Floats,
    by_edges: Floats | None,
    track: Floats,
    estimate: Estimate,
    said: Floats | None,
) -> Guess:
    clock, missing = dataset.model_times(recording, speaker.rate), np.isnan(own[..., 0])
    times, rate = np.minimum(recording.times, clock[-1]), recording.rate
    offered, has_sound = np.zeros((*track.shape, 2)), np.zeros(len(track), bool)
    plain = estimate.mean if estimate.smoothed is None else estimate.smoothed
    if said is not None and np.isfinite(said).any():
        with_sound, has_sound = listening.fill(speaker.fitted["ear"], said, track)
        offered[has_sound] = np.stack([with_sound - plain, plain - estimate.mean], -1)[has_sound]

    stated = estimate.deviation * (_strangeness(speaker, track, plain) if speaker.fitted else 1)
    mean, deviation = np.full((2, *own.shape), np.nan)
    offers, is_heard = np.zeros((*own.shape, 2)), np.zeros_like(missing)
    for sensor in np.flatnonzero(missing.any(0)):
        both = np.stack([estimate.mean[:, sensor], plain[:, sensor]], 1)
        mean[:, sensor], smoothed = resample(clock, both, times).swapaxes(0, 1)
        if not speaker.method.joins_edges:
            continue
        deviation[:, sensor] = _interpolated(clock, stated[:, sensor], times)
        seconds, share, nearness = _in_gaps(missing[:, sensor], rate)
        if by_edges is None:
            mean[:, sensor] = gaps.join(own[:, sensor], mean[:, sensor], rate)
        else:
            say = 1 - share * (1 - speaker.fitted["edges"]["say"] * nearness)
            mean[:, sensor] += say[:, None] * np.nan_to_num(by_edges[:, sensor] - smoothed)
        if has_sound.any():
            is_heard[:, sensor] = (np.interp(times, clock, has_sound) > 0) & (
                seconds >= listening.SHORTEST_S
            )
            weight = (share * is_heard[:, sensor])[:, None, None]
            offers[:, sensor] = weight * resample(clock, offered[:, sensor], times)
        if "spread" in speaker.fitted:
            # Narrowing makes room for the sensors' noise, of which another rate has another share.
            spread = speaker.fitted["spread"].clip(
                0 if edges.is_at(speaker, rate) else _LEAST_SPREAD
            )
            deaf, hearing = _by_length(spread, seconds).T
            deviation[:, sensor] *= np.where(is_heard[:, sensor], hearing, deaf)[:, None]
            weights = _by_length(speaker.fitted["weights"], seconds)
            mean[:, sensor] += np.einsum("fck,fk->fc", offers[:, sensor], weights)
    noise: Floats = np.zeros(own.shape[1:])
    gapped = own[:, missing.any(0)]
    # Each coordinate's sample-to-sample noise, which the model's slower clock does not see.
    noise[missing.any(0)] = np.sqrt(metrics.nanmean(np.diff(gapped, 3, axis=0) ** 2) / 20)
    return Guess(mean, deviation, np.nan_to_num(noise), offers, is_heard)


def _strangeness(speaker: SpeakerModel, track: Floats, filled: Floats) -> Floats:
    """(frames, 1, 1): a factor on the deviation, of about 1 in recordings like the training ones.

    Where the measured sensors are unusual, as after drift, so are the missing ones. Since a fill
    is a conditional mean, the filled pose's Mahalanobis distance is that of the measured part.
    """
    poses, measured = filled.reshape(len(filled), -1), np.isfinite(track).sum((1, 2))
    squared = np.einsum("fc,fc->f", poses @ _pose_precision(speaker), poses) * (measured > 0)
    reach, frames = round(_STRANGE_S * speaker.rate), np.arange(len(poses))
    sums = np.cumsum(np.pad([squared, measured], ((0, 0), (1, 0))), 1)
    near = sums.take(frames + reach, 1, mode="clip") - sums.take(frames - reach, 1, mode="clip")
    near += speaker.rate  # so that it is 1 where next to nothing is measured
    return ((near[0] / near[1]) ** _STRANGE_POWER)[:, None, None]


@functools.lru_cache(maxsize=1)
def _pose_precision(speaker: SpeakerModel) -> Floats:
    size = speaker.space.mean.size
    return np.linalg.inv(
        speaker.method.pose_correlation(speaker.arrays, size) + 1e-3 * np.eye(size)
    )


def _interpolated(known: Floats, values: Floats, wanted: Floats) -> Floats:
    return np.stack([np.interp(wanted, known, column) for column in values.T], 1)


def _by_length(table: Floats, seconds: Floats) -> Floats:
    return _interpolated(np.log(trials.KNOTS_S), table, np.log(seconds.clip(1e-3)))


def _in_gaps(missing: Bools, rate: float) -> Floats:
    """Three rows, with a value for each sample: the length of its gap; a share that soon rises to 1
    away from the edges; and its nearness to them, which falls to 0 where their smoother ends.
    """
    seconds, share, nearness = rows = np.zeros((3, len(missing)))
    for start, end in runs(missing).tolist():
        open_ends = (start == 0) + (end == len(missing))
        seconds[start:end] = (end - start) / rate * (1, 2, 1000)[open_ends]
        inverse = rate / np.arange(1, end - start + 1)  # of the seconds from an edge
        behind, ahead = inverse * (start > 0), inverse[::-1] * (end < len(missing))
        share[start:end] = 1 / (1 + (_HANDOVER_S * (behind + ahead)) ** 2)
        nearness[start:end] = 1 - np.maximum(edges.REACH_S * np.maximum(behind, ahead), 1) ** -4
    return rows
