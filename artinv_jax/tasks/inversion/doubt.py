"""How far an estimate may be off: a regression of its error, fitted on validation recordings.

    log E|error| = w . [noise, speech or not, what the heads read, its strangeness, z, |z|]

Far from any speech, or on sound unlike any that it was fitted on, the estimate says nothing about
the truth, and the deviation is at least that of two unrelated z-scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from artinv_jax.core.metrics import INTERVAL_90
from artinv_jax.core.records import Floats
from artinv_jax.dsp.hearing import Hearing

_COMPONENTS, _READ = 48, 6  # principal ones of what the heads read; those that are cues themselves
_RIDGE = 0.02
_IN_A_PAUSE = 1.1  # at least, of the deviation in the speech
_AWAY_ROWS = 35  # from speech, beyond which the mouth may be doing anything


class Heard(NamedTuple):
    """One sound's rows."""

    times: Floats
    estimates: Floats  # of all heads side by side
    probed: Floats  # what the heads read, times the probe
    hearing: Hearing


class Doubt(NamedTuple):
    probe: Floats  # (features, components), which whitens them
    centre: Floats  # (components,)
    usual: Floats  # the median strangeness, and nearly the most
    weights: Floats  # (cues, outputs)
    scale: Floats  # (outputs,) NaN for one that was never measured

    def deviations(self, heard: Heard) -> Floats:
        """(rows, outputs) in z-scores."""
        cues, z = self._cues(heard), heard.estimates
        logs = cues @ self.weights[:-2] + z * self.weights[-2] + np.abs(z) * self.weights[-1]
        stated = self.scale * np.exp(logs.clip(max=2))
        spoken = np.flatnonzero((cues[:, 1] == 0) & np.isfinite(cues[:, 2]))
        away = np.ones(len(z))
        if len(spoken):
            in_a_pause = _IN_A_PAUSE * np.median(stated[spoken], 0)
            stated = np.maximum(stated, cues[:, 1:2] * in_a_pause)
            rows, edges = np.arange(len(z)), np.concatenate([[-np.inf], spoken, [np.inf]])
            after = np.searchsorted(edges, rows)
            away = np.minimum(rows - edges[after - 1], edges[after] - rows) / _AWAY_ROWS - 1
        lostness = np.maximum(away, 2 * cues[:, 2] - 2).clip(0, 1)[:, None]
        return np.maximum(stated, lostness * np.hypot(1, z))

    def _cues(self, heard: Heard) -> Floats:
        components, hearing = heard.probed - self.centre, heard.hearing
        strangeness = (_strangeness(components) - self.usual[0]) / np.diff(self.usual)
        own, whole = (
            1 - np.interp(heard.times, hearing.times, db).clip(0, 40) / 40
            for db in (hearing.above_noise_db, hearing.speech_above_noise_db)
        )
        cues = np.ones(len(own)), ~hearing.is_speech(heard.times), strangeness.clip(-2, 2)
        return np.column_stack([*cues, own, whole, whole**2, components[:, :_READ].clip(-3, 3) / 3])


def _strangeness(components: Floats) -> Floats:
    """The logarithm of the Mahalanobis distance, over about 0.1 s."""
    squares = np.pad(np.mean(components**2, 1), 5, "edge")
    return np.log(np.convolve(squares, np.ones(11) / 11, "valid") + 1e-9)


def probe_for(features: Floats) -> Floats:
    variances, directions = np.linalg.eigh(np.cov(features.T))
    whitening = directions / np.sqrt(variances.clip(1e-6 * variances[-1] + 1e-12))
    return whitening[:, ::-1][:, :_COMPONENTS].astype(np.float32)


def fit(probe: Floats, sounds: Sequence[Heard], truths: Sequence[Floats]) -> Doubt:
    """`truths` are z-scores shaped as the estimates, and NaN where unknown."""
    centre = np.nanmean(np.concatenate([heard.probed for heard in sounds]), 0)
    strangeness = np.concatenate([_strangeness(heard.probed - centre) for heard in sounds])
    usual = np.nanpercentile(strangeness, [50, 99]) + (0, 1e-6)
    doubt = Doubt(probe, centre, usual, np.empty(0), np.empty(0))
    cues: Floats = np.concatenate([doubt._cues(heard) for heard in sounds])
    estimates = np.concatenate([heard.estimates for heard in sounds])
    errors = np.abs(estimates - np.concatenate(truths)) + 0 * cues[:, 2:3]
    weights, scale = np.zeros((cues.shape[1] + 2, len(errors.T))), np.full(len(errors.T), np.nan)
    for output, (z, error) in enumerate(zip(estimates.T, errors.T, strict=True)):
        if (known := np.isfinite(error)).sum() > len(weights):
            design = np.column_stack([cues, z, np.abs(z)])[known]
            weights[:, output] = _gamma_regression(design, error[known])
            ratios = error[known] / np.exp(design @ weights[:, output])
            scale[output] = np.quantile(ratios, 0.9) / INTERVAL_90
    return doubt._replace(weights=weights, scale=scale)


def _gamma_regression(design: Floats, sizes: Floats) -> Floats:
    """By Fisher scoring, whose matrix is constant under a logarithmic link."""
    penalty = _RIDGE * (np.arange(design.shape[1]) > 0)
    information = design.T @ design / len(design) + np.diag(penalty)
    weights = np.eye(len(penalty))[0] * np.log(sizes.mean() + 1e-9)
    for _ in range(20):
        score = design.T @ (sizes / np.exp(design @ weights) - 1) / len(design) - penalty * weights
        weights += np.linalg.solve(information, score)
    return weights
