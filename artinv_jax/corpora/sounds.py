"""Lists the audio under a path, for commands that need no sensors."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from artinv_jax import files
from artinv_jax.corpora import catalogue
from artinv_jax.corpora.mview_recipe import HoldsItsAudio
from artinv_jax.errors import InputError
from artinv_jax.formats import audio, labels, mview
from artinv_jax.records import Segment


@dataclasses.dataclass(frozen=True)
class SoundFile:
    path: Path
    relative: Path  # to the folder that was given
    labels: Path | None

    def phones(self) -> list[Segment]:
        if self.labels:
            return labels.read(self.labels)
        return mview.read_contents(self.path).phones if self.path.suffix.lower() == ".mat" else []


def find(paths: Sequence[Path], failures: list[InputError], skip: Path) -> list[SoundFile]:
    """Named files, whatever their suffix, and the audio in folders other than `skip`."""
    found: dict[Path, Path] = {}
    companions = catalogue.Companions()
    for given in paths:
        if not given.is_dir():
            found.setdefault(given, Path(given.name))
            continue
        inside = [
            path
            for path in files.walk(given, skip)
            if path.suffix.lower() in audio.SUFFIXES
            or (_holds_its_audio(path) and not companions.find(path, audio.SUFFIXES))
        ]
        if not inside:
            failures.append(InputError(given, f"holds no audio ({', '.join(audio.SUFFIXES)})"))
        found |= {path: path.relative_to(given) for path in inside if path not in found}
    return [
        SoundFile(path, own, companions.find(path, labels.SUFFIXES)) for path, own in found.items()
    ]


def _holds_its_audio(path: Path) -> bool:
    recipe = catalogue.recipe_for(path)
    return isinstance(recipe, HoldsItsAudio) and not recipe.is_ignored(path)
