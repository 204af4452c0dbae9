"""Writing repaired files, and keeping account of what was done to them."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from artinv_jax.core.errors import InputError, collecting
from artinv_jax.core.records import Recording, is_reference
from artinv_jax.core.results import Picture, Table, counted
from artinv_jax.corpora import plain
from artinv_jax.corpora.catalogue import Speaker, Utterance
from artinv_jax.formats import deviations, repair_list
from artinv_jax.formats.repair_list import Span
from artinv_jax.reporting import overview, report
from artinv_jax.reporting.plots import repairs
from artinv_jax.runtime import files, outputs, parallel
from artinv_jax.runtime.output_record import REPAIRS, Entry
from artinv_jax.tasks.repair import dataset, fill, listening
from artinv_jax.tasks.repair.fill import Gap, Repaired
from artinv_jax.tasks.repair.model import SpeakerModel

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
    out: outputs.OutputFolder
    plot: bool
    model: str
    examples: list[_Outcome] = dataclasses.field(default_factory=list)

    def add(self, outcome: _Outcome) -> None:
        utterance, before, repaired = outcome
        name, path, companions = utterance.relative, utterance.path, {}
        if is_changed := repaired.filled.any():
            if np.isfinite(repaired.sd).any():
                sd = dataclasses.replace(before, positions=repaired.sd)
                companions[name.with_suffix(deviations.SUFFIX)] = deviations.encode(sd)
            if self.plot:
                companions[name.with_suffix(".png")] = outcome.picture()
        self.out.write(
            name,
            utterance.recipe.rewrite(path, repaired.changes)
            if is_changed
            else files.read_bytes(path),
            "repair",
            path,
            companions,
            model=self.model,
            unit="those of its source",
            seconds=before.duration,
            rows={REPAIRS: [{"file": name.as_posix(), **gap._asdict()} for gap in repaired.gaps]},
        )
        if is_changed:
            self.examples.append(outcome)
            self.examples.sort(key=lambda each: -each.repaired.filled.sum())
            del self.examples[_EXAMPLES:]

    def close(
        self, speaker: Speaker, training: list[Table], failures: list[InputError]
    ) -> tuple[str, list[Table]]:
        """Writes the report on all repairs in the folder, and gives its summary and tables."""
        entries = [entry for entry in self.out.present() if REPAIRS in entry.rows]
        rows = [
            [row.get(key, "") for key in ("file", *Gap._fields)]
            for row in outputs.rows_of(entries, REPAIRS)
        ]
        recordings = _recordings(entries)
        tables = [recordings, *_gaps([Gap._make(row[1:]) for row in rows])]
        _, (_, count, recovered), (_, _, left) = recordings.rows
        summary = (
            f"Recovered {recovered:.3f} of {float(recovered) + float(left):.3f} "
            f"mistracked hours ({counted(int(count), 'recording')})."
        )
        pictures = [
            Picture("", "One of the largest repairs", each.picture()) for each in self.examples
        ]
        curves = overview.learning_curves(
            {"the model": self.out.path / "training"} if training else {}
        )
        listing = Table("repairs", "Every gap", ("file", *Gap._fields), rows)
        chapters = [
            report.Chapter("Outcome", [*tables, *pictures]),
            report.Chapter("Training and data", [*training, *curves, *overview.mouth(speaker)]),
            report.Chapter("Gaps", [listing] if rows else []),
        ]
        with collecting(failures):
            page = report.page("Repair of mistracked sensors", summary, chapters, failures)
            self.out.write(report.PAGE, page, "repair", model=self.model)
        return f"{summary} See {self.out.path / REPAIRS} and {report.PAGE} beside it.", tables


def _recordings(entries: list[Entry]) -> Table:
    seconds: dict[str, list[float]] = {"clean": [], "recovered": [], "still mistracked": []}
    for entry in entries:
        statuses = {row["status"] for row in entry.rows[REPAIRS] if not is_reference(row["sensor"])}
        state = "still mistracked" if "left" in statuses else "recovered" if statuses else "clean"
        seconds[state].append(entry.seconds or 0.0)
    rows = [(state, len(own), sum(own) / 3600) for state, own in seconds.items()]
    return Table("recordings", "Recordings", ("state", "recordings", "hours"), rows)


def _gaps(gaps: list[Gap]) -> list[Table]:
    seconds: dict[tuple[str, ...], list[float]] = {}
    for gap in gaps:
        length = float(gap.end_s) - float(gap.start_s)
        seconds.setdefault((gap.status, gap.cause, gap.reason), []).append(length)
    rows = [(*key, len(own), sum(own)) for key, own in sorted(seconds.items())]
    header = ("status", "cause", "reason", "gaps", "sensor seconds")
    return [Table("gaps", "Gaps", header, rows, decimals=2)] if rows else []


@dataclasses.dataclass(frozen=True)
class Wishes:
    detect: bool
    audio: bool
    limits: fill.Limits
    spans: Mapping[Path, list[Span]]  # by recording


def spans_by_recording(
    file: Path, speakers: Sequence[Speaker], failures: list[InputError]
) -> dict[Path, list[Span]]:
    """A row names its file as `repairs.csv` does, or by any end of its path that is its alone."""
    exact, by_end = {}, defaultdict(list)
    for each in (each for speaker in speakers for each in speaker.utterances):
        exact[each.relative.as_posix()], parts = [each.path], each.path.absolute().parts
        for first in range(len(parts)):
            by_end[Path(*parts[first:]).as_posix()].append(each.path)
    found = defaultdict(list)
    lists = [p for p in files.walk(file) if p.suffix.lower() == ".csv"] if file.is_dir() else [file]
    for span in (span for path in lists for span in repair_list.read(path)):
        if len(paths := exact.get(span.file) or by_end[span.file]) == 1:
            found[paths[0]].append(span)
        else:
            failures.append(span.error(f"is {'several' if paths else 'none'} of the inputs"))
    return found


def _check_spans(recording: Recording, spans: Sequence[Span]) -> None:
    for span in spans:
        if span.sensor not in recording.sensors:
            raise span.error(f"has no sensor {span.sensor}, and is not repaired")
        first, last = recording.times[[0, -1]]
        if not (first < span.end_s and span.start_s <= last + 1e-6):
            raise span.error(f"lasts only from {first:g} to {last:g} s, and is not repaired")


def repair_speaker(
    speaker: Speaker,
    model: SpeakerModel | None,
    wishes: Wishes,
    ledger: Ledger,
    failures: list[InputError],
) -> None:
    def read(each: Utterance) -> fill.Job:
        recording, spans = (
            dataset.in_millimetres(each.read(), each.path),
            wishes.spans.get(each.path, []),
        )
        _check_spans(recording, spans)
        return fill.Job(
            recording, dataset.sound_of(each) if listens and each.audio else None, spans
        )

    listens = wishes.audio and model and listening.is_possible(model)
    jobs = dict(parallel.attempt_each(read, speaker.utterances, failures))
    repaired = fill.repair(list(jobs.values()), model, wishes.limits, detect=wishes.detect)
    for (utterance, job), after in zip(jobs.items(), repaired, strict=True):
        with collecting(failures):
            ledger.add(_Outcome(utterance, job.recording, after))


def copy_side_files(speaker: Speaker, out: outputs.OutputFolder) -> None:
    """Without its palate, settings and splits, a repaired corpus would be another one."""
    first = speaker.utterances[0]
    root = Path(os.path.abspath(first.path)).parents[len(first.relative.parts) - 1]
    splits = plain.splits_file(first.path)
    for path in (
        Path(os.path.abspath(file)) for file in filter(None, [*speaker.side_files, splits])
    ):
        if path.is_relative_to(root):
            out.write_side_files({path.relative_to(root): files.read_bytes(path)}, path.parent)
