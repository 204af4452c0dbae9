"""`artinv convert`."""

from pathlib import Path

from artinv_jax import files, parallel, progress
from artinv_jax.api import exporting
from artinv_jax.corpora import catalogue, plain
from artinv_jax.corpora.catalogue import Speaker, Utterance
from artinv_jax.errors import InputError, collecting
from artinv_jax.formats import audio, exports, sensor_csv
from artinv_jax.records import Recording, Trajectories
from artinv_jax.results import Result, counted


def convert(
    inputs: files.Paths,
    out: files.PathLike,
    *,
    format: str = "csv",
    tract_variables: bool = False,
    plot: bool = False,
    velocities: bool = False,
    phones: bool = False,
) -> Result:
    """Writes recordings of any format as sensor columns or as tract variables, in mm.

    A folder converted to sensor CSV becomes a corpus in the plain layout: its audio, labels,
    palate and splits come along.

    Args:
        inputs: Sensor files and folders.
        out: The folder to write.
        format: csv, npz, htk, mat (MVIEW) or wav (Praat).
        tract_variables: Write these instead of the sensors.
        plot: Also draw each file.
        velocities: Also give each column's rate of change.
        phones: Also write `phones.csv`, the columns' means over each labelled phone.
    """
    options = exporting.Options(format, plot, velocities, phones)
    failures: list[InputError] = []
    paths = files.existing_paths(inputs)
    speakers = catalogue.find_speakers(paths, failures, skip=Path(out))
    protected = (path for speaker in speakers for path in speaker.files)
    with exporting.exporting(out, protected, options) as exporter:
        for speaker in progress.over(speakers, "converting", "speaker"):
            with collecting(failures):
                tracks = (Speaker.tract_variables if tract_variables else _sensors)(
                    speaker, failures
                )
                done = []
                for each, track in tracks.items():
                    with collecting(failures):
                        export = exports.Export(each.path.stem, track, each.audio, each.phones)
                        exporter.write(each.path, each.relative, export)
                        done += [] if each.path in paths else [each]
                if done and format == "csv" and not tract_variables:
                    _write_companions(speaker, done, exporter.out, failures)
    summary = f"Converted {counted(exporter.count, 'recording')} into {out}, in millimetres."
    return Result(summary, written=exporter.out.written, failures=failures)


def _sensors(speaker: Speaker, failures: list[InputError]) -> dict[Utterance, Trajectories]:
    return {
        each: sensor_csv.as_columns(Recording(r.sensors, r.times, r.positions[..., :2]))
        for each, r in parallel.attempt_each(Utterance.read, speaker.utterances, failures)
    }


def _write_companions(
    speaker: Speaker, done: list[Utterance], out: files.OutputFolder, failures: list[InputError]
) -> None:
    for each in done:
        with collecting(failures):
            for path in filter(None, (each.audio, each.labels)):
                if path == each.path:
                    out.write(
                        each.relative.with_suffix(".wav"), audio.encode_wav(*audio.read(path)), path
                    )
                else:
                    out.write(each.relative.with_suffix(path.suffix), files.read_bytes(path), path)
    palate = speaker.anatomy().palate
    for folder in dict.fromkeys(each.relative.parent for each in done):
        inside = [each for each in done if each.relative.parent == folder]
        splits = sensor_csv.encode_splits({each.path.stem: each.split for each in inside})
        out.write(folder / plain.SPLITS, splits, inside[0].path)
        if palate is not None:
            out.write(folder / plain.PALATE, sensor_csv.encode_palate(palate), inside[0].path)
