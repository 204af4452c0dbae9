"""The linear-Gaussian smoother: the posterior mean of the gaps under a vector autoregression.

With x[t] = A1 x[t-1] + ... + Ap x[t-p] + noise, a whole track is Gaussian with a banded precision
matrix L. Given the measurements, the missing entries m have the mean

    x[m] = -L[m, m]^-1 (L x0)[m],    x0 being the track with zeros in its gaps,

which is one banded Cholesky solve, whatever the pattern of gaps. It needs float64, so it is NumPy.
"""

from collections.abc import Sequence

import numpy as np
import scipy.linalg
from numpy.lib.stride_tricks import sliding_window_view

from artinv_jax.core.records import Floats, Ints
from artinv_jax.dsp import gaps
from artinv_jax.tasks.repair.trials import Estimate

_RIDGE = 1e-7
_ROWS_A_WEIGHT = 10  # with fewer complete rows than this, the gaps are imputed
_IMPUTATIONS = 12
_IMPUTED_FRAMES = 40_000
_BLOCK = 2048


def fit(tracks: Sequence[Floats], order: int, rate: float) -> Floats:
    """The precision table that `fill` takes, from (frames, ...) z-scores with NaN in their gaps.

    Only stretches without a gap count. If those are too few, as when each recording lacks some
    sensor, stochastic EM takes turns between sampling the gaps and fitting.
    """
    flat = [t.reshape(len(t), -1).astype(np.float64) for t in tracks if len(t) > order]
    moments, rows = _second_moments(flat, order)
    if rows >= _ROWS_A_WEIGHT * len(moments):
        return _precision_table(moments, order)
    rng = np.random.default_rng(0)
    pieces = [t[start : start + _BLOCK] for t in flat for start in range(0, len(t), _BLOCK)]
    pieces = pieces[:: 1 + sum(map(len, pieces)) // _IMPUTED_FRAMES]
    table = _precision_table(_pairwise_moments(pieces, order, rate), order)
    for _ in range(_IMPUTATIONS):
        imputed = [fill(table, piece, rng) for piece in pieces]
        table = _precision_table(_second_moments(imputed, order)[0], order)
    return table


def _lagged(track: Floats, order: int) -> Floats:
    """Rows of `order + 1` frames in a row, oldest first."""
    channels = track.shape[1]
    if len(track) <= order:
        return np.empty((0, (order + 1) * channels))
    return sliding_window_view(track.ravel(), (order + 1) * channels)[::channels]


def _second_moments(tracks: Sequence[Floats], order: int) -> tuple[Floats, int]:
    size = (order + 1) * tracks[0].shape[1]
    total, count = np.zeros((size, size)), 0
    for track in tracks:
        for start in range(0, len(track), _BLOCK):
            rows = _lagged(track[start : start + _BLOCK + order], order)
            rows = rows[~np.isnan(rows.sum(1))]
            total += rows.T @ rows
            count += len(rows)
    return total / max(count, 1), count


def _pairwise_moments(tracks: Sequence[Floats], order: int, rate: float) -> Floats:
    """A start for EM: each pair of entries from wherever both are known, made positive definite."""
    rows = np.concatenate([_lagged(gaps.bridge(track, rate), order) for track in tracks])
    known = np.concatenate(
        [_lagged(np.isfinite(t).any(0) + 0 * np.nan_to_num(t), order) for t in tracks]
    )
    values, vectors = np.linalg.eigh(rows.T @ rows / np.maximum(known.T @ known, 1))
    return (vectors * np.maximum(np.abs(values), 1e-5)) @ vectors.T


def _precision_table(moments: Floats, order: int) -> Floats:
    """The precision of a track of `2 order + 1` frames, which holds that of any longer one.

    Its middle frame stands for every frame that is `order` or more from both ends.
    """
    channels = len(moments) // (order + 1)
    past = order * channels
    # Row block t of the inverse Cholesky factor whitens frame t given the frames before it.
    factor = np.linalg.cholesky(moments + _RIDGE * np.eye(len(moments)))
    whiten = scipy.linalg.solve_triangular(factor, np.eye(len(moments)), lower=True)
    size = past + len(moments)
    system = np.zeros((size, size))
    system[:past, :past] = whiten[:past, :past]
    for start in range(0, past + 1, channels):
        system[past + start : past + start + channels, start : start + len(moments)] = whiten[past:]
    return system.T @ system


def fill(table: Floats, track: Floats, rng: np.random.Generator | None = None) -> Floats:
    """The track with the posterior mean in its gaps or, given `rng`, a posterior sample."""
    flat = track.reshape(len(track), -1)
    frames, channels = flat.shape
    order = len(table) // channels // 2
    length = max(frames, 2 * order + 1)
    values = np.full((length, channels), np.nan)
    values[:frames] = flat
    missing = np.flatnonzero(np.isnan(values))
    if len(missing):
        values.ravel()[missing] = 0
        pull = -_times_precision(table, values, missing // channels, missing % channels)
        # Gaps with more than `order` measured frames between them do not bear on each other.
        cuts = np.flatnonzero(np.diff(missing // channels) > order) + 1
        for entries, right in zip(np.split(missing, cuts), np.split(pull, cuts), strict=True):
            band = _band(table, entries, length, channels)
            factor = scipy.linalg.cholesky_banded(band, True, True, False)
            if rng is not None:
                noise = rng.standard_normal(len(right))
                right = right + scipy.linalg.blas.dtbmv(len(factor) - 1, factor, noise, lower=True)
            values.ravel()[entries] = scipy.linalg.cho_solve_banded(
                (factor, True), right, check_finite=False
            )
    return values[:frames].reshape(track.shape)


def simulated(table: Floats, channels: int, frames: int, rng: np.random.Generator) -> Floats:
    """(tracks, their frames, channels) drawn from the model, about `frames` in all."""
    order = len(table) // channels // 2
    # The table's last frame depends on its past alone, and its first ones are stationary.
    noise = np.linalg.inv(table[-channels:, -channels:])
    dynamics = -noise @ table[-channels:, -(order + 1) * channels : -channels]
    tracks = rng.multivariate_normal(np.zeros(channels), noise, (-(-frames // _BLOCK), _BLOCK))
    start = np.linalg.inv(table)[: order * channels, : order * channels]
    first = rng.multivariate_normal(np.zeros(len(start)), start, len(tracks), method="eigh")
    tracks[:, :order] = first.reshape(len(tracks), order, channels)
    for frame in range(order, _BLOCK):
        tracks[:, frame] += tracks[:, frame - order : frame].reshape(len(tracks), -1) @ dynamics.T
    return tracks


def _place(frame: Ints, length: int, order: int) -> Ints:
    """Which frame of the table a frame of the track behaves like."""
    return np.minimum(frame, order) + np.maximum(frame - (length - 1 - order), 0)


def _band(table: Floats, entries: Ints, length: int, channels: int) -> Floats:
    """L[entries, entries] in LAPACK's lower banded storage."""
    order = len(table) // channels // 2
    frame, width = entries // channels, (order + 1) * channels
    first = frame * channels
    depth = int((np.searchsorted(entries, first + width) - np.arange(len(entries))).max())
    beyond = np.full(depth - 1, length * channels + width)
    columns = sliding_window_view(np.concatenate([entries, beyond]), depth) - first[:, None]
    is_coupled = columns < width
    corner = _place(frame, length, order) * channels
    columns += ((corner + entries - first) * len(table) + corner)[:, None]
    return (table.take(columns, mode="clip") * is_coupled).T


def _times_precision(table: Floats, values: Floats, frame: Ints, channel: Ints) -> Floats:
    """(L values)[frame, channel], for rising frames."""
    length, channels = values.shape
    order = len(table) // channels // 2
    edge = order * channels
    product = np.empty(values.shape)
    if frame[0] < order:
        product.ravel()[:edge] = table[:edge] @ values[: 2 * order + 1].ravel()
    if frame[-1] >= length - order:
        product.ravel()[-edge:] = table[-edge:] @ values[-2 * order - 1 :].ravel()
    inner = order + np.flatnonzero(np.bincount(frame, minlength=length)[order:-order])
    product[inner] = _lagged(values, 2 * order)[inner - order] @ table[edge:-edge].T
    return product[frame, channel]


def estimate(table: Floats, tracks: Sequence[Floats]) -> list[Estimate]:
    return [Estimate(fill(table, track), np.full(track.shape, np.nan)) for track in tracks]
