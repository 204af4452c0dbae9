"""What a set of recordings holds, and how much of it is mistracked."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import numpy as np

from artinv_jax.core import metrics
from artinv_jax.core.records import AXES, Floats, Ints, Recording, runs
from artinv_jax.core.results import Cell, Table
from artinv_jax.corpora.catalogue import Speaker, Utterance
from artinv_jax.geometry import mistracks

_GAP_EDGES_MS = (0, 50, 100, 250, 500, 1000, np.inf)
_MAX_LISTED = 60


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    """One recording, less its samples."""

    speaker: str
    utterance: Utterance
    sensors: tuple[str, ...]
    rate: float
    seconds: float
    seconds_missing: Floats  # by how many articulators are missing at once, from none up
    gaps: Floats  # seconds
    spans: list[tuple[str, float, float, str]]  # the sensor, start, end and cause of each

    @property
    def most_missing(self) -> int:
        return len(self.seconds_missing) - 1


def entry(speaker: Speaker, utterance: Utterance, recording: Recording, codes: Ints) -> Entry:
    """`codes` are from `mistracks.causes`."""
    names, times, rate = recording.articulators, recording.times, recording.rate
    codes = codes[:, [recording.sensors.index(name) for name in names]]
    spans = [
        (names[column], times[start], times[end - 1] + 1 / rate, _cause(int(code)))
        for column in np.flatnonzero(codes.any(0))
        for code in np.unique(codes[:, column][codes[:, column] > 0])
        for start, end in runs(codes[:, column] == code)
    ]
    spans += [(name, a, b, "dropped") for a, b in recording.dropped.tolist() for name in names]
    at_once = np.bincount((codes > 0).sum(1), minlength=len(names) + 1) / rate
    at_once[-1] += np.diff(recording.dropped).sum()
    return Entry(
        speaker.name, utterance, recording.sensors, rate, float(at_once.sum()),
        np.trim_zeros(at_once, "b"), np.array([end - start for _, start, end, _ in spans]), spans,
    )  # fmt: skip


def _cause(code: int) -> str:
    return "perhaps " * int(code >= mistracks.PERHAPS_DETACHED) + mistracks.CAUSES[code]


def corpus_tables(entries: Sequence[Entry]) -> list[Table]:
    """The contents, then the repair paper's Table 1 and Figure 1, gap lengths and the speakers."""
    speakers: dict[str, list[Entry]] = {each.speaker: [] for each in entries}
    for each in entries:
        speakers[each.speaker].append(each)
    totals = ("recordings", "hours", "hours clean", "% mistracked")
    speech = [each for each in entries if each.utterance.split != "unused"]
    subsets = {"all": entries} | (
        {"speech tasks": speech} if 0 < len(speech) < len(entries) else {}
    )
    mistracking = Table(
        "mistracking",
        "Mistracking",
        ("subset", *totals),
        [(name, *_totals(subset)) for name, subset in subsets.items()],
        "A recording is clean if no articulator is ever mistracked; the share counts recordings.",
    )
    by_speaker = [
        (name, *_totals(own), sum(len(e.gaps) for e in own)) for name, own in speakers.items()
    ]
    tables = [_contents(entries), mistracking]
    if mistracked := [each for each in entries if each.most_missing]:
        tables += [_at_once(mistracked), _gap_lengths(mistracked), *_causes(mistracked)]
    return [*tables, Table("speakers", "By speaker", ("speaker", *totals, "gaps"), by_speaker)]


def _totals(entries: Sequence[Entry]) -> tuple[Cell, ...]:
    clean = [each for each in entries if not each.most_missing]
    hours = (float(sum(each.seconds for each in part)) / 3600 for part in (entries, clean))
    return len(entries), *hours, 100 * (1 - len(clean) / len(entries))


