"""Scores along the first axis. A NaN on either side leaves that sample out."""

from collections.abc import Sequence

import numpy as np

from artinv_jax.records import Floats


def nanmean(values: Floats, axis: int | None = 0) -> Floats:
    """As NumPy's, but silently NaN where there is nothing to average."""
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(present, values, 0).sum(axis) / present.sum(axis)


def ppmc(estimate: Floats, truth: Floats) -> Floats:
    """Pearson's product-moment correlation of each column.

    NaN where the truth is constant or has under three samples. A constant estimate scores 0.
    """
    absent = np.isnan(estimate) | np.isnan(truth)
    a, b = (np.where(absent, np.nan, side).astype(np.float64) for side in (estimate, truth))
    a, b = a - nanmean(a), b - nanmean(b)
    variance_a, variance_b = nanmean(a * a), nanmean(b * b)
    correlation = nanmean(a * b) / np.sqrt(np.maximum(variance_a * variance_b, 1e-30))
    return np.where(((~absent).sum(0) >= 3) & (variance_b > 1e-12), correlation, np.nan)


def rmse(estimate: Floats, truth: Floats) -> float:
    """Root mean square error over all entries."""
    return float(np.sqrt(nanmean((estimate - truth) ** 2, axis=None)))


def mean_ppmc(by_utterance: Sequence[Floats] | Floats) -> float:
    """One figure from (utterances, variables): the mean over utterances, then over variables."""
    return float(nanmean(nanmean(np.array(by_utterance))))


def moments(parts: Sequence[Floats]) -> Floats:
    """(2, ...): the mean and the deviation of the parts end to end."""
    values = np.concatenate(parts, dtype=np.float64)
    mean = nanmean(values)
    return np.stack([mean, np.sqrt(nanmean((values - mean) ** 2))])


def z_scores(values: Floats, moments: Floats) -> Floats:
    return ((values - moments[0]) / np.maximum(moments[1], 1e-4)).astype(np.float32)
