"""Times artinv beside other libraries: in one run, in turns, in float32, on simulated input.

    pip install ".[peers]"
    python benchmarks/peers.py --scratch=DIR [--only=REGEX] [--repeats=3]

Each contestant has a process of its own, which gives its peak memory and keeps thread pools apart.
"""

import contextlib
import functools
import importlib
import multiprocessing
import os
import re
import resource
import statistics
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import inputs
import processes
import soundfile
from absl import app, flags
from processes import Cost

SCRATCH = flags.DEFINE_string("scratch", None, "Folder for inputs and outputs.")
ONLY = flags.DEFINE_string("only", "", "Time only the rows that match this.")
REPEATS = flags.DEFINE_integer("repeats", 3, "Turns after the first, which compiles.")

# Operations in the matrix products alone.
MLP_FRAME = 2 * (221 * 1024 + 4 * 1024**2 + 9 * 1024)
AUTOENCODER_STEP = 3 * 2 * 32 * 200 * (589_824 + 8 * (11_808 + 12_832))
ENCODER_SECOND = 2 * (2_454e6 + 50 * (512 * 768 + 768 * 48 * 128 + 4 * 12 * 768**2))

Contestant = Callable[[], contextlib.AbstractContextManager[Callable[[], Cost]]]


class Row(NamedTuple):
    name: str
    contestants: dict[str, Contestant]  # artinv first
    operations: float = 0


def _serve(pipe: Connection, name: str, arguments: tuple[int, ...]) -> None:
    module, function = name.split(".")
    timer = getattr(importlib.import_module(f"contestants.{module}"), function)(*arguments)
    while pipe.recv():
        pipe.send(Cost(timer(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6))


def in_process(name: str, *arguments: int) -> Contestant:
    @contextlib.contextmanager
    def serving() -> Iterator[Callable[[], Cost]]:
        pipe, theirs = multiprocessing.Pipe()
        worker = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(theirs, name, arguments)
        )
        worker.start()
        theirs.close()
        try:
            yield lambda: pipe.send(True) or pipe.recv()
        finally:
            worker.kill()

    return serving


def whole_process(*arguments: object) -> Contestant:
    return lambda: contextlib.nullcontext(functools.partial(processes.run, *arguments))


def rows(scratch: Path) -> Iterator[Row]:
    libraries = {"artinv": "ours", "Keras": "with_keras", "PyTorch": "with_torch"}
    for batch in (256, 1024):
        contestants = {
            name: in_process(f"{module}.mlp", batch) for name, module in libraries.items()
        }
        yield Row(f"inversion_paper step, batch {batch}", contestants, 3 * batch * MLP_FRAME)
    for members in (1, 8):
        contestants = {
            name: in_process(f"{module}.autoencoder", members) for name, module in libraries.items()
        }
        yield Row(f"repair_paper step, {members} N", contestants, members * AUTOENCODER_STEP)
    peers = {
        name: in_process(f"signal_libraries.{name}")
        for name in ("librosa", "python_speech_features")
    }
    yield Row("MFCCs, an hour in 1,000 clips", {"artinv": in_process("ours.mfcc")} | peers)
    for size in ((200, 360), (1, 360_000)):
        peers = {
            name: in_process(f"signal_libraries.{name}", *size) for name in ("dynamax", "pykalman")
        }
        yield Row(
            "smoother, {} x {:,} frames x 9".format(*size),
            {"artinv": in_process("ours.smoother", *size)} | peers,
        )

    model = scratch / "paper_model"
    if not model.exists():
        preset = ("--config=inversion_paper", "--set=train.max_steps=1")
        processes.artinv(
            "train_inversion", f"--data={inputs.SAMPLE}", f"--workdir={model}", *preset
        )
    for kind, count, flag, operations in (
        ("mlp", 1000, [f"--model={model}"], 100 * MLP_FRAME),
        ("encoder", 100, [], ENCODER_SECOND),
    ):
        folder = inputs.audio_folder(scratch / f"clips{count}", count)
        contestants = {
            "artinv": whole_process(
                "-m", "artinv_jax", "invert", folder, f"--out={scratch / 'ours'}", *flag
            ),
            "PyTorch": whole_process(
                "-m", "contestants.torch_invert", kind, folder, scratch / "theirs"
            ),
        }
        seconds = sum(soundfile.info(path).duration for path in folder.iterdir())
        yield Row(
            f"invert, {kind}, {count:,} files, whole process", contestants, operations * seconds
        )


def race(contestants: dict[str, Contestant]) -> dict[str, tuple[float, float, float]]:
    """For each: the median seconds, what its first turn took beyond a later one, and peak GB."""
    turns: dict[str, list[tuple[Cost, float]]] = {name: [] for name in contestants}
    with contextlib.ExitStack() as stack:
        timers = {}
        for _ in range(1 + REPEATS.value):
            for name, contestant in contestants.items():
                began = time.perf_counter()
                timers[name] = timers.get(name) or stack.enter_context(contestant())
                turns[name].append((timers[name](), time.perf_counter() - began))
    return {
        name: (
            statistics.median(cost.seconds for cost, _ in own[1:]),
            max(0, own[0][1] - own[-1][1]),
            own[-1][0].peak_gb,
        )
        for name, own in turns.items()
    }


def main(_: list[str]) -> None:
    scratch = Path(SCRATCH.value)
    scratch.mkdir(parents=True, exist_ok=True)
    search_path = filter(None, [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")])
    os.environ.update(
        ARTINV_CACHE=str(scratch / "cache"),
        PYTHONPATH=os.pathsep.join(search_path),
        TQDM_DISABLE="1",
    )
    rate = 1 / race({"": in_process("ours.ceiling")})[""][0]
    print(
        f"Ceiling: {rate / 1e9:.0f} GFLOP/s. Cells: median seconds (start-up seconds, peak GB).\n"
    )
    print("| work | artinv | peers | speed-up | of ceiling |\n|---|---|---|--:|--:|")
    for row in rows(scratch):
        if re.search(ONLY.value, row.name):
            results = race(row.contestants)
            cells = {
                name: "{:.3g} ({:.0f}, {:.1f})".format(*result) for name, result in results.items()
            }
            ours, *theirs = (seconds for seconds, _, _ in results.values())
            peers = "; ".join(f"{name} {cell}" for name, cell in list(cells.items())[1:])
            share = f"{row.operations / ours / rate:.0%}" if row.operations else ""
            print(
                "",
                row.name,
                cells["artinv"],
                peers,
                f"{min(theirs) / ours:.1f}x",
                share,
                "",
                sep=" | ",
                flush=True,
            )


if __name__ == "__main__":
    flags.mark_flag_as_required("scratch")
    app.run(main)
