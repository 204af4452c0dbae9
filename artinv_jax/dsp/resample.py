"""Moving sensor tracks to another clock, without aliasing and without hiding their gaps."""

import functools

import numpy as np

from artinv_jax.core.records import Floats
from artinv_jax.dsp import gaps

_LOBES = 5
_PHASES = 1024  # places between two samples at which the kernel is tabulated
_BLOCK = 4096


@functools.cache
def _kernel(stretch: float) -> Floats:
    """(phases, taps) of a low-pass filter at 1 / `stretch` of the Nyquist frequency."""
    reach = int(np.ceil(_LOBES * stretch))
    distance = (np.arange(1 - reach, reach + 1) - np.arange(_PHASES)[:, None] / _PHASES) / stretch
    kernel = np.sinc(distance) * np.cos(np.pi / 2 * np.clip(distance / _LOBES, -1, 1)) ** 2
    return kernel / kernel.sum(1, keepdims=True)


def resample(times: Floats, values: Floats, new_times: Floats) -> Floats:
    """Windowed-sinc interpolation of (frames, ...) `values` at `new_times`.

    The result is NaN next to a missing sample, across dropped rows and outside of `times`.
    """
    columns = values.reshape(len(times), -1)
    result = np.empty((len(new_times), columns.shape[1]))
    if not len(new_times):
        return result.reshape(0, *values.shape[1:])
    steps = np.diff(times)
    step = float(np.median(steps))
    place = np.rint(np.interp(new_times, times, np.arange(len(times))) * _PHASES).astype(int)
    before, phase = np.divmod(place, _PHASES)
    after = before + (phase > 0)

    stretch = max(1.0, float(np.ptp(new_times)) / max(len(new_times) - 1, 1) / step)
    kernel = _kernel(round(stretch, 1))
    reach: int = kernel.shape[1] // 2

    # Odd reflection continues both position and speed past the ends.
    padded = np.pad(
        gaps.bridge(columns, 1 / step), ((reach - 1, reach), (0, 0)), "reflect", reflect_type="odd"
    )
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach, axis=0).swapaxes(1, 2)
    for start in range(0, len(new_times), _BLOCK):
        block = slice(start, start + _BLOCK)
        result[block] = (kernel[phase[block], None] @ windows[before[block]])[:, 0]

    if (missing := np.isnan(columns)).any():
        result[missing[before] | missing[after]] = np.nan
    outside = (new_times < times[0] - step / 2) | (new_times > times[-1] + step / 2)
    result[outside | (times[after] - times[before] > 2.5 * step)] = np.nan
    return result.reshape(len(new_times), *values.shape[1:])
