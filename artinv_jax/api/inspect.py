"""`artinv inspect`."""

from pathlib import Path

import numpy as np

from artinv_jax import files, model_folder, parallel, progress
from artinv_jax.corpora import catalogue
from artinv_jax.corpora.catalogue import Utterance
from artinv_jax.corpora.lab import Lab
from artinv_jax.corpora.lab_template import template
from artinv_jax.errors import InputError, collecting
from artinv_jax.evaluation import inventory
from artinv_jax.formats import audio
from artinv_jax.records import Recording
from artinv_jax.results import Result, Table

_MAX_DETAILED = 5  # recordings that get a table of their own


def inspect(paths: files.Paths) -> Result:
    """Describes recordings, corpora, audio files and models, and says what is mistracked.

    Args:
        paths: Files and folders.
    """
    failures: list[InputError] = []
    tables, recordings = [], []
    for path in files.existing_paths(map(model_folder.resolve, files.as_list(paths))):
        with collecting(failures):
            if model_folder.exists(path):
                tables.append(_model(path))
            elif path.suffix.lower() in audio.SUFFIXES and not path.is_dir():
                samples, rate = audio.read(path)
                row = (f"{rate:g}", len(samples) / rate, float(abs(samples).max()))
                tables.append(Table("audio", str(path), ("Hz", "seconds", "peak"), [row]))
            else:
                recordings.append(path)

    speakers = catalogue.find_speakers(recordings, failures)
    speaker_of = {each: speaker for speaker in speakers for each in speaker.utterances}
    entries = []
    templates: dict[str, Recording] = {}
    listed = progress.over(list(speaker_of), "reading", "file")
    for utterance, recording in parallel.attempt_each(_read, listed, failures):
        entries.append(inventory.entry(speaker_of[utterance], utterance, recording))
        is_stored = _is_undescribed(utterance)
        if len(speaker_of) <= _MAX_DETAILED:
            tables.append(inventory.sensor_table(utterance, recording, is_stored=is_stored))
        if is_stored:  # the longest sweep is the likeliest to be speech
            kind = utterance.recipe.kind
            templates[kind] = max(
                templates.get(kind, recording), recording, key=lambda r: r.duration
            )
    advice = "\n\n".join(
        f"Save this as corpus.toml beside the {kind} files, and fill it in:\n\n{template(own)}"
        for kind, own in templates.items()
    )
    return Result(
        advice, tables + (inventory.corpus_tables(entries) if entries else []), failures=failures
    )


def _is_undescribed(utterance: Utterance) -> bool:
    return isinstance(utterance.recipe, Lab) and utterance.recipe.needs_settings(utterance.path)


def _read(utterance: Utterance) -> Recording:
    """Without a `corpus.toml`, the channels that are in use, as they are stored."""
    if isinstance(utterance.recipe, Lab) and _is_undescribed(utterance):
        stored = utterance.recipe.read_stored(utterance.path)
        return stored.select([stored.sensors[n] for n in np.flatnonzero(~stored.missing.all(0))])
    return utterance.read()


def _model(path: Path) -> Table:
    description = model_folder.describe(path)
    rows = [(key, str(value)) for key, value in description.get("config", {}).items()]
    for kind in ("heads", "speakers"):
        if kind in description:
            rows.insert(0, (kind, ", ".join(each["name"] for each in description[kind])))
    title = f"{path}: a model for {description['task']}, format {description['format_version']}"
    return Table("model", title, ("setting", "value"), rows)
