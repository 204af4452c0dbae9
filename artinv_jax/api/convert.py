"""`artinv convert`."""

import logging
from collections import Counter
from pathlib import Path

from artinv_jax import files, parallel, progress
from artinv_jax.api import exporting
from artinv_jax.corpora import catalogue, plain
from artinv_jax.corpora.catalogue import Speaker, Utterance
from artinv_jax.errors import InputError, collecting
from artinv_jax.formats import audio, exports, sensor_csv
from artinv_jax.records import Recording, Trajectories
from artinv_jax.results import Result, counted

logger = logging.getLogger(__name__)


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
    as_corpus = format == "csv" and not tract_variables
    folders = Counter(folder for each in speakers for folder in _folders(each, paths))
    with exporting.exporting(out, protected, options) as exporter:
        for speaker in progress.over(speakers, "converting", "speaker"):
            with collecting(failures):
                own = [
                    f
                    for f in _folders(speaker, paths)
                    if as_corpus and _is_own(f, folders, speaker)
                ]
                for folder in own:
                    _write_speaker_files(speaker, folder, exporter.out)
                read = Speaker.tract_variables if tract_variables else _sensors
                for each, track in read(speaker, failures).items():
                    with collecting(failures):
                        export = exports.Export(each.path.stem, track, each.audio, each.phones)
                        exporter.write(each.path, each.relative, export)
                        if each.relative.parent in own:
                            _write_audio_and_labels(each, exporter.out)
    summary = f"Converted {counted(exporter.count, 'recording')} into {out}, in millimetres."
    return Result(summary, written=exporter.out.written, failures=failures)


def _sensors(speaker: Speaker, failures: list[InputError]) -> dict[Utterance, Trajectories]:
    return {
        each: sensor_csv.as_columns(Recording(r.sensors, r.times, r.positions[..., :2]))
        for each, r in parallel.attempt_each(Utterance.read, speaker.utterances, failures)
    }


def _folders(speaker: Speaker, given: list[Path]) -> set[Path]:
    """Where under --out the recordings go that were given as part of a folder."""
    return {each.relative.parent for each in speaker.utterances if each.path not in given}


def _is_own(folder: Path, speakers_in: Counter[Path], speaker: Speaker) -> bool:
    if speakers_in[folder] > 1:
        logger.warning(
            "%s shares its folder under --out with another speaker, so that is no corpus and gets "
            "only the tables; give each speaker an --out, or convert the folder above them",
            speaker.name,
        )
    return speakers_in[folder] == 1


def _write_speaker_files(speaker: Speaker, folder: Path, out: files.OutputFolder) -> None:
    inside = [each for each in speaker.utterances if each.relative.parent == folder]
    contents = {
        plain.SPLITS: sensor_csv.encode_splits({each.path.stem: each.split for each in inside})
    }
    if (palate := speaker.anatomy().palate) is not None:
        contents[plain.PALATE] = sensor_csv.encode_palate(palate)
    for name in (plain.SPLITS, plain.PALATE):
        out.check_unclaimed(folder / name, contents.get(name), inside[0].path.parent)
    for name, content in contents.items():
        out.write(folder / name, content, inside[0].path.parent)


def _write_audio_and_labels(each: Utterance, out: files.OutputFolder) -> None:
    for path in filter(None, (each.audio, each.labels)):
        if path == each.path:
            out.write(each.relative.with_suffix(".wav"), audio.encode_wav(*audio.read(path)), path)
        else:
            out.write(each.relative.with_suffix(path.suffix), files.read_bytes(path), path)
