"""MVIEW `.mat` files: a MATLAB struct array with NAME, SRATE and SIGNAL, one entry a signal."""

import dataclasses
import functools
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from artinv_jax import files
from artinv_jax.errors import InputError
from artinv_jax.records import Floats, Recording, Segment

AUDIO = "AUDIO"


class Signal(NamedTuple):
    rate: float
    samples: Floats  # (frames, columns)


@dataclasses.dataclass(frozen=True)
class Contents:
    signals: dict[str, Signal]  # by upper-case name, the audio among them
    phones: list[Segment]


def load_matlab(path: Path, **options: bool) -> dict[str, Any]:
    """The variables of any MATLAB file."""
    return _parse_matlab(files.read_bytes(path), path, **options)


def _parse_matlab(content: bytes, path: Path, **options: bool) -> dict[str, Any]:
    import scipy.io  # slow to import, and most commands never meet a .mat file

    try:
        variables = scipy.io.loadmat(io.BytesIO(content), **options)
    except NotImplementedError as error:
        raise InputError(path, "is a MATLAB 7.3 file; save it again with -v7") from error
    except Exception as error:  # SciPy raises a dozen types on damaged files
        raise InputError(path, f"is damaged or not a MATLAB file ({error})") from error
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _save_matlab(variables: Mapping[str, Any]) -> bytes:
    import scipy.io

    stream = io.BytesIO()
    scipy.io.savemat(stream, variables, do_compression=True, long_field_names=True)
    return stream.getvalue()


def _entries(variables: Mapping[str, Any], path: Path) -> dict[str, Any]:
    for value in variables.values():
        fields = getattr(getattr(value, "dtype", None), "names", None) or ()
        if {"NAME", "SRATE", "SIGNAL"} <= set(fields):
            return {"".join(map(str, e["NAME"].flat)).strip().upper(): e for e in value.flat}
    raise InputError(path, "holds no MVIEW struct array with NAME, SRATE and SIGNAL")


def _phones(audio: Any) -> list[Segment]:
    phones = audio["PHONES"].flat if "PHONES" in audio.dtype.names else ()
    spans = [(phone["OFFS"].ravel().tolist(), "".join(phone["LABEL"].flat)) for phone in phones]
    return [Segment(start, end, label) for (start, end), label in spans]


def read_contents(path: Path) -> Contents:
    return _parse(files.read_bytes(path), path)


@functools.lru_cache(maxsize=4)  # sensors, audio and phones are asked for one after another
def _parse(content: bytes, path: Path) -> Contents:
    entries = _entries(_parse_matlab(content, path), path)
    try:
        signals = {
            name: Signal(float(entry["SRATE"].item()), np.asarray(entry["SIGNAL"], np.float64))
            for name, entry in entries.items()
            if entry["SIGNAL"].size
        }
        phones = _phones(entries[AUDIO]) if AUDIO in entries else []
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(path, f"has a malformed MVIEW entry ({error})") from error
    for name, signal in signals.items():
        if not 0 < signal.rate < np.inf or signal.samples.ndim != 2:
            raise InputError(path, f"{name} has no valid SRATE or SIGNAL")
    return Contents(signals, phones)


def read(path: Path) -> Recording:
    """The first three columns of each signal that has as many, in the file's own axes."""
    signals = read_contents(path).signals
    sensors = {n: s for n, s in signals.items() if n != AUDIO and s.samples.shape[1] >= 3}
    rates = {signal.rate for signal in sensors.values()}
    if len(rates) != 1:
        found = f"sensors at {len(rates)} different rates" if rates else "no sensor with x, y and z"
        raise InputError(path, f"has {found}")
    frames = max(len(signal.samples) for signal in sensors.values())
    positions = np.full((frames, len(sensors), 3), np.nan)
    for column, signal in enumerate(sensors.values()):
        positions[: len(signal.samples), column] = signal.samples[:, :3]
    return Recording(tuple(sensors), np.arange(frames) / rates.pop(), positions)


def rewrite(path: Path, changes: Recording) -> bytes:
    """The file again, with every position that `changes` holds written over it."""
    # MATLAB stores a whole double as uint8; `mat_dtype` keeps it a double for MATLAB.
    variables = load_matlab(path, mat_dtype=True)
    entries = _entries(variables, path)
    for column, name in enumerate(changes.sensors):
        stored = entries[name]["SIGNAL"][:, :3]
        new = changes.positions[: len(stored), column]
        np.copyto(stored, new, casting="unsafe", where=~np.isnan(new))
    return _save_matlab(variables)


def encode(stem: str, contents: Contents) -> bytes:
    """A file to be called `stem`.mat: MVIEW looks for the variable of that name."""
    fields = ["NAME", "SRATE", "SIGNAL", "PHONES"]
    entries = np.empty((1, len(contents.signals)), [(field, object) for field in fields])
    phones = np.empty((1, len(contents.phones)), [("LABEL", object), ("OFFS", object)])
    for index, phone in enumerate(contents.phones):
        phones[0, index] = (phone.label, np.array([[phone.start, phone.end]]))
    for index, (name, signal) in enumerate(contents.signals.items()):
        labels = phones if name == AUDIO and phones.size else np.empty((0, 0))
        entries[0, index] = (name, float(signal.rate), signal.samples.astype(np.float32), labels)
    variable = re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", stem, flags=re.ASCII))[:63]
    return _save_matlab({variable: entries})
