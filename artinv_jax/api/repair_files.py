"""Writing repaired files, and keeping account of what was done to them."""

import dataclasses
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from artinv_jax import files, mistracks, parallel, report
from artinv_jax.corpora import plain
from artinv_jax.corpora.catalogue import Speaker, Utterance
from artinv_jax.errors import InputError, collecting
from artinv_jax.evaluation import overview
from artinv_jax.formats import text
from artinv_jax.plots import repairs
from artinv_jax.records import Recording
from artinv_jax.repair import fill
from artinv_jax.repair.fill import Gap, Repaired
from artinv_jax.repair.model import SpeakerModel
from artinv_jax.repair.settings import RepairConfig
from artinv_jax.results import Cell, Picture, Result, Table, counted

_EXAMPLES = 3  # pictures in the report


class _Outcome(NamedTuple):
    utterance: Utterance
    before: Recording
    repaired: Repaired

    def picture(self) -> bytes:
        labels = []
        with collecting([]):  # labels only decorate
            labels = self.utterance.phones()
        title, after = self.utterance.relative.as_posix(), self.repaired
        return repairs.draw(
            title, after.recording, after.filled, after.sd, self.before, labels=labels
        )


@dataclasses.dataclass
class Ledger:
    out: files.OutputFolder
    plot: bool
    rows: list[Sequence[Cell]] = dataclasses.field(default_factory=list)
    durations: dict[str, list[float]] = dataclasses.field(
        default_factory=lambda: {"clean": [], "recovered": [], "still mistracked": []}
    )
    examples: list[_Outcome] = dataclasses.field(default_factory=list)

    def add(self, outcome: _Outcome, content: bytes) -> None:
        utterance, before, repaired = outcome
        self.out.write(utterance.relative, content, utterance.path)
        self.rows += [(utterance.relative.as_posix(), *gap) for gap in repaired.gaps]
        statuses = {gap.status for gap in repaired.gaps if gap.sensor in before.articulators}
        state = "still mistracked" if "left" in statuses else "recovered" if statuses else "clean"
        self.durations[state].append(before.duration)
        if not repaired.filled.any():
            return
        if np.isfinite(repaired.sd).any():
            stream = io.BytesIO()
            sd = repaired.sd.astype(np.float32)
            np.savez_compressed(stream, time_s=before.times, sensors=before.sensors, sd_mm=sd)
            self.out.write(
                utterance.relative.with_suffix(".sd.npz"), stream.getvalue(), utterance.path
            )
        if self.plot:
            self.out.write(
                utterance.relative.with_suffix(".png"), outcome.picture(), utterance.path
            )
        self.examples = sorted([*self.examples, outcome], key=lambda o: -o.repaired.filled.sum())[
            :_EXAMPLES
        ]

    def close(self, speaker: Speaker, training: list[Table], failures: list[InputError]) -> Result:
        listing = Table("repairs", "Every gap", ("file", *Gap._fields), self.rows)
        self.out.write(plain.REPAIRS, text.encode_rows([listing.header, *self.rows]))
        hours = {state: sum(seconds) / 3600 for state, seconds in self.durations.items()}
        rows = [(state, len(self.durations[state]), hours[state]) for state in hours]
        tables = [
            Table("recordings", "Recordings", ("state", "recordings", "hours"), rows),
            *self._gap_table(),
        ]
        mistracked = hours["recovered"] + hours["still mistracked"]
        summary = (
            f"Recovered {hours['recovered']:.3f} of {mistracked:.3f} "
            f"mistracked hours ({counted(len(self.durations['recovered']), 'recording')})."
        )
        pictures = [
            Picture("", "One of the largest repairs", each.picture()) for each in self.examples
        ]
        curves = (
            overview.learning_curves({"the model": self.out.path / "training"}) if training else []
        )
        curves += overview.mouth(speaker)
        chapters = [
            report.Chapter("Outcome", [*tables, *pictures]),
            report.Chapter("Training and data", [*training, *curves]),
            report.Chapter("Gaps", [listing] if self.rows else []),
        ]
        report.write_page(self.out, "Repair of mistracked sensors", summary, chapters, failures)
        summary += f" See {self.out.path / plain.REPAIRS} and {report.PAGE} beside it."
        return Result(summary, training + tables, self.out.written, failures)

    def _gap_table(self) -> list[Table]:
        seconds: dict[tuple[str, ...], list[float]] = {}
        for gap in (Gap._make(row[1:]) for row in self.rows):
            seconds.setdefault((gap.status, gap.cause, gap.reason), []).append(
                gap.end_s - gap.start_s
            )
        rows = [(*key, len(own), sum(own)) for key, own in sorted(seconds.items())]
        header = ("status", "cause", "reason", "gaps", "sensor seconds")
        return [Table("gaps", "Gaps", header, rows, decimals=2)] if rows else []


def repair_speaker(
    speaker: Speaker,
    model: SpeakerModel | None,
    config: RepairConfig,
    detect: bool,
    ledger: Ledger,
    failures: list[InputError],
) -> None:
    before = dict(parallel.attempt_each(Utterance.read, speaker.utterances, failures))
    recordings = list(before.values())
    repaired = fill.repair(recordings, mistracks.causes(recordings, detect=detect), model, config)

    def encode(outcome: _Outcome) -> bytes:
        path, recipe = outcome.utterance.path, outcome.utterance.recipe
        return (
            recipe.rewrite(path, outcome.repaired.changes)
            if outcome.repaired.filled.any()
            else files.read_bytes(path)
        )

    for outcome in map(_Outcome, before, recordings, repaired):
        with collecting(failures):
            ledger.add(outcome, encode(outcome))


def copy_side_files(speaker: Speaker, out: files.OutputFolder) -> None:
    """Without its palate, settings and splits, a repaired corpus would be another one."""
    first = speaker.utterances[0]
    root = Path(os.path.abspath(first.path)).parents[len(first.relative.parts) - 1]
    splits = plain.splits_file(first.path)
    for path in (
        Path(os.path.abspath(file)) for file in filter(None, [*speaker.side_files, splits])
    ):
        if path.is_relative_to(root):
            content = files.read_bytes(path)
            out.check_unclaimed(path.relative_to(root), content, path)
            out.write(path.relative_to(root), content, path)
