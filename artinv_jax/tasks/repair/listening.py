"""The sound as a witness: a ridge regression from a speech encoder's frames to a speaker's sensors.

What it misses changes slowly and in step among the sensors, so the linear smoother fills that in.
"""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from artinv_jax.core import metrics
from artinv_jax.core.errors import UsageError
from artinv_jax.core.records import Bools, Floats, runs
from artinv_jax.dsp import lowpass
from artinv_jax.dsp.resample import resample
from artinv_jax.encoders import catalogue, frames
from artinv_jax.encoders.base import SAMPLE_RATE
from artinv_jax.tasks.repair import linear
from artinv_jax.tasks.repair.dataset import Sound
from artinv_jax.tasks.repair.model import SpeakerModel
from artinv_jax.tasks.repair.settings import SoundConfig

logger = logging.getLogger(__name__)

type Ear = dict[str, Any]  # what `fit` gives

SHORTEST_S = 0.08  # of a gap that the sound can tell anything about
_AROUND_S = 2.0
_FOLDS, _ORDER, _LOWPASS_HZ = 5, 8, 9.0
_COMPONENTS, _TAPS, _TAP_FRAMES = 384, 3, 3  # of the frames that the regression reads
_RIDGE_FRAMES = 3000  # the prior counts as much as this many
_LAGS_S = np.arange(-0.2, 0.21, 0.0125)
_MOST_LAG_S, _LEAST_AGREEMENT, _LEAST_WITNESS_S = 0.03, 0.6, 0.6


def fit(
    config: SoundConfig,
    sounds: Sequence[Floats],
    clocks: Sequence[Floats],
    tracks: Sequence[Floats],
) -> Ear:
    """From each recording's samples, and its z-scores at the model's times."""
    rate = 1 / (clocks[0][1] - clocks[0][0])
    plain = linear.fit(tracks, _ORDER, rate)
    times, encoded = zip(*frames.encode(config.encoder, config.layers, sounds), strict=True)
    basis = _components(encoded)
    # Each fold's errors are those on recordings that its regression has not seen.
    fold_of = np.arange(len(tracks)) % _FOLDS
    size = _TAPS * basis.shape[1]
    grams, moments = np.zeros((_FOLDS, size, size)), np.zeros((_FOLDS, size, tracks[0][0].size))
    for n, fold in enumerate(fold_of):
        filled = linear.fill(plain, tracks[n])
        target = resample(clocks[n], filled.reshape(len(filled), -1), times[n])
        known = np.isfinite(target[:, 0])
        rows = np.hstack(_shifted([_design(encoded[n]) @ basis] * _TAPS))[known]
        grams[fold] += rows.T @ rows
        moments[fold] += rows.T @ target[known].astype(np.float32)
    whole = grams.sum(0) + _RIDGE_FRAMES * np.eye(size)
    systems = [(whole - grams[n], moments.sum(0) - moments[n]) for n in range(_FOLDS)]
    *maps, final = (
        basis @ np.linalg.solve(*system).reshape(_TAPS, basis.shape[1], -1).astype(np.float32)
        for system in [*systems, (whole, moments.sum(0))]
    )
    heard = [
        _on_clock(times[n], encoded[n], maps[fold], clocks[n]).reshape(tracks[n].shape)
        for n, fold in enumerate(fold_of)
    ]
    return {
        "map": final,
        "table": linear.fit(list(map(np.subtract, tracks, heard, strict=True)), _ORDER, rate),
        "agreement": np.nanmedian(list(map(_agreement, heard, tracks, strict=True))),
        "encoder": np.array(digest(config)),
    }


def _components(encoded: Sequence[Floats]) -> Floats:
    """From a `_design` to its centred principal components, of mean variance 1, and a constant."""
    rows = np.concatenate(encoded)
    rows -= (mean := rows.mean(0))
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    axes = axes[:, -_COMPONENTS:] / np.sqrt(variances[-_COMPONENTS:].mean())
    return np.block([[axes, np.zeros((len(axes), 1))], [-mean @ axes, 1]]).astype(np.float32)


