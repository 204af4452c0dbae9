"""Scores the detector of unflagged mistracks through `repair`, on made-up faults in real files.

python benchmarks/mistracks.py --data=CORPUS --model=WORKDIR [--split=validation]
"""

import collections
import dataclasses
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from absl import app, flags

import artinv_jax
from artinv_jax.corpora import catalogue
from artinv_jax.formats import sensor_csv

DATA = flags.DEFINE_string("data", None, "A corpus.", required=True)
MODEL = flags.DEFINE_string("model", None, "A repair model of its speakers.", required=True)
SPLIT = flags.DEFINE_string("split", "test", "Which recordings get the faults.")
TRIALS = flags.DEFINE_integer("trials", 120, "Files for each kind of fault.")

_ASIDE_S = 0.03
_FAULTY_MM = 1  # a sample that a fault moves by less is neither faulty nor sound

# From a stretch, an offset of 8 to 40 mm, and 0 to 1 along the stretch.
type Fault = Callable[[np.ndarray, np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
KINDS: dict[str, tuple[Fault, tuple[float, float] | None]] = {  # with the seconds; None to the end
    "zeros": (lambda x, *_: 0 * x, (0.02, 0.5)),
    "frozen": (lambda x, *_: 0 * x + x[0], (0.08, 0.5)),
    "spike": (lambda x, offset, *_: x + offset, (0.004, 0.02)),
    "shift": (lambda x, offset, *_: x + offset, (0.05, 0.6)),
    "glitch": (lambda x, offset, along, _: x + offset * (1 - along), (0.03, 0.15)),
    "burst": (lambda x, offset, _, rng: x + offset * rng.normal(size=x.shape), (0.03, 0.3)),
    "falls off": (lambda x, offset, *_: x + offset, None),
    "slides off": (
        lambda x, offset, along, _: (
            x + 45 * np.minimum(along * 30, 1) * offset / np.linalg.norm(offset)
        ),
        None,
    ),
}


def damaged(
    recording: artinv_jax.Recording, kinds: list[str], rng: np.random.Generator
) -> np.ndarray:
    """A second fault strikes the same sensor half of the time."""
    positions, rate = recording.positions.copy(), recording.rate
    columns = [recording.sensors.index(name) for name in recording.articulators]
    column = rng.choice(columns)
    for kind in kinds:
        fault, seconds = KINDS[kind]
        start = int(rng.uniform(0.1, 0.8) * len(positions))
        end = start + max(1, round(rng.uniform(*seconds) * rate)) if seconds else len(positions)
        direction = rng.normal(size=positions.shape[2])
        offset = np.exp(rng.uniform(np.log(8), np.log(40))) * direction / np.linalg.norm(direction)
        part = positions[start:end, column]
        part[:] = fault(part, offset, np.arange(len(part))[:, None] / len(part), rng)
        column = column if rng.random() < 0.5 else rng.choice(columns)
    return positions


def counts(
    before: artinv_jax.Recording, given: np.ndarray, after: np.ndarray, listed: np.ndarray
) -> dict:
    error = np.linalg.norm(given - before.positions, axis=2)
    window = np.ones(2 * round(_ASIDE_S * before.rate) + 1)
    sound = np.apply_along_axis(np.convolve, 0, error > 0, window, "same") == 0
    sound &= np.isin(before.sensors, before.articulators)
    replaced = np.linalg.norm(after - given, axis=2) > 2e-4
    faulty = error > _FAULTY_MM
    masks = sound, sound & replaced, faulty, faulty & listed, faulty & replaced
    names = "sound", "sound replaced", "faulty", "found", "replaced"
    return {name: int(mask.sum()) for name, mask in zip(names, masks, strict=True)}


def trial_counts(
    speaker: catalogue.Speaker, plans: list[list[str]], seed: int
) -> collections.Counter:
    rng, total = np.random.default_rng(seed), collections.Counter()
    clean = [each.read() for each in speaker.utterances if each.split == SPLIT.value]
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, speaker.name), Path(scratch, "out")
        folder.mkdir()
        made = {}
        for number, kinds in enumerate(plans):
            before = clean[number % len(clean)]
            made[f"{number}.csv"] = before, (given := damaged(before, kinds, rng))
            content = sensor_csv.encode(dataclasses.replace(before, positions=given))
            (folder / f"{number}.csv").write_bytes(content)
        artinv_jax.repair(folder, out, MODEL.value)
        rows = [line.split(",") for line in (out / "repairs.csv").read_text().splitlines()[1:]]
        for name, (before, given) in made.items():
            listed = np.zeros(given.shape[:2], bool)
            for _, sensor, start, end, *_ in (row for row in rows if row[0] == name):
                first, last = np.searchsorted(before.times + 1e-4, [float(start), float(end)])
                listed[first:last, before.sensors.index(sensor)] = True
            total.update(
                counts(before, given, artinv_jax.read_recording(out / name).positions, listed)
            )
    return total


def main(_: list[str]) -> None:
    speakers = catalogue.open_corpora(DATA.value, [])[0].speakers
    each, rng = TRIALS.value // len(speakers), np.random.default_rng(0)
    plans = {"none": [[]] * each} | {kind: [[kind]] * each for kind in KINDS}
    plans["pairs"] = rng.choice(list(KINDS), (4 * each, 2)).tolist()
    print(
        "| fault | sound samples replaced | faulty ones found | and replaced |\n|---|--:|--:|--:|"
    )
    totals = {
        kind: sum(
            (trial_counts(s, own, 100 * k + n) for n, s in enumerate(speakers)),
            collections.Counter(),
        )
        for k, (kind, own) in enumerate(plans.items())
    }
    for kind, n in (totals | {"all": sum(totals.values(), collections.Counter())}).items():
        shares = (
            f"{n[key] / n['faulty']:.1%}" if n["faulty"] else "" for key in ("found", "replaced")
        )
        print(f"| {kind} | {n['sound replaced'] / n['sound']:.4%} |", " | ".join(shares), "|")


if __name__ == "__main__":
    app.run(main)
