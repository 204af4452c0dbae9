"""One module a library. A contestant prepares its work, and returns a function that times it."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import inputs

type Timer = Callable[[], float]  # seconds for one unit of the work

MLP_STEPS = {256: 100, 1024: 30}  # timed steps, by batch size
AUTOENCODER_STEPS = 12


def timed(work: Callable[[], object], units: int = 1) -> Timer:
    def timer() -> float:
        began = time.perf_counter()
        work()
        return (time.perf_counter() - began) / units

    return timer


def on_files(work: Callable[[Path, Path], object], count: int) -> Timer:
    """Times `work(folder of clips, folder to write)`."""
    scratch = tempfile.TemporaryDirectory()
    folder = inputs.audio_folder(Path(scratch.name, "clips"), count)
    return timed(lambda: work(folder, Path(tempfile.mkdtemp(dir=scratch.name))))


def per_step(train: Callable[[int], object], steps: int) -> Timer:
    """The cost of further steps: what a run spends once, on starting and ending, cancels out."""
    short, long = timed(lambda: train(1)), timed(lambda: train(1 + steps))

    def timer() -> float:
        once = short()
        return (long() - once) / steps

    return timer
