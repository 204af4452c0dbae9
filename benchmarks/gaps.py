"""Scores `repair` on the files that it writes, with gaps cut into real recordings.

python benchmarks/gaps.py --data=CORPUS --model=WORKDIR [--rates=100,250] [--sounds=none,own]
"""

import dataclasses
import itertools
import math
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from absl import app, flags

import artinv_jax
from artinv_jax.core.metrics import INTERVAL_90
from artinv_jax.corpora import catalogue
from artinv_jax.dsp.resample import resample
from artinv_jax.formats import deviations, sensor_csv
from artinv_jax.tasks.repair import dataset, trials

DATA = flags.DEFINE_string("data", None, "A corpus.", required=True)
MODEL = flags.DEFINE_string("model", None, "A repair model of its speakers.", required=True)
SPLIT = flags.DEFINE_string("split", "test", "Which recordings get the gaps.")
RATES = flags.DEFINE_list("rates", ["own"], "In Hz, to which the recordings are first brought.")
SOUNDS = flags.DEFINE_list("sounds", ["own"], "Of own, none, late (by 60 ms) and other.")
TRIALS = flags.DEFINE_integer("trials", 300, "Files for each gap length, at least.")

_SCORED_HZ, _AUDIO_HZ, _LATE_S = 160, 16000, 0.06


def write_sound(path: Path, utterances: list, number: int, kind: str) -> None:
    """The other one is the next recording's, cut or padded to the right length."""
    own, other = (utterances[(number + n) % len(utterances)].audio for n in (0, 1))
    if own and kind != "none":
        samples = own.read(_AUDIO_HZ)[0]
        if kind == "other":
            samples = np.resize(other.read(_AUDIO_HZ)[0], len(samples))
        delay = round(_LATE_S * _AUDIO_HZ) * (kind == "late")
        soundfile.write(path, np.roll(samples, delay), _AUDIO_HZ, "FLOAT")


def scores(speaker: catalogue.Speaker, seconds: float, rate: str, sound: str) -> list[float]:
    """RMSE in mm, then the shares that are covered, left, and filled with the sound."""
    utterances = [each for each in speaker.utterances if each.split == SPLIT.value]
    clean = [own.select(own.articulators) for own in (each.read() for each in utterances)]
    clean = [own if rate == "own" else dataset.at_rate(own, float(rate)) for own in clean]
    places = list(itertools.product(range(len(clean)), range(len(clean[0].sensors))))
    places *= 1 if math.isinf(seconds) else math.ceil(TRIALS.value / len(places))
    rng, hidden, errors, covered, left = np.random.default_rng(0), [], [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, speaker.name), Path(scratch, "out")
        folder.mkdir()
        for name, (number, sensor) in enumerate(places):
            whole, rows = clean[number], slice(None)
            if math.isfinite(seconds):
                frames, length = len(whole.times), round(seconds * whole.rate)
                start = rng.integers(0.2 * frames, 0.8 * frames - length)
                rows = slice(start, start + length)
            gapped = dataclasses.replace(whole, positions=whole.positions.copy())
            gapped.positions[rows, sensor] = np.nan
            hidden.append(gapped.missing[:, sensor])
            (folder / f"{name}.csv").write_bytes(sensor_csv.encode(gapped))
            write_sound(folder / f"{name}.wav", utterances, number, sound)
        artinv_jax.repair(folder, out, MODEL.value)
        heard = (out / "repairs.csv").read_text().count(",used") / len(places)
        for name, ((number, sensor), rows) in enumerate(zip(places, hidden, strict=True)):
            whole, path = clean[number], out / f"{name}.csv"
            error = (artinv_jax.read_recording(path).positions - whole.positions)[:, sensor]
            clock = dataset.model_times(whole, _SCORED_HZ)
            errors.append(
                resample(whole.times, error, clock[np.interp(clock, whole.times, rows) > 0.5])
            )
            left.append(np.isnan(error[rows, 0]))
            if (filled := rows & ~np.isnan(error[:, 0])).any():
                sd = deviations.beside(path).positions[filled, sensor]
                covered.append(np.abs(error[filled]) <= INTERVAL_90 * sd)
    rmse = np.sqrt(np.nanmean(np.concatenate(errors) ** 2))
    return [rmse, np.concatenate(covered).mean(), np.concatenate(left).mean(), heard]


def main(_: list[str]) -> None:
    print("| speaker | rate | sound | RMSE in mm, by gap | % covered | % left | % heard |")
    speakers = catalogue.open_corpora(DATA.value, [])[0].speakers
    for speaker, rate, sound in itertools.product(speakers, RATES.value, SOUNDS.value):
        rmse, *shares = np.transpose([scores(speaker, s, rate, sound) for s in trials.GAP_SECONDS])
        cells = [" ".join(f"{own:.3f}" for own in rmse)]
        cells += [" ".join(f"{100 * own:.1f}" for own in row) for row in shares]
        print("|", " | ".join([speaker.name, rate, sound, *cells]), "|", flush=True)


if __name__ == "__main__":
    app.run(main)
