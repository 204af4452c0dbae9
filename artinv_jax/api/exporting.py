"""What `invert` and `convert` share: writing trajectories, their plots, units and phone means."""

import contextlib
import dataclasses
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from artinv_jax import files, metrics
from artinv_jax.corpora import catalogue, plain
from artinv_jax.errors import InputError, UsageError
from artinv_jax.formats import exports, text
from artinv_jax.records import TRACT_VARIABLES

UNITS = {"mm": "millimetres", "z": "standard deviations about the speaker's mean"}


@dataclasses.dataclass(frozen=True)
class Options:
    format: str
    plot: bool
    velocities: bool
    phones: bool

    def __post_init__(self) -> None:
        if self.format not in exports.ENCODERS:
            known = ", ".join(exports.ENCODERS)
            raise UsageError(f"--format must be one of {known}, not {self.format!r}")


@dataclasses.dataclass
class Exporter:
    out: files.OutputFolder
    options: Options
    units: dict[str, str]  # of each file in `out` that artinv has written, now or earlier
    phone_rows: list[dict[str, object]] = dataclasses.field(default_factory=list)
    count: int = 0

    def write(self, source: Path, relative: Path, export: exports.Export) -> None:
        options, track = self.options, export.track
        name = relative.with_suffix(f".{options.format}")
        self._protect(source, name, are_variables=set(track.names) <= set(TRACT_VARIABLES))
        if options.velocities:
            export = dataclasses.replace(export, track=track.with_velocities())
        self.out.write(name, exports.ENCODERS[options.format](export), source)
        self.units[name.as_posix()] = UNITS[track.unit]
        self.count += 1
        if options.plot:
            from artinv_jax.plots import trajectories  # matplotlib takes half a second to import

            png = trajectories.draw(
                source.name, {"": track}, track.names, export.audio_file, export.phones()
            )
            self.out.write(relative.with_suffix(".png"), png, source)
        if options.phones:
            self.phone_rows += _phone_means(source, relative, export)

    def _protect(self, source: Path, name: Path, *, are_variables: bool) -> None:
        """Sensors lie beside audio under the very name that its result would take."""
        target, is_ours = self.out.path / name, name.as_posix() in self.units
        if not target.exists() or (is_ours and not are_variables):
            return
        is_beside = target.parent.resolve() == source.parent.resolve()
        if (is_beside and not is_ours) or _holds_sensors(target):
            raise InputError(source, f"its result would replace {target}; change --out")


@contextlib.contextmanager
def exporting(out: files.PathLike, inputs: Iterable[Path], options: Options) -> Iterator[Exporter]:
    folder = files.OutputFolder.at(out, inputs)
    units = {}
    with contextlib.suppress(OSError, ValueError, TypeError):
        units = dict(json.loads((folder.path / plain.UNITS).read_bytes()))
    exporter = Exporter(folder, options, units)
    try:
        yield exporter
    finally:
        if exporter.count:
            files.write_bytes(folder.path / plain.UNITS, json.dumps(units, indent=1).encode())
    if rows := exporter.phone_rows:
        header = list(dict.fromkeys(key for row in rows for key in row))
        cells = ([row.get(key, "") for key in header] for row in rows)
        folder.write(plain.PHONES, text.encode_rows([header, *cells]))


def _holds_sensors(path: Path) -> bool:
    with contextlib.suppress(InputError):
        if recipe := catalogue.recipe_for(path):
            return bool(recipe.read(path))
    return False


def _phone_means(source: Path, relative: Path, export: exports.Export) -> list[dict[str, object]]:
    track, rows = export.track, []
    if not (phones := export.phones()):
        raise InputError(source, "has no TextGrid or .lab file beside it for --phones")
    for start, end, label in phones:
        first, last = np.searchsorted(track.times, (start - 1e-9, end - 1e-9))
        means = metrics.nanmean(track.values[first:last]).tolist()
        where = {"file": relative.as_posix(), "phone": label, "start_s": start, "end_s": end}
        rows.append(where | dict(zip(track.names, means, strict=True)))
    return rows
