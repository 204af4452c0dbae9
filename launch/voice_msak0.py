"""Gives MOCHA-TIMIT's speaker msak0 other voices, as a corpus in the plain layout.

    python launch/voice_msak0.py --msak0=DIR --prompts=FILE --model=simulated --out=DIR

Text-to-speech voices read his sentences, and his movements are warped in time to fit each reading.
The first alignment is to what `--model` estimates from the sound. Each later one is to a ridge
regression on the pairs so far. None of his own audio is needed.
"""

import multiprocessing
import re
from pathlib import Path

import numpy as np
import scipy.ndimage
import soundfile
from absl import app, flags
from voices import AUDIO_RATE, Voice

import artinv_jax
from artinv_jax.core import metrics
from artinv_jax.corpora import catalogue
from artinv_jax.corpora.recipe import split_by_number
from artinv_jax.dsp.resample import resample
from artinv_jax.formats import sensor_csv
from artinv_jax.tasks.inversion import pairs

MSAK0 = flags.DEFINE_string("msak0", None, "The folder with his .ema files.", required=True)
PROMPTS = flags.DEFINE_string("prompts", None, "Lines of a number and a sentence.", required=True)
MODEL = flags.DEFINE_string("model", "simulated", "An inversion model for the first alignment.")
OUT = flags.DEFINE_string("out", None, "Folder to write.", required=True)

READERS = ("john", "ljspeech", "norman", "kristin")
SENSORS = ("UL", "LL", "JAW", "TT", "TM", "TB")
ROUNDS = 3
LEAD_S = 0.3
FRAME_S, ROW_S = 0.02, 0.01  # of the sound, and of the movements
STEP_COSTS = {0: 4.0, 1: 0.7, 2: 0.0, 3: 0.4, 4: 1.2, 5: 2.5, 6: 4.0}  # rows of movement in a frame
NEIGHBOURS = 8  # recordings on each side, whose mean is the coils' drift
VOWELS = "aeiouæɑɒɐɔəɚɛɜɪᵻʊʌ"  # noqa: RUF001


def as_he_says(phonemes: str) -> str:
    """He is from England: he has no r but before a vowel, and no flap."""
    vowel = f" ?[ˈˌ]?[{VOWELS}]"
    phonemes = re.sub(f"ɚ(?={vowel})", "əɹ", phonemes).replace("ɚ", "ə")
    phonemes = re.sub(f"(?<=[ɛɪʊ])ɹ(?!{vowel})", "ə", phonemes)
    return re.sub(f"(?<=[ɑɔo]ː)ɹ(?!{vowel})", "", phonemes).replace("ɾ", "t")  # noqa: RUF001


def read_aloud(name: str, prompts: dict[str, str], folder: Path) -> None:
    paths = {folder / f"{name}_{number}.flac": text for number, text in prompts.items()}
    if all(path.exists() for path in paths):
        return
    voice, rng = Voice(name), np.random.default_rng(list(name.encode()))
    for path, text in paths.items():
        audio = voice.say(as_he_says(voice.phonemes(text)), rng.uniform(0.85, 1.2))[0]
        audio = voice.recorded(audio, LEAD_S, np.exp(rng.uniform(-0.1, 0.1)), rng)
        soundfile.write(path, audio, AUDIO_RATE, subtype="PCM_16")


def his_movements(names: tuple[str, ...]) -> tuple[dict, dict]:
    """By sentence: the sensors less their drift, and z-scores of them and of the `names`."""
    (speaker,) = catalogue.find_speakers([Path(MSAK0.value)], [])
    sensors, variables = {}, {}
    for each, (track, recording) in speaker.tract_variables([], detect=True).items():
        number, times = each.path.stem[-3:], np.arange(0, recording.times[-1], ROW_S)
        sensors[number] = resample(recording.times, recording.select(SENSORS).positions, times)
        variables[number] = resample(track.times, track.select(names).values, times)
    means = np.array([metrics.nanmean(own) for own in sensors.values()])
    drifts = scipy.ndimage.uniform_filter1d(means, 2 * NEIGHBOURS + 1, 0) - means.mean(0)
    sensors = {n: own - drift for (n, own), drift in zip(sensors.items(), drifts, strict=True)}
    both = {n: np.hstack([variables[n], own.reshape(len(own), -1)]) for n, own in sensors.items()}
    moments = metrics.moments(list(both.values()))
    return sensors, {n: np.nan_to_num(metrics.z_scores(own, moments)) for n, own in both.items()}


def described(track: np.ndarray, step_s: float) -> np.ndarray:
    """Positions about their mean, and velocities on about the same scale."""
    return np.hstack([track - track.mean(0), 0.05 * np.gradient(track, step_s, axis=0)])


