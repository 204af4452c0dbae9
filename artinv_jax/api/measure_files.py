"""Measuring one file with all that goes with it, and writing a study's tables."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from artinv_jax.core.errors import InputError, collecting
from artinv_jax.core.records import (
    OTHER_COLUMNS,
    Columns,
    Floats,
    Segment,
    Trajectories,
    runs,
    spoken,
)
from artinv_jax.corpora import movements, speech
from artinv_jax.corpora.movements import Movement, Origin
from artinv_jax.dsp import hearing
from artinv_jax.formats import labels, repair_list, sensor_csv, text
from artinv_jax.measures import gestures, tables
from artinv_jax.runtime.output_record import MEASURES
from artinv_jax.runtime.outputs import OutputFolder

_HOLDS = "measures"
_HEARING_RATE = 8000
_REPEATED_WITHIN = ("group", "condition")  # of a study's columns


@dataclasses.dataclass(frozen=True)
class Settings:
    variables: Sequence[str] | None
    tangential: Sequence[str]
    threshold: float
    least: float | None
    plot: bool

    def columns(self, track: Trajectories, source: Path | str) -> dict[str, list[str]]:
        """The columns of each signal to measure."""
        known = {name.casefold(): name for name in track.names}
        asked = {name: [name] for name in self.variables or ()}
        asked |= {name.upper(): [f"{name}_x", f"{name}_y"] for name in self.tangential}
        if absent := [c for own in asked.values() for c in own if c.casefold() not in known]:
            raise InputError(source, f"has no {absent[0]}, only {', '.join(track.names)}")
        is_derived = ("_vel", "_sd", "_x", "_y", "_z")
        usual = [n for n in track.names if n not in OTHER_COLUMNS and not n.endswith(is_derived)]
        found = {} if self.variables else {name: [name] for name in usual}
        for name, own in asked.items():
            found[known.get(name.casefold(), name)] = [known[column.casefold()] for column in own]
        return found


@dataclasses.dataclass(frozen=True)
class Measured:
    origin: Origin
    unit: str
    measures: tables.Measures
    text: str
    patterns: dict[str, Floats]  # by signal, for the spatiotemporal index
    complaint: str
    study: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def speaker(self) -> str:
        return self.study.get("speaker") or self.origin.speaker


def measure_movement(
    movement: Movement,
    heard: hearing.Hearing | None,
    settings: Settings,
    out: OutputFolder,
    failures: list[InputError],
) -> Measured:
    """Writes its TextGrid and its picture. `heard` comes with a track that was just inverted."""
    origin, track = movement.origin, movement.track
    if movement.sensors:
        sensors = sensor_csv.as_columns(movement.sensors, "xy")
        track = track.beside({name: sensors[name] for name in sensors.names})
    columns = settings.columns(track, origin.path)
    context = _context(movement, heard, failures)
    filled = {name: movements.spans_of(movement, name, repair_list.FILLED) for name in columns}
    context = dataclasses.replace(context, repaired={n: s for n, s in filled.items() if len(s)})
    track = track.select([column for own in columns.values() for column in own])
    track = movements.without_mistracks(movement, track)
    if not (signals := gestures.signals(track, columns)):
        raise InputError(origin.path, "holds no movement to measure")
    measures = tables.measure(track, signals, context, settings.threshold, settings.least)

    marks = np.column_stack([measures.gestures[name] for name in gestures.LANDMARKS])
    by_signal = {s.name: marks[measures.gestures["variable"] == s.name] for s in signals}
    companions = {}
    if settings.plot:
        from artinv_jax.reporting.plots import trajectories  # matplotlib is slow to import

        shown = {columns[name][-1]: own for name, own in by_signal.items()}
        companions[origin.relative.with_suffix(".gestures.png")] = trajectories.draw(
            origin.path.name, {"": track}, list(shown), origin.audio, context.phones, shown
        )
    tiers = {name: _tier(own) for name, own in by_signal.items()}
    grid = labels.encode_textgrid(tiers, track.times[-1] + 1 / track.rate)
    with collecting(failures):
        name = origin.relative.with_suffix(".gestures.TextGrid")
        out.write(name, grid, _HOLDS, origin.path, companions)
    patterns = {s.name: own for s in signals if (own := tables.pattern(s, context)) is not None}
    said = spoken(context.words or context.phones)
    words = " ".join(label.label for label in said).lower()
    return Measured(origin, track.unit, measures, words, patterns, heard.complaint if heard else "")


def _context(
    movement: Movement, heard: hearing.Hearing | None, failures: list[InputError]
) -> tables.Context:
    """Speech is where the labels say, or else where it is heard. Bad companions are named."""
    origin, track, context = movement.origin, movement.track, tables.Context()
    with collecting(failures):
        phones = origin.phones(track.times[-1])
        context = tables.Context(
            phones, origin.words() if phones else (), speech.from_labels(phones)
        )
    if context.speech is None and "speech" in track.names:
        edges = np.append(track.times, track.times[-1] + 1 / track.rate) - 0.5 / track.rate
        return dataclasses.replace(context, speech=edges[runs(track["speech"] > 0.5)])
    if context.speech is None and origin.audio:
        with collecting(failures):
            heard = heard or hearing.listen(*origin.audio.read(_HEARING_RATE))
            # Sensors with a dead microphone have still recorded something.
            if len(heard.spans) or origin.source == origin.audio.path:
                return dataclasses.replace(context, speech=heard.spans)
    return context


def _tier(landmarks: Floats) -> list[Segment]:
    phases = (0, 1, "closing"), (1, 3, "plateau"), (3, 4, "release")
    found = [Segment(row[a], row[b], name) for row in landmarks.tolist() for a, b, name in phases]
    return [segment for segment in found if segment.start < segment.end]


def write(
    out: OutputFolder,
    done: Sequence[Measured],
    titles: Mapping[str, str],
    failures: list[InputError],
) -> None:
    """The three tables; an earlier call's TextGrids go, as its rows do."""
    if not done:
        return
    done = sorted(done, key=lambda each: each.origin.relative)
    parts = [[each.measures[n] for each in done] for n in range(len(MEASURES))]
    parts[-1] = [own | more for own, more in zip(parts[-1], _repetitions(done), strict=True)]
    for name, own in zip(MEASURES, parts, strict=True):
        table = tables.joined(own)
        counts = [len(next(iter(part.values()))) for part in own]
        named = {
            "file": [each.origin.relative.as_posix() for each in done],
            "speaker": [each.speaker for each in done],
            "unit": [each.unit for each in done],
        }
        for key, title in titles.items():
            if key != "speaker" and (key != "text" or key not in table):
                column = f"study_{title}" if key in table or key in named else title
                named[column] = [each.study.get(key, "") for each in done]
        columns = {key: np.array(cells, object).repeat(counts) for key, cells in named.items()}
        with collecting(failures):
            out.write(name, text.encode_columns(columns | table), _HOLDS)
    out.remove_earlier(_HOLDS)


def _repetitions(done: Sequence[Measured]) -> list[Columns]:
    """Each recording's text, and the spatiotemporal index of all that repeat it."""
    texts = [each.study.get("text") or each.text for each in done]
    keys = [
        (said or n, each.speaker, *map(each.study.get, _REPEATED_WITHIN))
        for n, (said, each) in enumerate(zip(texts, done, strict=True))
    ]
    groups: dict[tuple, list[Measured]] = {}
    for key, each in zip(keys, done, strict=True):
        groups.setdefault(key, []).append(each)
    figures = {
        key: {"repetitions": np.array([len(own)])}
        | {
            f"{name}_sti": np.array(
                [tables.spatiotemporal_index([e.patterns[name] for e in own if name in e.patterns])]
            )
            for name in dict.fromkeys(name for each in own for name in each.patterns)
        }
        for key, own in groups.items()
    }
    return [
        {"text": np.array([said], object)} | figures[key]
        for said, key in zip(texts, keys, strict=True)
    ]
