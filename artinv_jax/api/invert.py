"""`artinv invert`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, overload

import numpy as np

from artinv_jax import files, model_folder, parallel, progress
from artinv_jax.api import exporting
from artinv_jax.corpora import sounds
from artinv_jax.errors import InputError, UsageError, collecting
from artinv_jax.formats import audio, exports
from artinv_jax.inversion import frontend, predict
from artinv_jax.inversion import model as models
from artinv_jax.inversion.model import InversionModel
from artinv_jax.records import Floats, Trajectories
from artinv_jax.results import Result, counted

_SAMPLES_A_BATCH = 2**21

_Model = files.PathLike | InversionModel | None
_Sound = tuple[sounds.SoundFile, Floats]


@overload
def invert(
    inputs: Floats, *, sample_rate: float, model: _Model = ..., **options: Any
) -> Trajectories: ...
@overload
def invert(
    inputs: files.Paths, out: files.PathLike, model: _Model = ..., **options: Any
) -> Result: ...
def invert(  # type: ignore[misc]
    inputs: files.Paths | Floats,
    out: files.PathLike | None = None,
    model: _Model = None,
    *,
    sample_rate: float | None = None,
    head: str | None = None,
    speaker: str | None = None,
    encoder: files.PathLike | None = None,
    format: str = "csv",
    plot: bool = False,
    velocities: bool = False,
    phones: bool = False,
) -> Result | Trajectories:
    """Estimates tract variables from speech, 100 rows a second on the audio's own clock.

    Args:
        inputs: Audio files and folders, or an array of (frames,) or (frames, channels) samples.
        out: The folder for the results of files.
        model: A workdir, a model folder or a loaded model; by default the built-in one.
        sample_rate: Of an array, in Hz.
        head: Which corpus's outputs to give; by default the model's first.
        speaker: One of the model's training speakers, for millimetres instead of z-scores.
        encoder: A folder with the weights of the model's speech encoder, if not by its name.
        format: csv, npz, htk, mat (MVIEW) or wav (Praat).
        plot: Also draw each file.
        velocities: Also give each variable's rate of change.
        phones: Also write `phones.csv`, the variables' means over each labelled phone.

    Returns:
        The trajectories of an array, or what was written for files.
    """
    options = exporting.Options(format, plot, velocities, phones)
    loaded = (
        model if isinstance(model, InversionModel) else models.load(model or model_folder.BUILT_IN)
    )
    model = loaded.with_encoder(encoder)
    index = model.head_index(head, speaker)
    rate = model.config.sample_rate

    def estimate(batch: list[Floats]) -> list[Trajectories]:
        tracks = [by_head[index] for by_head in predict.predict(model, batch)]
        return [model.heads[index].in_mm(track, speaker) for track in tracks] if speaker else tracks

    if hasattr(inputs, "shape"):
        if sample_rate is None:
            raise UsageError("give the sample_rate of an array")
        samples = audio.from_array(np.asarray(inputs), sample_rate, rate, "the array")
        (track,) = estimate([frontend.checked(samples, model.config, "the array")])
        return track.with_velocities() if velocities else track
    if out is None:
        raise UsageError("give out, the folder for the results")

    def read(sound: sounds.SoundFile) -> Floats:
        return frontend.checked(audio.read(sound.path, rate)[0], model.config, sound.path)

    failures: list[InputError] = []
    found = sounds.find(files.existing_paths(inputs), failures, skip=Path(out))
    with exporting.exporting(out, (sound.path for sound in found), options) as exporter:
        for batch in _batches(
            parallel.attempt_each(read, progress.over(found, "inverting", "file"), failures)
        ):
            for (sound, _), track in zip(
                batch, estimate([samples for _, samples in batch]), strict=True
            ):
                with collecting(failures):
                    export = exports.Export(sound.path.stem, track, sound.path, sound.phones)
                    exporter.write(sound.path, sound.relative, export)
    unit = exporting.UNITS["mm" if speaker else "z"]
    summary = f"Inverted {counted(exporter.count, 'file')} into {out}. The values are {unit}."
    if len(model.heads) > 1:
        summary += f" They come from the head {model.heads[index].name}."
    return Result(summary, written=exporter.out.written, failures=failures)


def _batches(read: Iterable[_Sound]) -> Iterator[list[_Sound]]:
    batch: list[_Sound] = []
    size = 0
    for item in read:
        batch.append(item)
        size += len(item[1])
        if size >= _SAMPLES_A_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