def warp(estimate: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """For each frame of `estimate`, the row of `measured` that goes with it. Both ends are free."""
    costs = (estimate**2).sum(1)[:, None] - 2 * estimate @ measured.T + (measured**2).sum(1)
    costs *= 4 / estimate.shape[1]
    reach, penalties = max(STEP_COSTS), np.array(list(STEP_COSTS.values()))[::-1]
    total, steps = np.full(reach + len(measured), np.inf), []
    total[reach:] = costs[0]
    before = np.lib.stride_tricks.sliding_window_view(total, reach + 1)
    for cost in costs[1:]:
        options = before + penalties
        steps.append(reach - options.argmin(1))
        total[reach:] = cost + options.min(1)
    path = [total[reach:].argmin()]
    for step in reversed(steps):
        path.append(path[-1] - step[path[-1]])
    return scipy.ndimage.gaussian_filter1d(np.array(path[::-1], float), 1, mode="nearest")


def at(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    columns = values.reshape(len(values), -1).T
    return np.stack([np.interp(rows, np.arange(len(values)), own) for own in columns], 1)


def held_out_estimates(frames: list, targets: list, folds: list[int]) -> list[np.ndarray]:
    """By ridge regressions that have not seen the sentence, and so cannot repeat their errors."""
    grams, moments = [0, 0], [0, 0]
    for own, target, fold in zip(frames, targets, folds, strict=True):
        own = own - own.mean(0, np.float32)
        grams[fold], moments[fold] = grams[fold] + own.T @ own, moments[fold] + own.T @ target
    ridges = [gram + 0.1 * np.diag(gram).mean() * np.eye(len(gram)) for gram in grams]
    maps = [np.linalg.solve(*both).astype("f4") for both in zip(ridges, moments, strict=True)]
    estimates = (own @ maps[1 - fold] for own, fold in zip(frames, folds, strict=True))
    return [scipy.ndimage.gaussian_filter1d(own, 0.7, 0) for own in estimates]


def main(_: list[str]) -> None:
    folder = Path(OUT.value)
    folder.mkdir(parents=True, exist_ok=True)
    prompts = dict(line.split(" ", 1) for line in Path(PROMPTS.value).read_text().splitlines())
    with multiprocessing.Pool(maxtasksperchild=1) as pool:  # espeak starts once
        pool.starmap(read_aloud, [(name, prompts, folder) for name in READERS], chunksize=1)

    model = artinv_jax.load_model(MODEL.value)
    sensors, measured = his_movements(model.variables)
    paths = [path for path in sorted(folder.glob("*.flac")) if path.stem[-3:] in sensors]
    numbers = [path.stem[-3:] for path in paths]
    frames = pairs.frames_of(model.method, [soundfile.read(p, dtype="f4")[0] for p in paths])
    ends = np.cumsum([len(own) for own in frames])
    rows = model.method.network(model.weights, np.concatenate(frames)[None], 2 * ends[-1:])[1]
    estimates = np.split(np.asarray(rows[0, ::2, : len(model.variables)]), ends[:-1])
    for _ in range(ROUNDS):
        pieces = [
            (described(estimate, FRAME_S), described(measured[n][:, : estimate.shape[1]], ROW_S))
            for estimate, n in zip(estimates, numbers, strict=True)
        ]
        scale = np.divide(*(np.concatenate(side).std(0) for side in zip(*pieces, strict=True)))
        warps = [warp(0.8 * estimate / scale, truth) for estimate, truth in pieces]
        targets = [at(measured[n], own).astype("f4") for n, own in zip(numbers, warps, strict=True)]
        estimates = held_out_estimates(frames, targets, [int(n) % 2 for n in numbers])
        print(
            "PPMC",
            metrics.mean_ppmc(list(map(metrics.ppmc, estimates, targets, strict=True))),
            flush=True,
        )

    for path, number, own in zip(paths, numbers, warps, strict=True):
        times = np.arange(2 * len(own) + 1) * ROW_S
        # A frame's first row is at 10 ms.
        positions = at(
            sensors[number], np.interp(times, ROW_S + FRAME_S * np.arange(len(own)), own)
        )
        recording = artinv_jax.Recording(SENSORS, times, positions.reshape(len(times), -1, 2))
        path.with_suffix(".csv").write_bytes(sensor_csv.encode(recording))
    splits = {path.stem: split_by_number(int(n)) for path, n in zip(paths, numbers, strict=True)}
    (folder / "splits.csv").write_bytes(sensor_csv.encode_splits(splits))


if __name__ == "__main__":
    app.run(main)
