"""`artinv repair`."""

import logging
import math
from pathlib import Path
from typing import Any, overload

import numpy as np

from artinv_jax.api.repair_files import (
    Ledger,
    Wishes,
    copy_side_files,
    repair_speaker,
    spans_by_recording,
)
from artinv_jax.core import config as configs
from artinv_jax.core.errors import InputError, UsageError, collecting
from artinv_jax.core.records import Floats, Recording, validated
from artinv_jax.core.results import Result, Table
from artinv_jax.corpora import catalogue
from artinv_jax.corpora.catalogue import Corpus, Speaker
from artinv_jax.runtime import files, outputs, progress
from artinv_jax.runtime.output_record import REPAIRS
from artinv_jax.tasks.repair import dataset, fill
from artinv_jax.tasks.repair import model as models
from artinv_jax.tasks.repair.fill import Repaired
from artinv_jax.tasks.repair.methods import METHODS
from artinv_jax.tasks.repair.model import RepairModel

logger = logging.getLogger(__name__)

type _Model = files.PathLike | RepairModel | None


@overload
def repair(inputs: Recording | Floats, *, model: _Model, **options: Any) -> Repaired: ...
@overload
def repair(
    inputs: files.Paths, out: files.PathLike, model: _Model = ..., **options: Any
) -> Result: ...
def repair(  # type: ignore[misc]
    inputs: files.Paths | Recording | Floats,
    out: files.PathLike | None = None,
    model: _Model = None,
    *,
    sample_rate: float | None = None,
    speaker: str | None = None,
    detect: bool | None = None,
    spans: files.PathLike | None = None,
    max_gap: float | None = None,
    max_sd: float | None = None,
    audio: bool = True,
    plot: bool = False,
    config: files.PathLike | None = None,
    overrides: configs.Overrides = (),
) -> Result | Repaired:
    """Fills in mistracked sensors. Measured samples, and all else in a file, stay as they are.

    Args:
        inputs: Sensor files and folders; or a `Recording`; or an array of (frames, the model's
            sensors, coordinates) in mm with NaN for missing.
        out: The folder for the repaired files, `repairs.csv` and `report.html`.
        model: A workdir, a model folder or a loaded model. Without one, a model is first trained
            on the inputs, in `out`/training.
        sample_rate: Of an array, in Hz.
        speaker: Whose model to use; by default each file's own. An array needs it only if the
            model has several.
        detect: Whether to look for mistracks that carry no flag. By default yes, except with the
            paper's method.
        spans: A CSV like `repairs.csv`, whose rows overrule the detector: a status `bad` or
            `filled` has a stretch replaced, and `sound` has it kept. Or a folder of such files.
        max_gap: Leave gaps of more seconds than this.
        max_sd: Leave gaps whose fill would have a larger mean deviation than this, in mm.
        audio: Whether to use the sound beside the files, which needs the speech encoder.
        plot: Also draw each repaired file.
        config: The preset or TOML file to train with, if there is no model.
        overrides: Settings to change in it.

    Returns:
        What was written for files, or else the repaired recording with its uncertainty.
    """
    if model is not None and (config or overrides):
        raise UsageError("--config and --set are for training, and do not go with --model")
    if model is None and speaker:
        raise UsageError("--speaker chooses among the speakers of a --model")
    limits = fill.Limits(*(math.inf if own is None else own for own in (max_gap, max_sd)))
    if not all(own >= 0 for own in limits):
        raise UsageError("--max_gap and --max_sd cannot be negative")
    loaded = model if model is None or isinstance(model, RepairModel) else models.load(model)
    if loaded:
        loaded.check_knows(speaker)
    if isinstance(inputs, Recording) or hasattr(inputs, "shape"):
        return _repair_array(inputs, loaded, sample_rate, speaker, detect, limits)
    if out is None:
        raise UsageError("give out, the folder for the repaired files")

    failures: list[InputError] = []
    speakers = catalogue.find_speakers(
        paths := files.existing_paths(inputs), failures, skip=Path(out)
    )
    protected = {files.real(path) for each in speakers for path in each.files}
    for utterance in (utterance for each in speakers for utterance in each.utterances):
        if files.real(Path(out, utterance.relative)) in protected:
            raise UsageError(f"the repair of {utterance.path} would replace an input; change --out")
    if not speakers:
        return Result("Nothing was repaired.", failures=failures)
    marks = spans_by_recording(Path(spans), speakers, failures) if spans else {}
    with outputs.opened(out, failures, protected) as folder:
        if spans and files.real(spans) == files.real(folder.path / REPAIRS):
            raise UsageError(
                f"{spans} would be replaced by the new list; save it under another name"
            )
        folder.check(REPAIRS, None, "list", None)  # unlisted fills would pass for measurements
        tables: list[Table] = []
        if loaded is None:
            loaded, tables = _train(
                speakers, folder.path / "training", config or "repair", overrides, detect, audio
            )
        if max_sd is not None and not METHODS[loaded.config.method].joins_edges:
            raise UsageError(
                "--max_sd needs a method that states its deviation, as the default does"
            )
        wishes = Wishes(loaded.detects(detect), audio, limits, marks)
        ledger = Ledger(folder, plot, loaded.identity or "training")
        for each in progress.over(speakers, "repairing", "speaker"):
            own = loaded.speaker(speaker or each.name)
            repair_speaker(each, own, wishes, ledger, failures)
            if own is None and model is not None:  # training lists whom it has skipped
                logger.warning(
                    "the model does not know %s, whose gaps are left; see --speaker", each.name
                )
            if each.utterances[0].path not in paths:
                with collecting(failures):
                    copy_side_files(each, folder)
        summary, outcome = ledger.close(speakers[0], tables, failures)
    return Result(summary, tables + outcome, [*folder.written, folder.path / REPAIRS], failures)


def _train(
    speakers: list[Speaker],
    workdir: Path,
    config: files.PathLike,
    overrides: configs.Overrides,
    detect: bool | None,
    audio: bool,
) -> tuple[RepairModel, list[Table]]:
    # Only training needs Orbax and Optax, which take a second to import.
    from artinv_jax.api.train_repair import tables
    from artinv_jax.tasks.repair.train import train
    from artinv_jax.training.workdir import claim

    settings = configs.load(METHODS, config, overrides)
    changes: dict[str, Any] = {"data.detect_mistracks": False} if detect is False else {}
    changes |= {} if audio else {"sound.encoder": ""}
    values = configs.within(type(settings), configs.as_flat_dict(settings) | changes)
    settings = configs.build(type(settings), values, "config")
    with claim(workdir, models.TASK, settings, configs.choices(config, overrides)) as run:
        # Files that cannot be read are named when their turn for repair comes.
        training = train(Corpus("inputs", tuple(speakers)), run.config, run, [])
    return training.model, tables(training)


def _repair_array(
    given: Any,
    model: RepairModel | None,
    rate: float | None,
    speaker: str | None,
    detect: bool | None,
    limits: fill.Limits,
) -> Repaired:
    if model is None:
        raise UsageError("repairing an array needs a model")
    own = model.speaker(speaker or "") or model.only_speaker()
    if not isinstance(given, Recording):
        if not rate:
            raise UsageError("give the sample_rate of an array")
        given = Recording(own.space.sensors, np.arange(len(given)) / rate, np.asarray(given, float))
    recording = dataset.in_millimetres(validated(given, "the array"), "the array")
    return fill.repair([fill.Job(recording)], own, limits, detect=model.detects(detect))[0]
