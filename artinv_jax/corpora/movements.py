"""Lists whatever holds or yields movements: sensor recordings, tables of variables, and audio."""

import dataclasses
import functools
import json
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from artinv_jax.core.errors import InputError, collecting
from artinv_jax.core.records import Floats, Recording, Segment, Trajectories, within
from artinv_jax.corpora import catalogue, companions, lab_settings, plain, sounds
from artinv_jax.corpora.catalogue import Speaker, Utterance
from artinv_jax.corpora.sounds import SoundFile
from artinv_jax.formats import audio, deviations, exports, labels, repair_list
from artinv_jax.formats.repair_list import Span
from artinv_jax.geometry import palate as palates
from artinv_jax.geometry.tract_variables import sensors_behind
from artinv_jax.runtime import files, parallel
from artinv_jax.runtime.output_record import MEASURES, UNIT_NAMES, UNITS, Entry, Record

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Origin:
    """A file, and what goes with it."""

    path: Path
    relative: Path
    speaker: str
    audio: companions.Audio | None
    labels: Path | None
    tier: str | None
    source: Path  # that the file was made from, or the file itself

    def phones(self, seconds: float) -> list[Segment]:
        return companions.phones(self.source, self.labels, self.tier, self.audio, seconds)

    def words(self) -> Sequence[Segment]:
        return companions.words(self.source, self.labels, self.tier)


class Movement(NamedTuple):
    origin: Origin
    track: Trajectories
    sensors: Recording | None = None
    repairs: Sequence[Span] = ()
    palate: Floats | None = None
    estimated_by: str = ""  # the model, if it was not measured


class Found(NamedTuple):
    speakers: list[Speaker]
    tables: list[Origin]
    sounds: dict[SoundFile, Origin]  # that belong to neither
    channel: int | None

    @property
    def files(self) -> list[Path]:
        origins = [*self.tables, *self.sounds.values()]
        own = [path for each in origins for path in (each.path, each.labels) if path]
        return own + [path for speaker in self.speakers for path in speaker.files]


def find(
    paths: Sequence[Path],
    failures: list[InputError],
    out: Path,
    channel: int | None,
    tier: str | None,
    ignored: Path | None = None,
) -> Found:
    def is_wanted(path: Path) -> bool:
        is_side_file = path.name in MEASURES or path.name.endswith(deviations.SUFFIX)
        return not is_side_file and not (ignored and files.real(path) == files.real(ignored))

    problems: list[InputError] = []
    listed = {
        path: relative
        for path, relative in files.relative_paths(paths, out, lambda _: True).items()
        if path.suffix.lower() == ".npz" and is_wanted(path)
    }
    speakers = []
    for speaker in catalogue.find_speakers(paths, problems, out, channel, tier):
        usable = [each for each in speaker.all_utterances if is_wanted(each.path)]
        with_sensors = dict.fromkeys(u for u in usable if u.recipe.has_sensors(u.path))
        asked = [each for each in speaker.utterances if is_wanted(each.path)]
        listed |= {each.path: each.relative for each in asked if each not in with_sensors}
        if own := tuple(each for each in asked if each in with_sensors):
            speakers.append(Speaker(speaker.name, own, tuple(with_sensors)))
    finder, entry_of = companions.Finder(), functools.cache(_entries)
    tables = [
        _origin(path, relative, finder, entry_of(path.parent).get(path.name), channel, tier)
        for path, relative in listed.items()
        if path.suffix.lower() != ".npz" or path.with_suffix(".csv") not in listed
    ]
    taken = [path for speaker in speakers for path in speaker.files]
    taken += [path for own in tables for path in (own.path, own.audio and own.audio.path) if path]
    used = set(map(files.real, taken))
    heard = {
        s: Origin(
            s.audio.path,
            s.relative,
            _speaker(s.audio.path),
            s.audio,
            s.labels,
            s.tier,
            s.audio.path,
        )
        for s in sounds.find(paths, [], out, channel, tier)
        if files.real(s.audio.path) not in used and not catalogue.recipe_for(s.audio.path)
    }
    failures += [error for error in problems if error.source not in paths]
    inside = [Path(os.path.abspath(path)) for path in (*taken, *(s.audio.path for s in heard))]
    covered = {above for path in inside for above in (path, *path.parents)}
    failures += [
        InputError(path, "holds no audio, recording or table of movements that can be used")
        for path in paths
        if Path(os.path.abspath(path)) not in covered and is_wanted(path)
    ]
    return Found(speakers, tables, heard, channel)


def _speaker(path: Path) -> str:
    return plain.Plain().speaker(path).name


