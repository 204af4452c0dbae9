"""A speaker's recordings at the model's rate, in z-scores, by split."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from artinv_jax.core import metrics
from artinv_jax.core.errors import InputError
from artinv_jax.core.records import Bools, Floats, Recording, within
from artinv_jax.corpora import catalogue, fingerprint, speech
from artinv_jax.corpora.catalogue import Speaker, Utterance
from artinv_jax.dsp.resample import resample
from artinv_jax.encoders.base import SAMPLE_RATE
from artinv_jax.geometry import mistracks, plausibility
from artinv_jax.runtime import cache, parallel
from artinv_jax.tasks.repair.model import Space
from artinv_jax.tasks.repair.settings import DataConfig

logger = logging.getLogger(__name__)

_SILENCE_MARGIN_S = 0.25
_MIN_SENSOR_S = 3  # of measurements, for a sensor to be modelled
_MIN_SCALE_MM = 0.05
_MOST_ORIGINALS_S = 600

type Sound = Callable[[], Floats | None]  # samples for an encoder, read only if needed


class TooLittleData(Exception):
    """A speaker cannot be modelled; the message says what is lacking."""


@dataclasses.dataclass(frozen=True, eq=False)
class Take:
    """One recording."""

    digest: str
    split: str
    recording: Recording  # its articulators at the model's rate, NaN where mistracked
    speech: Bools  # (frames,)
    utterance: Utterance
    share: tuple[float, float] = (0, 1)  # of its file, if that is shared between splits


class Original(NamedTuple):
    recording: Recording  # at its own rate, NaN where mistracked
    sound: Sound


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """One speaker. Tracks are (frames, sensors, coordinates) z-scores, with NaN where missing."""

    name: str
    space: Space
    train: list[Floats]
    validation: list[Floats]
    speech: dict[str, list[Bools]]  # of each split's tracks
    seen: frozenset[str]
    takes: dict[str, list[Take]]  # by split


def model_times(recording: Recording, rate: float) -> Floats:
    """The model's clock, from the recording's first sample to the tick nearest its last."""
    ticks = max(1, round((recording.times[-1] - recording.times[0]) * rate))
    return recording.times[0] + np.arange(ticks + 1) / rate


def at_rate(recording: Recording, rate: float) -> Recording:
    times = model_times(recording, rate)
    inside = np.minimum(times, recording.times[-1])
    return Recording(
        recording.sensors, times, resample(recording.times, recording.positions, inside)
    )


def in_millimetres(recording: Recording, source: Path | str) -> Recording:
    """The detector's limits and every deviation that is stated rest on the unit."""
    if objection := plausibility.wrong_unit(recording):
        raise InputError(source, objection)
    return recording


def takes(speaker: Speaker, config: DataConfig, failures: list[InputError]) -> list[Take]:
    """Every recording of speech."""
    used = [each for each in speaker.all_utterances if each.split != "unused"]

    def read(each: Utterance) -> tuple[Recording, Floats | None]:
        recording, spans = in_millimetres(each.read(), each.path), None
        try:
            spans = speech.find(each) if config.drop_silence else None
        except InputError as error:  # repair needs no audio
            logger.warning("%s; its silences stay in", error)
        return recording.select(recording.articulators), spans

    def compute(problems: list[InputError]) -> dict[Path, cache.Arrays]:
        loaded = dict(parallel.attempt_each(read, used, problems))
        recordings = [recording for recording, _ in loaded.values()]
        stored = {}
        for each, sound in zip(
            loaded, mistracks.screened(recordings, detect=config.detect_mistracks), strict=True
        ):
            recording = at_rate(sound, config.rate)
            stored[each.path] = {
                "sensors": np.array(recording.sensors, str),
                "positions": recording.positions.astype(np.float32).ravel(),
                "speech": within(loaded[each][1], recording.times, _SILENCE_MARGIN_S),
            }
        return stored

    if not used:
        return []
    sources = [
        path for each in used for path in (each.files if config.drop_silence else [each.path])
    ]
    sources += speaker.side_files
    settings = ["takes", config.rate, config.drop_silence, config.detect_mistracks]
    stored = cache.cached_each(sources, settings, compute, failures)
    digests = fingerprint.of_recordings(speaker)
    found = []
    for each in used:
        if (arrays := stored.get(each.path)) and len(arrays["sensors"]):
            frames, sensors = len(arrays["speech"]), tuple(arrays["sensors"].tolist())
            positions = arrays["positions"].reshape(frames, len(sensors), -1)
            recording = Recording(sensors, np.arange(frames) / config.rate, positions)
            found.append(Take(digests[each], each.split, recording, arrays["speech"], each))
    return found