def _contents(entries: Sequence[Entry]) -> Table:
    rows = []
    for kind in dict.fromkeys(each.utterance.recipe.kind for each in entries):
        own = [each for each in entries if each.utterance.recipe.kind == kind]
        splits = Counter(each.utterance.split for each in own)
        rows.append((
            kind,
            len({each.speaker for each in own}),
            len(own),
            sum(each.utterance.audio is not None for each in own),
            "/".join(str(splits[name]) for name in ("train", "validation", "test", "unused")),
            " ".join(sorted({f"{each.rate:.4g}" for each in own})[:4]),
            " ".join(dict.fromkeys(name for each in own for name in each.sensors)),
        ))  # fmt: skip
    header = (
        "corpus",
        "speakers",
        "recordings",
        "with audio",
        "train/val/test/unused",
        "Hz",
        "sensors",
    )
    return Table("contents", "Contents", header, rows)


def _at_once(mistracked: Sequence[Entry]) -> Table:
    total, lost = (
        sum(e.seconds - keep * e.seconds_missing[0] for e in mistracked) for keep in (0, 1)
    )
    rows = []
    for count in range(1, max(each.most_missing for each in mistracked) + 1):
        own = [each.seconds for each in mistracked if each.most_missing == count]
        frames = sum(each.seconds_missing[count : count + 1].sum() for each in mistracked)
        if own or frames:
            rows.append(
                (count, len(own), float(100 * sum(own) / total), float(100 * frames / lost))
            )
    return Table(
        "missing_at_once",
        "Sensors missing at once",
        ("sensors", "recordings", "% of mistracked hours", "% of mistracked frames"),
        rows,
        "A recording, with all its hours, counts under the most sensors that it ever lacks.",
        decimals=1,
    )


def _causes(mistracked: Sequence[Entry]) -> list[Table]:
    spans = [
        (each.utterance.relative.as_posix(), *span) for each in mistracked for span in each.spans
    ]
    seconds: dict[str, list[float]] = {}
    for _, _, start, end, cause in spans:
        seconds.setdefault(cause, []).append(end - start)
    rows = [(cause, len(own), sum(own)) for cause, own in sorted(seconds.items())]
    totals = Table("causes", "Causes", ("cause", "gaps", "sensor seconds"), rows, decimals=2)
    listing = Table("gaps", "Gaps", ("file", "sensor", "start_s", "end_s", "cause"), spans)
    return [totals, listing] if len(spans) <= _MAX_LISTED else [totals]


def _gap_lengths(mistracked: Sequence[Entry]) -> Table:
    gaps = 1000 * np.concatenate([each.gaps for each in mistracked])
    counts, edges = np.histogram(gaps.round(3), _GAP_EDGES_MS)
    rows = [
        (
            f"{low:g} to {high:g}" if high < np.inf else f"{low:g} and up",
            int(n),
            float(100 * n / len(gaps)),
        )
        for low, high, n in zip(edges, edges[1:], counts, strict=False)
    ]
    note = f"The median gap lasts {np.median(gaps):.0f} ms, the longest {gaps.max():.0f} ms."
    return Table("gap_lengths", "Gap lengths", ("ms", "gaps", "%"), rows, note, decimals=1)


def sensor_table(utterance: Utterance, recording: Recording, *, is_stored: bool) -> Table:
    """`is_stored` says that the recording is in its file's own channels, unit and axes."""
    columns = np.column_stack(
        [*metrics.moments([recording.positions]), 100 * recording.missing.mean(0)]
    )
    axes = AXES[: recording.positions.shape[2]]
    return Table(
        "sensors",
        f"{utterance.path}: {len(recording.times)} frames at {recording.rate:.5g} Hz, "
        f"{recording.duration:.2f} s",
        (
            "channel" if is_stored else "sensor",
            *(f"{m} {a}" for m in ("mean", "sd") for a in axes),
            "% missing",
        ),
        [(name, *row) for name, row in zip(recording.sensors, columns.tolist(), strict=True)],
        "In the file's own unit and axes." if is_stored else "In mm; +x is anterior and +y is up.",
        decimals=2,
    )
