"""For each gap length, how much the sound counts, and what makes the 90% interval cover 90%."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from artinv_jax.core.metrics import INTERVAL_90
from artinv_jax.core.records import Floats
from artinv_jax.tasks.repair import dataset, own_trials, trials
from artinv_jax.tasks.repair.dataset import Original
from artinv_jax.tasks.repair.model import SpeakerModel
from artinv_jax.tasks.repair.own_trials import Case

_TRIALS = 210
# By gap length, the usual weights of a `Guess`'s offers; and as how much validation they count.
_USUAL_WEIGHTS, _USUAL_S = np.array([(0, 0), (0.7, 0.2), (0.9, 0.4), (0.9, 0.5), (0.9, 0.5)]), 40
_USUAL_NARROWING = 1, 1, 0.92, 0.97, 0.97  # of the interval, by the sound
# A few validation recordings may be easy or hard ones. The training recordings show more of the
# speaker, but flatter the model, most in long gaps. So, by gap length: their say, and a widening.
_TRAINING_SAY, _WIDENING = (1, 0.7, 0.6, 0.7, 0), (1.01, 1.0, 1.08, 1.13, 1.11)
_SCANT_S, _AMPLE_S = 8, 60  # of validation data: where these apply in full, and not at all


class _Errors(NamedTuple):
    """Z-scores, a row for each coordinate of each hidden sample."""

    error: Floats
    deviation: Floats
    noise: Floats
    scale: Floats  # mm
    is_heard: Floats
    offers: Floats  # (rows, 2)

    def spread(self) -> float:
        """The factor on the deviation that would cover 90% of them."""
        needed = np.sqrt(np.maximum((self.error / INTERVAL_90) ** 2 - self.noise**2, 0))
        return float(np.quantile(needed / np.maximum(self.deviation, 1e-9), 0.9).clip(0.2, 5))


def calibrated(
    speaker: SpeakerModel, train: Sequence[Original], validation: Sequence[Original]
) -> SpeakerModel:
    """Its spread has a column for fills without the sound, and one for those with it."""
    cases = own_trials.cases(speaker, validation, audio=True)
    seconds = sum(case.recording.duration for case in cases)
    scantness = min(1, _SCANT_S / seconds) * (seconds < _AMPLE_S)
    seen = own_trials.cases(speaker, train, audio=False) if scantness else []
    weights, spread = np.zeros((len(trials.GAP_SECONDS), 2)), np.ones((len(trials.GAP_SECONDS), 2))
    for knot, gap_s in enumerate(trials.GAP_SECONDS):
        if not (found := _errors(speaker, cases, gap_s)):
            continue
        spread[knot] = alone = found.spread()
        if (rows := found.is_heard > 0).any():
            heard = _Errors._make(column[rows] for column in found)
            weights[knot] = _weights(heard, _USUAL_WEIGHTS[knot], _USUAL_S / seconds)
            helped = heard._replace(error=heard.error - heard.offers @ weights[knot]).spread()
            usual = alone * _USUAL_NARROWING[knot]
            spread[knot, 1] = helped * (usual / helped) ** (scantness / 2)
        spread[knot] *= _WIDENING[knot] ** scantness
        if (say := scantness * _TRAINING_SAY[knot]) and (others := _errors(speaker, seen, gap_s)):
            spread[knot] *= (others.spread() / alone) ** say
    fitted = speaker.fitted | {"weights": weights, "spread": spread}
    return dataclasses.replace(speaker, fitted=fitted)


def _errors(speaker: SpeakerModel, cases: Sequence[Case], gap_s: float) -> _Errors | None:
    parts = []
    for recording, hidden, guess in own_trials.attempts(speaker, cases, gap_s, _TRIALS):
        error = dataset.z_track(recording, speaker.space) - guess.mean
        own = error, guess.deviation, guess.noise, speaker.space.scale, guess.is_heard[..., None]
        columns = (column[hidden].ravel() for column in np.broadcast_arrays(*own))
        parts += [(*columns, guess.offers[hidden].reshape(-1, 2))] if hidden.any() else []
    return _Errors._make(map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _weights(heard: _Errors, usual: Floats, pull: float) -> Floats:
    """Of least squared error in mm, drawn towards the `usual` ones."""
    weighted = heard.offers.T * heard.scale**2
    gram = weighted @ heard.offers
    prior = pull * np.diag(gram) + 1e-12
    return np.linalg.solve(gram + np.diag(prior), weighted @ heard.error + prior * usual).clip(0, 1)