def _shifted(taps: Sequence[Floats]) -> list[Floats]:
    """Each moved by its tap's distance from the middle one, with the ends repeated."""
    rows, offsets = np.arange(len(taps[0])), _TAP_FRAMES * (np.arange(len(taps)) - len(taps) // 2)
    return [own.take(rows + n, 0, mode="clip") for own, n in zip(taps, offsets, strict=True)]


def digest(config: SoundConfig) -> str:
    return catalogue.load(config.encoder, max(config.layers)).digest


def is_possible(speaker: SpeakerModel) -> bool:
    """Whether the model has learnt to listen, and its encoder is at hand."""
    if "ear" not in speaker.fitted:
        return False
    try:
        if digest(speaker.method.config.sound) != speaker.fitted["ear"]["encoder"]:
            raise UsageError("the encoder's weights are not those that the model was trained on")
    except UsageError as error:
        logger.warning(
            "%s is repaired without the sound, as under --noaudio: %s", speaker.name, error
        )
        return False
    return True


def _design(encoded: Floats) -> Floats:
    return np.pad(encoded, ((0, 0), (0, 1)), constant_values=1)


def _on_clock(times: Floats, encoded: Floats, weights: Floats, clock: Floats) -> Floats:
    """NaN beyond the sound's ends."""
    rate = 1 / (times[1] - times[0])
    estimates = np.sum(_shifted(list(_design(encoded) @ weights)), 0).T
    smooth = np.stack([lowpass.filtered(column, rate, _LOWPASS_HZ) for column in estimates], 1)
    held = clock.clip(times[0], times[-1])
    return np.where(np.abs(held - clock)[:, None] < 2 / rate, resample(times, smooth, held), np.nan)


def _agreement(heard: Floats, track: Floats) -> float:
    flat = (own.reshape(len(own), -1) for own in (heard, track))
    return float(metrics.nanmean(metrics.ppmc(*flat), None))


def hear(
    config: SoundConfig, ear: Ear, sound: Sound, clock: Floats, track: Floats, *, everywhere: bool
) -> Floats:
    """Shaped like the track: what the sound says around its longer gaps, and NaN elsewhere.

    A stretch of sound that is out of step with the measured sensors, or unlike them, says nothing.
    """
    rate, heard = 1 / (clock[1] - clock[0]), np.full(track.shape, np.nan)
    wanted, reach = np.full(len(track), everywhere), round(_AROUND_S * rate)
    for start, end in (span for own in np.isnan(track[..., 0]).T for span in runs(own)):
        wanted[max(0, start - reach) : end + reach] |= end - start >= SHORTEST_S * rate
    if not wanted.any() or (samples := sound()) is None:
        return heard
    for start, end in runs(wanted):
        first, last = (max(0, round(SAMPLE_RATE * clock[n])) for n in (start, end - 1))
        if len(piece := samples[first:last]) > _LEAST_WITNESS_S * SAMPLE_RATE:
            ((times, encoded),) = frames.encode(config.encoder, config.layers, [piece])
            own = _on_clock(times + first / SAMPLE_RATE, encoded, ear["map"], clock[start:end])
            if _belongs(own := own.reshape(-1, *track.shape[1:]), track[start:end], ear, rate):
                heard[start:end] = own
    return heard


def _belongs(heard: Floats, track: Floats, ear: Ear, rate: float) -> bool:
    if np.isfinite(heard + track).any((1, 2)).sum() < _LEAST_WITNESS_S * rate:
        return False
    heard, track = heard[: round(60 * rate)], track[: round(60 * rate)]
    by_lag = [_agreement(np.roll(heard, round(lag * rate), 0)[::2], track[::2]) for lag in _LAGS_S]
    is_in_step = abs(_LAGS_S[np.argmax(by_lag)]) <= _MOST_LAG_S
    return bool(is_in_step and by_lag[len(by_lag) // 2] > _LEAST_AGREEMENT * ear["agreement"])


def fill(ear: Ear, heard: Floats, track: Floats) -> tuple[Floats, Bools]:
    """The track filled with the sound's help, and the frames in which there was any."""
    has_sound = np.isfinite(heard[:, 0, 0])
    filled = np.zeros(track.shape)
    for start, end in runs(has_sound):
        own = heard[start:end]
        filled[start:end] = own + linear.fill(ear["table"], track[start:end] - own)
    return filled, has_sound
