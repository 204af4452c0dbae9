"""The sound of phones, browsers and cameras, decoded by FFmpeg through PyAV.

FFmpeg drops an encoder's lead-in wherever the container states it, so time 0 is the first sample
that was recorded.
"""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from artinv_jax.core.errors import InputError
from artinv_jax.core.records import Floats

SUFFIXES = (".m4a", ".aac", ".webm", ".mp4", ".mov", ".3gp")
# Other formats, such as playlists, could send FFmpeg to other files.
_OPTIONS = {"format_whitelist": "mov,matroska,aac,ogg,wav,mp3"}


class Decoded:
    """As much of `soundfile.SoundFile` as reading takes."""

    format = "MP3"  # its stated length is as rough

    def __init__(self, container: Any, unknown_frames: int) -> None:
        import av

        stream = container.streams.audio[0]
        frames = container.decode(stream)
        if not (first := next(frames, None)):
            raise ValueError("it holds no samples")
        self.samplerate, self._frames = first.sample_rate, itertools.chain([first], frames)
        self._as_floats = av.AudioResampler("fltp", rate=self.samplerate)
        # Bare AAC's length is only guessed from its bit rate, and a browser's recording has none.
        seconds = (
            stream.duration * stream.time_base
            if stream.duration
            else (container.duration or 0) / av.time_base
        )
        is_stated = (
            seconds
            and container.format.name != "aac"
            and (stream.duration or len(container.streams) == 1)
        )
        self.frames = int(seconds * self.samplerate) if is_stated else unknown_frames

    def read(self, least: int, *_: object, **__: object) -> Floats:
        blocks, count = [], 0
        while count < least and (frame := next(self._frames, None)):
            blocks += [own.to_ndarray().T for own in self._as_floats.resample(frame)]
            count += frame.samples
        return np.concatenate(blocks) if blocks else np.empty((0, 1), np.float32)


@contextlib.contextmanager
def opened(path: Path, unknown_frames: int) -> Iterator[Decoded]:
    import av  # slow to import

    try:
        with (
            path.open("rb") as stream,
            av.open(
                stream,
                "r",
                container_options=_OPTIONS,
            ) as container,
        ):
            if not container.streams.audio:
                raise InputError(path, "has no sound track")
            yield Decoded(container, unknown_frames)
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(path, f"is cut short, damaged or not audio ({cause})") from error
