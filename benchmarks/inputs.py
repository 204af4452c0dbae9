"""Simulated inputs of any size, made from the embedded sample, and models to run on them."""

import functools
import os
from pathlib import Path

import numpy as np
import processes
import soundfile
import soxr

import artinv_jax
from artinv_jax.formats import sensor_csv, txy

SAMPLE = Path(artinv_jax.__file__).parent / "sample"
_XRMB_SECONDS = 9.2  # a recording, which makes the real corpus's 14.4 hours
_PELLETS = ("UL", "LL", "TT", "TM", "TB", "ROOT", "JAW", "MOLAR")
CHEAPLY = {"repair_paper": "mask.n=[3]", "repair": 'sound.encoder=""'}  # one N; no audio
_DISTINCT = 40  # recordings of a simulated speaker; the others are links to these


def prepare(scratch: Path) -> None:
    """Makes the folder, and the environment that the timed processes inherit."""
    scratch.mkdir(parents=True, exist_ok=True)
    search_path = filter(None, [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")])
    os.environ.update(ARTINV_CACHE=str(scratch / "cache"), PYTHONPATH=os.pathsep.join(search_path))


def inversion_model(scratch: Path, preset: str) -> Path:
    """Hardly trained, which takes no less time to run."""
    return _trained("train_inversion", SAMPLE, scratch / preset, preset)


def repair_model(scratch: Path, preset: str) -> tuple[str, str]:
    """The flags for it. The simulated speakers are alike enough for one model to serve them all."""
    speaker = xrmb_tree(scratch / "xrmb") / "JW11"
    model = _trained("train_repair", speaker, scratch / preset, preset, f"--set={CHEAPLY[preset]}")
    return f"--model={model}", "--speaker=JW11"


def small_repair_model(scratch: Path) -> Path:
    """Of the sample's first speaker, and it listens."""
    return _trained("train_repair", SAMPLE / "sim1", scratch / "repair_sim1", "repair")


def _trained(command: str, data: Path, workdir: Path, preset: str, *more: str) -> Path:
    if not (workdir / "model").exists():
        where = (f"--data={data}", f"--workdir={workdir}", f"--config={preset}")
        processes.artinv(command, *where, "--set=train.max_steps=2", *more)
    return workdir


def tracks(count: int, shortest: int, longest: int) -> list[np.ndarray]:
    """Of nine channels each."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(shortest, longest, count, endpoint=True)
    return [rng.standard_normal((length, 9), np.float32) for length in lengths]


@functools.cache
def speech(rate: int) -> np.ndarray:
    """The sample's 3.5 minutes of audio, end to end."""
    whole = np.concatenate(
        [soundfile.read(path, dtype="f4")[0] for path in sorted(SAMPLE.rglob("*.flac"))]
    )
    return soxr.resample(whole, 8000, rate)


def clips(count: int, rate: int) -> list[np.ndarray]:
    """Of 1.2 to 6 seconds, so that a thousand make an hour."""
    rng, whole = np.random.default_rng(0), speech(rate)
    lengths = rng.integers(int(1.2 * rate), 6 * rate, count)
    return [
        whole[start:][:length]
        for start, length in zip(
            rng.integers(0, len(whole) - 6 * rate, count), lengths, strict=True
        )
    ]


def audio_folder(folder: Path, count: int) -> Path:
    if not folder.exists():
        folder.mkdir(parents=True)
        for number, clip in enumerate(clips(count, 16000)):
            soundfile.write(folder / f"{number:05d}.wav", clip, 16000)
    return folder


def audio_file(path: Path, seconds: int, rate: int = 16000, channels: int = 1) -> Path:
    if not path.exists():
        whole, remaining = speech(rate), seconds * rate
        with soundfile.SoundFile(path, "w", rate, channels) as file:
            while remaining > 0:
                file.write(np.tile(whole[:remaining, None], channels))
                remaining -= len(whole)
    return path


def xrmb_names() -> list[str]:
    """The real corpus's file names where the test data is at hand, and otherwise its shape."""
    listing = Path(os.environ.get("ARTINV_TEST_DATA", ""), "reference/xrmb_file_names.txt")
    if listing.exists():
        return listing.read_text().split()
    files = [
        "PAL.DAT",
        *(f"tp{task:03d}.{end}" for task in range(1, 119) for end in ("txy", "wav")),
    ]
    return [f"JW{speaker}/{name}" for speaker in range(11, 59) for name in files]


def xrmb_tree(folder: Path, speakers: int = 48) -> Path:
    """14 hours for 48 speakers; four recordings in ten have gaps of 50 to 500 ms."""
    if folder.exists():
        return folder
    originals = folder.with_name(folder.name + "_originals")
    targets = [folder / name for name in xrmb_names()]
    chosen = sorted({target.parent for target in targets})[:speakers]
    for target in (target for target in targets if target.parent in chosen):
        speaker = 1 + int(target.parent.name[2:]) % 4
        number = int(target.stem[2:5]) % _DISTINCT if target.suffix != ".DAT" else 0
        original = (
            originals
            / f"{speaker}_{number}{target.name if target.suffix == '.DAT' else target.suffix}"
        )
        for parent in (target.parent, originals):
            parent.mkdir(parents=True, exist_ok=True)
        if not original.exists():
            _write_xrmb_file(original, speaker, number)
        target.hardlink_to(original)
    return folder


def _write_xrmb_file(path: Path, speaker: int, number: int) -> None:
    stem = SAMPLE / f"sim{speaker}" / f"sim{speaker}_{1 + number % 24:03d}"
    if path.suffix == ".DAT":
        palate = np.loadtxt(stem.with_name("palate.csv"), delimiter=",", skiprows=1)
        np.savetxt(
            path, 1000 * (palate if "PAL" in path.name else np.array([[-80, 5], [-82, -30]])), "%d"
        )
        return
    # Forwards and backwards in turn, so that the movement has no jumps.
    recording = artinv_jax.read_recording(stem.with_suffix(".csv")).select(_PELLETS)
    if path.suffix == ".wav":
        samples = soxr.resample(
            soundfile.read(stem.with_suffix(".flac"))[0][: 80 * (len(recording.times) - 1)],
            8000,
            21739,
        )
        soundfile.write(
            path, np.pad(samples, (0, int(_XRMB_SECONDS * 21739) - len(samples)), "reflect"), 21739
        )
        return
    rng, times = np.random.default_rng(number), np.arange(0, _XRMB_SECONDS, 0.006866)
    folded = recording.times[-1] - np.abs(times % (2 * recording.times[-1]) - recording.times[-1])
    columns = [np.interp(folded, recording.times, c) for c in recording.positions.reshape(-1, 16).T]
    positions = np.stack(columns, 1).reshape(-1, 8, 2) + rng.normal(0, 0.03, (len(times), 8, 2))
    for _ in range(3 if number % 5 in (0, 3) else 0):
        start = rng.integers(len(times))
        positions[start : start + rng.integers(7, 73), rng.integers(8)] = np.nan
    path.write_bytes(txy.encode(artinv_jax.Recording(txy.PELLETS, times, positions)))


def long_recording(seconds: float) -> artinv_jax.Recording:
    """At 100 Hz: one utterance forwards and backwards in turn, so that nothing jumps."""
    one, frames = artinv_jax.read_recording(SAMPLE / "sim1/sim1_001.csv"), round(100 * seconds)
    positions = np.pad(one.positions, ((0, frames), (0, 0), (0, 0)), "reflect")[:frames]
    return artinv_jax.Recording(one.sensors, np.arange(frames) / 100, positions)


def with_gaps(recording: artinv_jax.Recording, every_s: float = 5) -> artinv_jax.Recording:
    positions, rng = recording.positions.copy(), np.random.default_rng(0)
    for start in range(200, len(positions), round(every_s * recording.rate)):
        positions[start : start + rng.integers(5, 50), rng.integers(positions.shape[1])] = np.nan
    return artinv_jax.Recording(recording.sensors, recording.times, positions)


def gapped_sweep(folder: Path, minutes: int) -> Path:
    """A CSV with audio and a gap a minute, for `small_repair_model`."""
    if not folder.exists():
        folder.mkdir(parents=True)
        recording = with_gaps(long_recording(60 * minutes), 60)
        (folder / "sweep.csv").write_bytes(sensor_csv.encode(recording))
        audio_file(folder / "sweep.wav", 60 * minutes)
    return folder


def lab_sweeps(folder: Path, kind: str, minutes: float) -> Path:
    """One Carstens ("pos") or NDI Wave ("tsv") sweep at 200 Hz, with its `corpus.toml`."""
    if folder.exists():
        return folder
    folder.mkdir(parents=True)
    recording = long_recording(2 * 60 * minutes)  # played twice as fast
    frames, positions = len(recording.times), recording.positions
    if kind == "pos":
        np.pad(positions, ((0, 0), (0, 4), (0, 5))).astype("<f4").tofile(folder / "sweep.pos")
    else:
        units = np.pad(positions, ((0, 0), (0, 0), (2, 5)))
        units[:, :, 0] = np.arange(8)
        rows = np.column_stack(
            [np.arange(frames) / 200, np.zeros((frames, 2)), units.reshape(frames, -1)]
        )
        np.savetxt(
            folder / "sweep.tsv", rows, "%.7g", "\t", header="Time[s]\tMeasId\tWavId", comments=""
        )
    sensors = "".join(f"{name} = {n}\n" for n, name in enumerate(recording.sensors, 1))
    (folder / "corpus.toml").write_text(
        f'anterior = "x"\nup = "y"\nhead_corrected = true\n[sensors]\n{sensors}'
    )
    return folder
