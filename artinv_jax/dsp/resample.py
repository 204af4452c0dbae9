"""Moving sensor tracks to another clock, without aliasing and without hiding their gaps."""

import numpy as np

from artinv_jax.records import Floats

_LOBES = 5
_PHASES = 1024  # places between two samples at which the kernel is tabulated
_BLOCK = 4096


def bridge_gaps(values: Floats) -> Floats:
    """(frames, columns) with straight lines across NaN, and zeros for a column that is all NaN."""
    missing = np.isnan(values)
    bridged, index = values.copy(), np.arange(len(values))
    for column in np.flatnonzero(missing.any(0)):
        gaps = missing[:, column]
        known = values[~gaps, column]
        bridged[gaps, column] = np.interp(index[gaps], index[~gaps], known) if known.size else 0
    return bridged


def resample(times: Floats, values: Floats, new_times: Floats) -> Floats:
    """Windowed-sinc interpolation of (frames, ...) `values` at `new_times`.

    The result is NaN next to a missing sample, across dropped rows and outside of `times`.
    """
    columns = values.reshape(len(times), -1)
    result = np.empty((len(new_times), columns.shape[1]))
    if not len(new_times):
        return result.reshape(0, *values.shape[1:])
    steps = np.diff(times)
    step = np.median(steps)
    place = np.rint(np.interp(new_times, times, np.arange(len(times))) * _PHASES).astype(int)
    before, phase = np.divmod(place, _PHASES)
    after = before + (phase > 0)

    stretch = max(1.0, np.ptp(new_times) / max(len(new_times) - 1, 1) / step)
    stretch = 1.0 if stretch < 1.02 else stretch  # one rate, but for rounding
    reach = int(np.ceil(_LOBES * stretch))
    distance = (np.arange(1 - reach, reach + 1) - np.arange(_PHASES)[:, None] / _PHASES) / stretch
    kernel = np.sinc(distance) * np.cos(np.pi / 2 * np.clip(distance / _LOBES, -1, 1)) ** 2
    kernel /= kernel.sum(1, keepdims=True)

    # Odd reflection continues both position and speed past the ends.
    padded = np.pad(
        bridge_gaps(columns), ((reach - 1, reach), (0, 0)), "reflect", reflect_type="odd"
    )
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach, axis=0).swapaxes(1, 2)
    for start in range(0, len(new_times), _BLOCK):
        block = slice(start, start + _BLOCK)
        result[block] = (kernel[phase[block], None] @ windows[before[block]])[:, 0]

    missing = np.isnan(columns)
    result[missing[before] | missing[after]] = np.nan
    outside = (new_times < times[0] - step / 2) | (new_times > times[-1] + step / 2)
    result[outside | (times[after] - times[before] > 2.5 * step)] = np.nan
    return result.reshape(len(new_times), *values.shape[1:])
