"""`<name>.sd.npz`, beside a repaired recording: the deviation of each filled sample."""

import io
import zipfile
from pathlib import Path

import numpy as np

from artinv_jax.core.errors import InputError
from artinv_jax.core.records import Recording
from artinv_jax.runtime import files

SUFFIX = ".sd.npz"


def encode(deviations: Recording) -> bytes:
    """Its positions are deviations in mm, and NaN where nothing was filled."""
    stream, sd = io.BytesIO(), deviations.positions.astype(np.float32)
    np.savez_compressed(stream, time_s=deviations.times, sensors=deviations.sensors, sd_mm=sd)
    return stream.getvalue()


def beside(recording: Path) -> Recording | None:
    if not (path := recording.with_suffix(SUFFIX)).is_file():
        return None
    try:
        with np.load(io.BytesIO(files.read_bytes(path)), allow_pickle=False) as stored:
            return Recording(tuple(stored["sensors"].tolist()), stored["time_s"], stored["sd_mm"])
    except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(path, f"is not the deviations that repair wrote ({error})") from error
