"""Lists the audio under a path, for commands that need no sensors."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from artinv_jax import files
from artinv_jax.corpora import catalogue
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
        return mview.read(self.path).phones if self.path.suffix.lower() == ".mat" else []


def find(paths: Sequence[Path], failures: list[InputError], skip: Path) -> list[SoundFile]:
    """Named files, whatever their suffix, and the audio in folders, leaving out the folder `skip`."""
    found: dict[Path, Path] = {}
    for given in paths:
        if not given.is_dir():
            found.setdefault(given, Path(given.name))
            continue
        listed = list(files.walk(given, skip))
        plain_audio = catalogue.by_stem(listed, audio.SUFFIXES)
        inside = [
            path
            for path in listed
            if path.suffix.lower() in audio.SUFFIXES
            or (_holds_its_audio(path) and catalogue.stem_of(path) not in plain_audio)
        ]
        if not inside:
            failures.append(InputError(given, f"holds no audio ({', '.join(audio.SUFFIXES)})"))
        found |= {path: path.relative_to(given) for path in inside if path not in found}
    labels_in = functools.cache(lambda folder: catalogue.by_stem(folder.glob("*"), labels.SUFFIXES))
    return [
        SoundFile(path, relative, labels_in(path.parent).get(catalogue.stem_of(path)))
        for path, relative in found.items()
    ]


def _holds_its_audio(path: Path) -> bool:
    return path.suffix.lower() == ".mat" and catalogue.recipe_for(path) is not None
