"""Filling the gaps of a track from a guess, with no step in position or speed at their edges."""

import numpy as np

from artinv_jax.core.records import Floats, runs

_SLOPE_S = 0.012  # measured speed is taken over this long, so that noise does not steer it
_FADE_S = 0.04


def join(measured: Floats, guess: Floats, rate: float) -> Floats:
    """`measured` with its NaN taken from `guess`, bent near each edge to meet the measurements.

    Both are (frames, columns), and `guess` runs on under the measurements.
    """
    joined = np.where(np.isnan(measured), guess, measured)
    for column in np.flatnonzero(np.isnan(measured).any(0)):
        misfit = measured[:, column] - guess[:, column]
        for start, end in runs(np.isnan(measured[:, column])).tolist():
            gap = joined[start:end, column]
            _bend(gap, misfit[:start][::-1], rate)
            _bend(gap[::-1], misfit[end:], rate)
    return joined


def bridge(values: Floats, rate: float) -> Floats:
    """(frames, columns) with smooth lines across NaN, and zeros for a column that is all NaN."""
    missing, reach = np.isnan(values), _slope_samples(rate)
    if not missing.any():
        return values
    bridged = np.where(missing, 0, values)
    for column in np.flatnonzero(missing.any(0)):
        track = values[:, column]
        for start, end in runs(np.isnan(track)).tolist():
            before, after = track[:start][::-1][:reach], track[end:][:reach]
            ends = np.concatenate([before[:1], after[:1]])
            if len(ends):
                slope = (ends[-1] - ends[0]) / (end - start + 1)
                gap = bridged[start:end, column]
                gap[:] = ends[0] + slope * np.arange(1, end - start + 1)
                _bend(gap, before - ends[0] + slope * np.arange(len(before)), rate)
                _bend(gap[::-1], after - ends[-1] - slope * np.arange(len(after)), rate)
    return bridged


def _slope_samples(rate: float) -> int:
    return max(2, round(_SLOPE_S * rate))


def _bend(gap: Floats, misfit: Floats, rate: float) -> None:
    """Adds the cubic that continues `misfit` (nearest sample first) into `gap` and fades out."""
    misfit = misfit[: _slope_samples(rate)].tolist()
    known = next((n for n, value in enumerate(misfit) if value != value), len(misfit))
    if not known:
        return
    slope = (misfit[0] - misfit[known - 1]) / max(known - 1, 1)
    span = min(len(gap) + 1, max(3, round(_FADE_S * rate)))
    along = np.arange(1, span) / span
    gap[: span - 1] += (1 - along) ** 2 * (misfit[0] * (1 + 2 * along) + slope * span * along)
