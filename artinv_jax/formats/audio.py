"""Audio of any rate and channel count to mono at one rate, a block at a time."""

import io
import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
import soxr

from artinv_jax.errors import InputError
from artinv_jax.formats import mview
from artinv_jax.records import Floats

# Lossless ones first: that is the order of choice when a recording has several.
SUFFIXES = (
    ".wav", ".flac", ".sph", ".nist", ".aiff", ".aif", ".aifc", ".au", ".snd", ".caf", ".w64",
    ".rf64", ".voc", ".ogg", ".oga", ".opus", ".mp3",
)  # fmt: skip
MAX_HOURS = 12
_MIN_RATE = 2000
_BLOCK_FRAMES = 2**18


def read(path: Path, rate: int | None = None) -> tuple[Floats, float]:
    """Mono float32 samples at `rate`, or the file's own, and that rate. Takes MVIEW files too."""
    if path.suffix.lower() == ".mat":
        signal = mview.read_contents(path).signals.get(mview.AUDIO)
        if signal is None:
            raise InputError(path, "has no AUDIO entry")
        samples = signal.samples.T if len(signal.samples) == 1 else signal.samples
        return from_array(samples, signal.rate, rate or signal.rate, path), rate or signal.rate
    try:
        if path.stat().st_size == 0:
            raise InputError(path, "the file is empty")
        with soundfile.SoundFile(path) as file:
            _check_size(file.frames, file.samplerate, path)
            # Not `file.blocks`: it trusts the header's length, and pads a short file with garbage.
            reads = (file.read(_BLOCK_FRAMES, "float32", always_2d=True) for _ in itertools.count())
            wanted = rate or file.samplerate
            return _mono(itertools.takewhile(len, reads), file.samplerate, wanted, path), wanted
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
    except soundfile.LibsndfileError as error:
        cause = f"is truncated, damaged or not audio ({error.error_string.rstrip('.')})"
        raise InputError(path, cause) from error
    except TypeError as error:  # soundfile's answer to headerless .raw
        raise InputError(path, f"has no header to give its format ({error})") from error


def from_array(samples: Floats, rate: float, new_rate: float, source: Path | str) -> Floats:
    """As `read`, for (frames,) or (frames, channels) samples in memory."""
    samples = np.asarray(samples)
    samples = samples[:, None] if samples.ndim == 1 else samples
    if samples.ndim != 2 or samples.shape[1] > max(len(samples), 2) or not samples.shape[1]:
        raise InputError(source, f"has shape {samples.shape}; give (frames,) or (frames, channels)")
    _check_size(len(samples), rate, source)
    starts = range(0, len(samples), _BLOCK_FRAMES)
    blocks = (samples[start : start + _BLOCK_FRAMES].astype(np.float32) for start in starts)
    return _mono(blocks, rate, new_rate, source)


def _check_size(frames: int, rate: float, source: Path | str) -> None:
    if not rate >= _MIN_RATE:
        raise InputError(source, f"its sample rate, {rate:g} Hz, is too low to hold speech")
    if (hours := frames / rate / 3600) > MAX_HOURS:
        raise InputError(source, f"claims {hours:.3g} hours, over the limit of {MAX_HOURS}")


def _mono(blocks: Iterable[Floats], rate: float, new_rate: float, source: Path | str) -> Floats:
    resampler = soxr.ResampleStream(rate, new_rate, 1) if rate != new_rate else None
    pieces, frames = [], 0
    for block in blocks:
        mono = block @ np.full(block.shape[1], 1 / block.shape[1], np.float32)
        if not (finite := np.isfinite(mono)).all():
            seconds = (frames + np.argmin(finite)) / rate
            raise InputError(source, f"holds NaN or infinite samples, first at {seconds:.3f} s")
        frames += len(mono)
        pieces.append(resampler.resample_chunk(mono) if resampler else mono)
    if not frames:
        raise InputError(source, "holds no audio samples")
    if resampler:
        pieces.append(resampler.resample_chunk(np.zeros(0, np.float32), last=True))
    return np.concatenate(pieces)


def encode_wav(samples: Floats, rate: float) -> bytes:
    """32-bit float, so that nothing clips."""
    stream = io.BytesIO()
    soundfile.write(stream, samples, round(rate), format="WAV", subtype="FLOAT")
    return stream.getvalue()