def _entries(folder: Path) -> dict[str, Entry]:
    """What artinv has noted of the files in a folder, with their sources as full paths."""
    folder = Path(os.path.abspath(folder))
    for root in (folder, *folder.parents):
        entries = []
        if (record := Record(root)).path.exists():
            record.catch_up()
            entries = [own[-1] for own in record.entries.values()]
        elif (root / UNITS).is_file():
            try:
                units = json.loads(files.read_bytes(root / UNITS))
                entries = [Entry("", file, unit=str(unit)) for file, unit in units.items()]
            except InputError, ValueError, AttributeError:
                continue  # not artinv's
        if entries:
            return {
                Path(e.file).name: dataclasses.replace(e, source=e.source and str(root / e.source))
                for e in entries
                if (root / e.file).parent == folder
            }
    return {}


def _origin(
    path: Path,
    relative: Path,
    finder: companions.Finder,
    entry: Entry | None,
    channel: int | None,
    tier: str | None,
) -> Origin:
    """Its audio and labels lie beside it, or beside the file that artinv made it from."""
    source = Path(os.path.normpath(entry.source)) if entry and entry.source else path
    recipe = catalogue.recipe_for(source) or plain.Plain()
    speaker, source = recipe.speaker(source).name, source if source.exists() else path
    sound, label_file = (
        finder.find(path, kind.SUFFIXES)
        or finder.find(source, kind.SUFFIXES, recipe.companion_folders(source))
        for kind in (audio, labels)
    )
    sound = source if source.suffix.lower() in audio.SUFFIXES else recipe.audio(source, sound)
    lab = (lab_settings.quietly(source) or lab_settings.LabSettings(path)).overridden(channel, tier)
    heard = companions.Audio(sound, lab.channel) if sound else None
    return Origin(path, relative, speaker, heard, label_file, lab.tier, source)


def measured(
    found: Found, failures: list[InputError], *, as_recorded: bool = False
) -> Iterator[Movement]:
    """Of the recordings and the tables. Unless `as_recorded`, what is mistracked is a gap."""
    entry_of, finder = functools.cache(_entries), companions.Finder()

    def completed(movement: Movement) -> Movement:
        path, track = movement.origin.path, movement.track
        entry = entry_of(path.parent).get(path.name) or Entry("")
        units = (unit for unit, name in UNIT_NAMES.items() if entry.unit.startswith(name))
        track = dataclasses.replace(track, unit=next(units, track.unit))
        is_estimate = entry.holds == "variables" and entry.model
        model = entry.model if is_estimate else "unknown" if track.unit == "z" else ""
        return movement._replace(track=track, repairs=repair_list.of_file(path), estimated_by=model)

    for speaker in found.speakers:
        with collecting(failures):
            for each, track, sensors, palate in _recorded(speaker, failures, as_recorded):
                beside = each.audio, each.labels, each.tier
                origin = Origin(each.path, each.relative, speaker.name, *beside, each.path)
                if (entry := entry_of(each.path.parent).get(each.path.name)) and entry.source:
                    channel = found.channel or (each.audio.channel if each.audio else None)
                    origin = _origin(each.path, each.relative, finder, entry, channel, each.tier)
                with collecting(failures):
                    yield completed(Movement(origin, track, sensors, palate=palate))
    for origin in found.tables:
        with collecting(failures):
            yield completed(Movement(origin, exports.read(origin.path)))


def _recorded(
    speaker: Speaker, failures: list[InputError], as_recorded: bool
) -> list[tuple[Utterance, Trajectories, Recording, Floats | None]]:
    try:
        tracks = speaker.tract_variables(failures, detect=not as_recorded)
    except InputError as error:
        if not as_recorded:
            raise
        if read := list(parallel.attempt_each(Utterance.read, speaker.utterances, failures)):
            logger.warning("%s; only the sensors are shown", error)
        return [
            (each, Trajectories((), own.times, np.empty((len(own.times), 0)), "mm"), own, None)
            for each, own in read
        ]
    traced = speaker.anatomy().palate
    palate = None if traced is None else palates.front_to_back(traced)
    return [(each, *both, palate) for each, both in tracks.items()]


def spans_of(movement: Movement, name: str, status: str) -> np.ndarray:
    """(spans, 2) seconds in which a variable or a sensor rests on samples of this status."""
    sensors = sensors_behind(name)
    spans = [s[2:4] for s in movement.repairs if s.status == status and s.sensor in sensors]
    return np.reshape(spans, (-1, 2)) - 1e-6


def without_mistracks(movement: Movement, track: Trajectories) -> Trajectories:
    """With gaps for the false samples that a repair has listed, but left in the file."""
    false = [within(spans_of(movement, n, repair_list.LEFT), track.times) for n in track.names]
    return dataclasses.replace(track, values=np.where(np.transpose(false), np.nan, track.values))
