"""What the corpora that come as MVIEW files share: sensors, audio and phones in one file."""

from pathlib import Path

import numpy as np

from artinv_jax.corpora.recipe import Recipe
from artinv_jax.formats import mview
from artinv_jax.records import Recording, Segment


class MviewRecipe(Recipe):
    renamed: tuple[tuple[str, str], ...] = ()  # (the file's name, ours)
    axes: tuple[int, int, int]  # the columns that point forwards, up and sideways

    def read(self, path: Path) -> Recording:
        stored = mview.read_sensors(path)
        sensors = tuple(dict(self.renamed).get(name, name) for name in stored.sensors)
        return Recording(sensors, stored.times, stored.positions[..., self.axes])

    def rewrite(self, path: Path, changes: Recording) -> bytes:
        stored_names = {ours: theirs for theirs, ours in self.renamed}
        sensors = tuple(stored_names.get(name, name) for name in changes.sensors)
        positions = changes.positions[..., np.argsort(self.axes)]
        return mview.rewrite(path, Recording(sensors, changes.times, positions))

    def audio(self, path: Path, beside: Path | None) -> Path | None:
        return beside or path

    def phones(self, path: Path, beside: Path | None) -> list[Segment]:
        return super().phones(path, beside) or mview.read(path).phones
