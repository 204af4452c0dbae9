"""Times the functions that take arrays, on simulated inputs of 6 s to an hour.

    python benchmarks/functions.py --scratch=DIR

The shorter inputs are timed on a second call, so that compiling is left out.
"""

import functools
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import inputs
import numpy as np
from absl import app, flags

import artinv_jax
from artinv_jax.formats import sensor_csv

SCRATCH = flags.DEFINE_string("scratch", None, "Folder for inputs and models.", required=True)

_SECONDS = 6, 360, 3600


def calls(scratch: Path, seconds: int) -> Iterator[tuple[str, Callable[[], object]]]:
    model = artinv_jax.load_model("built_in")
    samples = np.resize(inputs.speech(16000), 16000 * seconds)
    yield "invert", functools.partial(artinv_jax.invert, samples, sample_rate=16000, model=model)
    whole = inputs.long_recording(seconds)
    yield (
        "measure",
        functools.partial(
            artinv_jax.measure,
            whole.positions[:, :, 1],
            sample_rate=whole.rate,
            variables=whole.sensors,
        ),
    )
    recording = inputs.with_gaps(whole)
    (path := scratch / "gapped.csv").write_bytes(sensor_csv.encode(recording))
    yield "read_recording", functools.partial(artinv_jax.read_recording, path)
    repairer = artinv_jax.load_model(inputs.small_repair_model(scratch))
    yield "repair", functools.partial(artinv_jax.repair, recording, model=repairer)
    yield "load_model", functools.partial(artinv_jax.load_model, "built_in")


def main(_: list[str]) -> None:
    inputs.prepare(scratch := Path(SCRATCH.value).resolve())
    taken: dict[str, list[str]] = {}
    for seconds in _SECONDS:
        for name, call in calls(scratch, seconds):
            if seconds < _SECONDS[-1]:
                call()
            began = time.perf_counter()
            call()
            taken.setdefault(name, []).append(f"{time.perf_counter() - began:.3f}")
    print("| function |", " | ".join(f"{seconds} s" for seconds in _SECONDS), "|")
    for name, cells in taken.items():
        print(f"| `{name}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    app.run(main)
