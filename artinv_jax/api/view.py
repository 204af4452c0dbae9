"""`artinv view`."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from artinv_jax.api.loading import read_recording
from artinv_jax.core.errors import InputError, collecting
from artinv_jax.core.records import Floats, Segment, Trajectories
from artinv_jax.core.results import Result, counted
from artinv_jax.corpora import movements
from artinv_jax.corpora.movements import Movement
from artinv_jax.corpora.sounds import SoundFile
from artinv_jax.formats import audio, deviations, sensor_csv, text
from artinv_jax.measures.gestures import LANDMARKS
from artinv_jax.reporting.viewer import page, scene
from artinv_jax.runtime import files, outputs
from artinv_jax.runtime.output_record import MEASURES, Record

MAX_MINUTES = 30
INDEX = "index.html"
_HOLDS = "page"


def view(
    inputs: files.Paths,
    out: files.PathLike,
    model: Any = None,
    *,
    head: str | None = None,
    speaker: str | None = None,
    encoder: files.PathLike | None = None,
    channel: int | None = None,
    tier: str | None = None,
) -> Result:
    """Writes a page for each recording on which the mouth moves with the sound, and an index.

    Args:
        inputs: Audio, sensor recordings, folders of these, and the output folders of `invert`,
            `convert`, `repair` and `measure`.
        out: The folder to write.
        model: To invert audio with; it, `head`, `speaker` and `encoder` are as for `invert`. If it
            is given, its estimates are also laid over each recording that has audio.
        channel: Which of the audio's channels is the speech, from 1.
        tier: Which tier of a TextGrid holds the phones.
    """
    failures: list[InputError] = []
    paths, gestures, names = _with_measured_sources(files.existing_paths(inputs), failures)
    found = movements.find(paths, failures, Path(out), channel, tier)

    @functools.cache
    def inverter() -> Any:
        from artinv_jax.api.inverter import Inverter  # only audio needs JAX

        chosen = Inverter.of(model, encoder, head, speaker)
        own = chosen.model.heads[chosen.model.head]
        doubts = tuple(f"{name}_sd" for name in own.variables if chosen.model.doubt)
        return dataclasses.replace(chosen, columns=own.outputs + doubts)

    def estimated() -> Iterator[Movement]:
        short = []
        for sound in found.sounds:
            with collecting(failures):
                _check_length(sound.audio.path, audio.extent(sound.audio.path)[0])
                short.append(sound)
        for each in inverter().over(short, failures) if short else ():
            own = inverter().model.heads[inverter().model.head]
            places = each.track.select(own.sensors)
            if own.sensors and not speaker:
                places = own.in_units(places, next(iter(own.speakers)))
            sensors = sensor_csv.from_columns(places) if own.sensors else None
            name = inverter().model.identity
            yield Movement(
                found.sounds[each.sound],
                each.track.select([n for n in each.track.names if n not in own.sensors]),
                sensors,
                estimated_by=name or "given",
            )

    def overlay(movement: Movement) -> Trajectories | None:
        if not (model and movement.origin.audio) or movement.estimated_by:
            return None
        sound = SoundFile(movement.origin.audio, movement.origin.relative, None, None)
        outputs_only = inverter().model.heads[inverter().model.head].outputs  # it gets no band
        plain = dataclasses.replace(inverter(), columns=outputs_only)
        return next((each.track for each in plain.over([sound], failures)), None)

    with outputs.opened(out, failures, found.files) as folder:
        for movement in itertools.chain(
            movements.measured(found, failures, as_recorded=True), estimated()
        ):
            with collecting(failures):
                _check_length(movement.origin.path, movement.track.times[-1])
                source = files.real(movement.origin.path)
                if name := names.get(source):
                    origin = dataclasses.replace(movement.origin, relative=name)
                    movement = movement._replace(origin=origin)
                _write(folder, movement, overlay(movement), gestures.get(source, {}), failures)
        count = len(folder.written)
        if pages := [(e.file, e.seconds or 0) for e in folder.present() if e.holds == _HOLDS]:
            with collecting(failures):
                folder.write(INDEX, page.index(pages), "list")
    opening = f" Open {folder.written[0 if count == 1 else -1]}." if count else ""
    return Result(
        f"Wrote {counted(count, 'page')}.{opening}", written=folder.written, failures=failures
    )


def _check_length(path: Path, seconds: float) -> None:
    if seconds > 60 * MAX_MINUTES:
        raise InputError(
            path, f"lasts {seconds / 60:.0f} minutes; a page holds {MAX_MINUTES} at most"
        )


def _write(
    out: outputs.OutputFolder,
    movement: Movement,
    estimate: Trajectories | None,
    gestures: dict[str, Floats],
    failures: list[InputError],
) -> None:
    """A companion that cannot be used is named, and the page goes without it."""
    origin, samples, before, sd = movement.origin, None, None, None
    labels: tuple[Sequence[Segment], Sequence[Segment]] = (), ()
    with collecting(failures):
        labels = origin.phones(movement.track.times[-1]), origin.words()
    with collecting(failures):
        samples = origin.audio.read(page.AUDIO_RATE)[0] if origin.audio else None
    with collecting(failures):
        if movement.repairs and movement.sensors and origin.source != origin.path:
            before = read_recording(origin.source)
    with collecting(failures):
        sd = deviations.beside(origin.path)
    shown = scene.of_movement(movement, labels, estimate, before, sd, gestures)
    name = origin.relative.with_suffix(".html")
    name = name.with_stem("index_") if name == Path(INDEX) else name
    out.write(name, page.of_scene(shown, samples), _HOLDS, origin.path, seconds=shown.duration)


def _with_measured_sources(
    given: Sequence[Path], failures: list[InputError]
) -> tuple[list[Path], dict[Path, dict[str, Floats]], dict[Path, Path]]:
    """With the files that a folder of `measure` describes in its place; and their gestures.

    Last come their names in that folder, if it is the only input: then no others can clash.
    """
    paths, names = [], {}
    gestures: dict[Path, dict[str, Floats]] = {}
    for path in given:
        record = Record(path)
        if not (record.path.is_file() and (path / MEASURES[0]).is_file()):
            paths.append(path)
            continue
        record.catch_up()
        rows: dict[str, dict[str, list[list[float]]]] = {}
        with collecting(failures):
            for _, row in text.read_table(path / MEASURES[0], ["file", "variable"]).records():
                landmarks = [text.number(row.get(name, "")) for name in LANDMARKS]
                tiers = Path(row["file"]).with_suffix(".gestures.TextGrid").as_posix()
                rows.setdefault(tiers, {}).setdefault(row["variable"], []).append(landmarks)
        for entry in record.present():
            if entry.file.endswith(".gestures.TextGrid"):
                paths.append(source := Path(os.path.normpath(path / entry.source)))
                own = rows.get(entry.file, {})
                gestures[files.real(source)] = {name: np.array(own[name]) for name in own}
                names[files.real(source)] = Path(entry.file).with_name(source.name)
    return paths, gestures, names if len(given) == 1 else {}
