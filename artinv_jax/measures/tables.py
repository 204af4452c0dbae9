"""One recording's rows of `gestures.csv`, `segments.csv` and `summary.csv`."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from artinv_jax.core import metrics
from artinv_jax.core.records import Columns, Floats, Segment, Trajectories, spoken, within
from artinv_jax.measures import gestures
from artinv_jax.measures.gestures import LANDMARKS, RATE, Signal

_POINTS = np.arange(0, 101, 10)  # per cent of an interval
_MARGIN_S = 0.1  # a closure may come this long before its sound
_STI_POINTS, _STI_GAPS = 50, 0.05


@dataclasses.dataclass(frozen=True)
class Context:
    """What is known of a recording beside its trajectories. Spans are (spans, 2) seconds."""

    phones: Sequence[Segment] = ()
    words: Sequence[Segment] = ()
    speech: Floats | None = None  # None if it is not known
    repaired: Mapping[str, Floats] = dataclasses.field(default_factory=dict)  # by signal


class Measures(NamedTuple):
    gestures: Columns
    segments: Columns
    summary: Columns


def measure(
    track: Trajectories,
    signals: Sequence[Signal],
    context: Context,
    threshold: float,
    least: float | None,
) -> Measures:
    spoken = within(context.speech, track.times)
    summary = {
        "duration_s": len(track.times) / track.rate,
        "speech_share": np.nan if context.speech is None else spoken.mean(),
    }
    found = []
    for signal in signals:
        found.append(_gestures(signal, context, threshold, least))
        summary |= _summary(signal, len(found[-1]["onset_s"]), context)
    columns = [own.name if own.values.shape[1] == 1 else f"{own.name}_y" for own in signals]
    rates = [own for name, own in summary.items() if name.endswith("_gestures_per_s")]
    summary["gestures_per_s"] = float(metrics.nanmean(np.array(rates), None))
    return Measures(
        joined(found),
        _segments(track.select(columns), context),
        {k: np.array([v]) for k, v in summary.items()},
    )


def joined(tables: Sequence[Columns]) -> Columns:
    """One under the other; a table that lacks a column of numbers has NaN there."""
    sizes = [len(next(iter(table.values()), ())) for table in tables]
    return {
        name: np.concatenate(
            [
                t[name] if name in t else np.full(n, np.nan)
                for t, n in zip(tables, sizes, strict=True)
            ]
        )
        for name in dict.fromkeys(name for table in tables for name in table)
    }


def _gestures(signal: Signal, context: Context, threshold: float, least: float | None) -> Columns:
    table = gestures.find(signal, threshold, least)
    marks = np.array([table[name] for name in LANDMARKS])
    peaks = table["peak_velocity_s"], table["release_peak_velocity_s"]
    anchor = np.where(np.isnan(marks[2]), (np.fmin(*peaks) + np.fmax(*peaks)) / 2, marks[2])
    touched = np.zeros(marks.shape, bool)
    if signal.name in context.repaired:
        # A landmark rests on its movement's peak speed too, and on all between.
        is_filled = within(context.repaired[signal.name], signal.times, 0.5 / RATE)
        beside = np.array([peaks[0], peaks[0], marks[2], peaks[1], peaks[1]])
        spans = (np.sort([marks, beside], 0) - signal.times[0]) * RATE
        touched = gestures.holds(is_filled, *spans)
    which = np.full(len(anchor), "", object)
    for row in np.flatnonzero(touched.any(0)):
        which[row] = " ".join(
            n[:-2] for n, is_so in zip(LANDMARKS, touched[:, row], strict=True) if is_so
        )
    table = {
        "variable": np.full(len(anchor), signal.name, object),
        "phone": _labels_at(context.phones, anchor),
        "word": _labels_at(context.words, anchor),
        "repaired": which != "",
        "repaired_landmarks": which,
    } | table
    is_speech = within(context.speech, np.vstack([anchor, marks[1:4]]), _MARGIN_S).any(0)
    return {name: column[is_speech] for name, column in table.items()}


def _labels_at(labels: Sequence[Segment], times: Floats) -> np.ndarray:
    ends = np.array([*(label.end for label in labels), -np.inf])
    index = np.searchsorted([label.start for label in labels], times, "right") - 1
    texts = np.array([*(label.label for label in labels), ""], object)
    return texts[np.where(times < ends[index], index, -1)]


def _segments(track: Trajectories, context: Context) -> Columns:
    """All intervals of the first column, then of the second, and so on."""
    phones = spoken(context.phones)
    start, end = np.reshape([phone[:2] for phone in phones], (-1, 2)).T
    gapped, step = track.with_dropped_rows()[0], 1 / track.rate
    times, places = gapped.times, start[:, None] + (end - start)[:, None] * _POINTS / 100
    places[(places < times[0] - 1.01 * step) | (places > times[-1] + 2.01 * step)] = np.nan
    points = np.array([np.interp(places, times, column) for column in gapped.values.T])
    bounds = np.searchsorted(times, np.column_stack([start, end]) - 1e-9)
    count, padded = np.diff(bounds)[:, 0], np.vstack([gapped.values, np.nan * gapped.values[0]]).T

    def over_rows(reduce: np.ufunc, of_points: Floats) -> Floats:
        """Empty if a gap hides any part; an interval between two rows takes its points."""
        of_rows = reduce.reduceat(padded, bounds.ravel(), 1)[:, ::2] if phones else of_points
        return np.where(count > 0, of_rows, of_points) + 0 * points.sum(2)

    repaired = np.zeros(points.shape[:2], bool)
    for row, name in zip(repaired, track.names, strict=True):
        if (spans := context.repaired.get(name.removesuffix("_y"))) is not None:
            row[:] = gestures.holds(within(spans, times), bounds[:, 0], bounds[:, 1] - 1)
    table = {
        "variable": np.array(track.names, object)[:, None],
        "phone": np.array([phone.label for phone in phones], object),
        "word": _labels_at(context.words, (start + end) / 2),
        "repaired": repaired,
        "start_s": start,
        "end_s": end,
        "duration_s": end - start,
        "mean": over_rows(np.add, points.mean(2)) / np.maximum(count, 1),
        "min": over_rows(np.minimum, points.min(2)),
        "max": over_rows(np.maximum, points.max(2)),
        "midpoint": points[..., len(_POINTS) // 2],
    } | {f"p{share}": points[..., n] for n, share in enumerate(_POINTS)}
    return {name: np.broadcast_to(own, repaired.shape).ravel() for name, own in table.items()}


def _summary(signal: Signal, count: int, context: Context) -> dict[str, float]:
    used = ~signal.missing & within(context.speech, signal.times)
    figures = [np.nan] * 5
    if used.any():
        speed = np.linalg.norm(gestures.velocities(signal.usual)[used], axis=1)
        mean = signal.usual[used].mean() if signal.values.shape[1] == 1 else np.nan
        reach = np.ptp(signal.opening()[used])
        figures = np.r_[mean, reach, speed.mean(), speed.max(), count * RATE / used.sum()].tolist()
    names = ("mean", "range", "mean_speed", "peak_speed", "gestures_per_s")
    return {f"{signal.name}_{name}": own for name, own in zip(names, figures, strict=True)}


def pattern(signal: Signal, context: Context) -> Floats | None:
    """The signal from the first speech to the last, z-scored, at every 2% of that time."""
    spans = signal.times[None, [0, -1]] if context.speech is None else context.speech
    used = within(np.array([[spans.min(), spans.max()]]) if len(spans) else spans, signal.times)
    values = signal.opening()[used]
    is_scant = len(values) < _STI_POINTS or signal.missing[used].mean() > _STI_GAPS
    if is_scant or not (deviation := values.std()):
        return None
    places = np.arange(1, _STI_POINTS + 1) / _STI_POINTS * (len(values) - 1)
    return np.interp(places, np.arange(len(values)), values - values.mean()) / deviation


def spatiotemporal_index(patterns: Sequence[Floats]) -> float:
    """The sum of the deviations among repetitions."""
    return float(np.std(patterns, 0, ddof=1).sum()) if len(patterns) > 1 else np.nan