def sound_of(utterance: Utterance) -> Sound:
    def read() -> Floats | None:
        try:
            return utterance.audio.read(SAMPLE_RATE)[0] if utterance.audio else None
        except InputError as error:  # repair needs no audio
            logger.warning("%s; going on without this sound", error)
            return None

    return read


def originals(found: Sequence[Take], most_seconds: float = _MOST_ORIGINALS_S) -> list[Original]:
    """Read again, as many as last about this long. What a take lacks is missing in them too."""
    seconds, done = sum(take.recording.duration for take in found), []
    for take in found[:: max(1, round(seconds / most_seconds))]:
        whole = take.utterance.read().select(take.recording.sensors)
        rows = slice(*(round(share * len(whole.times)) for share in take.share))
        times, positions = whole.times[rows], whole.positions[rows]
        for own, lost in zip(positions.swapaxes(0, 1), take.recording.missing.T, strict=True):
            own[np.interp(times - whole.times[0], take.recording.times, lost) > 0.5] = np.nan
        done.append(Original(Recording(whole.sensors, times, positions), sound_of(take.utterance)))
    return done


def load(speaker: Speaker, config: DataConfig, failures: list[InputError]) -> Dataset:
    """Raises `TooLittleData` for a speaker who cannot be modelled."""
    splits = _train_and_validation(
        [t for t in takes(speaker, config, failures) if t.split != "test"]
    )
    space = _space([take.recording for take in splits["train"]], config.rate)
    tracks = {name: [z_track(t.recording, space) for t in own] for name, own in splits.items()}
    spoken = {name: [take.speech for take in own] for name, own in splits.items()}
    seen = frozenset(take.digest for own in splits.values() for take in own)
    return Dataset(speaker.name, space, tracks["train"], tracks["validation"], spoken, seen, splits)


def z_track(recording: Recording, space: Space) -> Floats:
    """A sensor that lacks any coordinate lacks them all."""
    own = recording.select(space.sensors)
    own.positions[own.missing] = np.nan
    return space.to_z(own.positions).astype(np.float32)


def _train_and_validation(found: Sequence[Take]) -> dict[str, list[Take]]:
    if not found:
        raise TooLittleData("no readable recording of speech")
    dimensions = Counter(take.recording.positions.shape[2] for take in found).most_common(1)[0][0]
    found = [take for take in found if take.recording.positions.shape[2] == dimensions]
    names = catalogue.with_validation([take.split for take in found])
    splits = {
        name: [take for take, own in zip(found, names, strict=True) if own == name]
        for name in ("train", "validation")
    }
    if len(found) == 1:  # one long sweep: its last eighth validates
        (whole,) = found
        sensors, times, positions = dataclasses.astuple(whole.recording)
        cut = len(times) * 7 // 8
        for name, part, share in (
            ("train", slice(cut), (0, 7 / 8)),
            ("validation", slice(cut, None), (7 / 8, 1)),
        ):
            recording = Recording(sensors, times[part], positions[part])
            splits[name] = [
                Take(whole.digest, name, recording, whole.speech[part], whole.utterance, share)
            ]
    if not splits["train"]:
        raise TooLittleData("no recording in the train split")
    return splits


def _space(recordings: Sequence[Recording], rate: float) -> Space:
    names = tuple(dict.fromkeys(name for recording in recordings for name in recording.sensors))
    positions = np.concatenate([recording.select(names).positions for recording in recordings])
    measured = np.isfinite(positions).all(2).sum(0) >= _MIN_SENSOR_S * rate
    if measured.sum() < 2:
        raise TooLittleData(f"fewer than two articulators with {_MIN_SENSOR_S} s of measurements")
    positions = positions[:, measured]
    mean = metrics.nanmean(positions)
    scale = np.maximum(np.sqrt(metrics.nanmean((positions - mean) ** 2)), _MIN_SCALE_MM)
    return Space(tuple(np.array(names)[measured].tolist()), mean, scale)
