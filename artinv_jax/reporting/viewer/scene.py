"""What a page shows of one recording."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from artinv_jax.core import metrics
from artinv_jax.core.records import Floats, Recording, Segment, Trajectories, within
from artinv_jax.corpora import movements
from artinv_jax.corpora.movements import Movement
from artinv_jax.formats import repair_list, sensor_csv
from artinv_jax.formats.repair_list import Span
from artinv_jax.geometry import palate as palates

# A made-up mouth for variables that come without sensors: each coordinate's rest, in mm, and how
# far one deviation of a variable moves it.
_SKETCH = {
    "UL_x": (12, "LP", 0.8), "UL_y": (4, "LA", 0.7),
    "LL_x": (10, "LP", 1.5), "LL_y": (-19, "LA", -3),
    "JAW_x": (-2, "JA", -0.5), "JAW_y": (-19, "JA", -2),
    "TT_x": (-15, "TTCL", -3.5), "TT_y": (-3, "TTCD", -4),
    "TM_x": (-31, "TMCL", -3.5), "TM_y": (3, "TMCD", -4),
    "TB_x": (-47, "TBCL", -3.5), "TB_y": (1, "TBCD", -4),
}  # fmt: skip
_TONGUE = ("TT", "TM", "TB", "T1", "T2", "T3", "T4")


@dataclasses.dataclass(frozen=True)
class Scene:
    file: str
    note: str
    layers: list[tuple[str, Trajectories]]  # measured, estimated or before repair; the main first
    drawn_only: tuple[str, ...]  # columns that move the picture, but are no data
    whose: str  # mouth the picture shows
    palate: Floats
    phones: Sequence[Segment]
    words: Sequence[Segment]
    gestures: Mapping[str, Floats]  # (gestures, landmarks) by variable
    filled: Mapping[str, Floats]  # (spans, 2) by column
    repairs: Sequence[Span]
    is_recording: bool

    @property
    def duration(self) -> float:
        return max(float(track.times[-1] + 1 / track.rate) for _, track in self.layers)


def of_movement(
    movement: Movement,
    labels: tuple[Sequence[Segment], Sequence[Segment]],
    estimate: Trajectories | None,
    before: Recording | None,
    deviations: Recording | None,
    gestures: Mapping[str, Floats],
) -> Scene:
    """`estimate` is laid over the movement, and a repair gives `before` and `deviations`."""
    track, kind = movement.track, "estimated" if movement.estimated_by else "measured"
    layers = [(kind, track)] if track.names else []
    note = f"Speaker: {movement.origin.speaker}."
    whose = "The dots are the sensors; the shapes only guide the eye."
    drawn_only: tuple[str, ...] = ()
    if movement.estimated_by:
        note += f" Estimated from the sound by the model {movement.estimated_by}."
        whose = "An estimate, shown in the mouth of one of the model's training speakers."
    if movement.sensors:
        places = sensor_csv.as_columns(movement.sensors.select(movement.sensors.articulators), "xy")
    else:
        places = _sketch(track)
        whose, drawn_only = "A sketch from the variables, in a made-up mouth.", places.names
    layers += [(kind, places)] if places.names else []
    filled = {
        name: spans
        for name in (*track.names, *places.names)
        if len(spans := movements.spans_of(movement, name, repair_list.FILLED))
    }
    if estimate and (shared := _on_scale_of([own for _, own in layers], estimate)):
        layers.append(("estimated", shared))
        note += " The estimate from the sound is scaled to this recording's means and deviations."
    if before and (names := [name for name in places.names if name in filled]):
        old = sensor_csv.as_columns(before, "xy").select(names)
        replaced = np.transpose([within(filled[name], old.times, 1.5 / old.rate) for name in names])
        layers.append(
            (
                "before repair",
                dataclasses.replace(old, values=np.where(replaced, old.values, np.nan)),
            )
        )
    if deviations and filled:
        sd = sensor_csv.as_columns(deviations, "xy").select(
            [n for n in places.names if n in filled]
        )
        layers.append((kind, dataclasses.replace(sd, names=tuple(f"{n}_sd" for n in sd.names))))
    palate = movement.palate
    if palate is None:
        tongue = places.select([f"{sensor}_{axis}" for sensor in _TONGUE for axis in "xy"])
        palate = palates.estimate(tongue.values.reshape(-1, 2))
        whose += " The palate is guessed from the tongue's reach."
    file = movement.repairs[0].file if movement.repairs else movement.origin.relative.as_posix()
    is_recording = bool(movement.sensors) and not movement.estimated_by
    return Scene(
        file,
        note,
        layers,
        drawn_only,
        whose,
        palate,
        *labels,
        gestures,
        filled,
        movement.repairs,
        is_recording,
    )


def _sketch(track: Trajectories) -> Trajectories:
    values = track.values
    z = values if track.unit == "z" else metrics.z_scores(values, metrics.moments([values]))
    columns = {
        name: rest + size * z[:, track.names.index(variable)]
        for name, (rest, variable, size) in _SKETCH.items()
        if all(own[1] in track.names for other, own in _SKETCH.items() if other[:-1] == name[:-1])
    }
    return Trajectories((), track.times, values[:, :0], "mm").beside(columns)


def _on_scale_of(tracks: Sequence[Trajectories], estimate: Trajectories) -> Trajectories | None:
    moments = {name: metrics.moments([own[name]]) for own in tracks for name in own.names}
    if not (shared := estimate.select([name for name in estimate.names if name in moments])).names:
        return None
    mean, deviation = np.transpose([moments[name] for name in shared.names])
    z = metrics.z_scores(shared.values, metrics.moments([shared.values]))
    return Trajectories(shared.names, shared.times, mean + deviation * z, tracks[0].unit)
