"""Times each command as a whole process, on a small and a large simulated input.

    python benchmarks/commands.py --scratch=DIR [--only=REGEX]

Rows run in order, and later ones use the models that earlier ones leave in the scratch folder.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import inputs
import processes
from absl import app, flags

SCRATCH = flags.DEFINE_string(
    "scratch", None, "Folder for inputs, models and outputs.", required=True
)
ONLY = flags.DEFINE_string("only", "", "Time only the rows that match this.")


def rows(scratch: Path) -> Iterator[tuple[str, list[object]]]:
    sample, xrmb = inputs.SAMPLE, inputs.xrmb_tree(scratch / "xrmb")
    out = f"--out={scratch / 'out'}"
    mlp = f"--model={scratch / 'mlp'}"

    def training(task: str, data: Path, name: str, preset: str, *settings: str) -> list[object]:
        changes = [f"--set={setting}" for setting in settings]
        return [
            f"train_{task}",
            f"--data={data}",
            f"--workdir={scratch / name}",
            f"--config={preset}",
            *changes,
        ]

    yield "--help", ["--help"]
    yield "demo", ["demo", f"--workdir={scratch / 'demo'}"]
    one = xrmb / "JW11/tp003.txy"
    for size, path in (("one file", one), ("XRMB", xrmb)):
        yield f"inspect, {size}", ["inspect", path]
        yield f"convert --tract_variables, {size}", ["convert", path, out, "--tract_variables"]
    for kind, name in (("pos", "Carstens"), ("tsv", "NDI Wave")):
        for minutes in (1, 30):
            sweep = inputs.lab_sweeps(scratch / f"{kind}{minutes}", kind, minutes)
            yield f"convert, {name}, {minutes} min", ["convert", sweep, out]
    for kind in ("npz", "htk", "mat", "wav"):
        for minutes in (1, 30):
            yield (
                f"convert --format={kind}, {minutes} min",
                ["convert", scratch / f"pos{minutes}", out, f"--format={kind}"],
            )

    paper = "inversion_paper"
    yield (
        "train_inversion, paper, 100 steps, sample",
        training("inversion", sample, "mlp", paper, "train.max_steps=100"),
    )
    yield (
        "train_inversion, default, 100 steps, sample",
        training("inversion", sample, "encoder", "inversion", "train.max_steps=100"),
    )
    # A network too small to count, so that these two time the reading.
    tiny = ("train.max_steps=1", "mlp.depth=1", "mlp.width=8")
    yield "train_inversion, reading XRMB", training("inversion", xrmb, "reading1", paper, *tiny)
    yield (
        "train_inversion, reading XRMB, cached",
        training("inversion", xrmb, "reading2", paper, *tiny),
    )
    short = inputs.audio_file(scratch / "3s.wav", 3)
    for name, model in (("paper", [mlp]), ("built-in", [])):
        yield f"invert, {name}, 3 s, first run", ["invert", short, out, *model]
        yield f"invert, {name}, 3 s, second run", ["invert", short, out, *model]
        for minutes in (6, 60):
            long = inputs.audio_file(scratch / f"{minutes}min.wav", 60 * minutes, 44100, 2)
            yield f"invert, {name}, {minutes} min of 44.1 kHz stereo", ["invert", long, out, *model]
    for count in (100, 1000):
        yield (
            f"invert, paper, {count} files",
            ["invert", inputs.audio_folder(scratch / f"clips{count}", count), out, mlp],
        )
    for size, path in (("sample", sample), ("XRMB", xrmb)):
        yield f"evaluate, inversion, {size}", ["evaluate", mlp, f"--data={path}", out]

    trainings = [
        ("paper", "repair_paper", "one small speaker", sample / "sim1"),
        ("paper", "repair_paper", "XRMB", xrmb),
        ("default", "repair", "one small speaker", sample / "sim1"),
        ("default", "repair", "one XRMB speaker", xrmb / "JW11"),
    ]
    for name, preset, size, path in trainings:
        arguments = training(
            "repair", path, f"{preset}_{path.name}", preset, "train.max_steps=2", "mask.n=[3]"
        )
        yield f"train_repair, {name}, 2 steps, {size}", arguments
    # The simulated speakers are alike enough for one model to serve them all.
    default = [f"--model={scratch / 'repair_JW11'}", "--speaker=JW11"]
    yield "repair, default, one file", ["repair", one, out, *default]
    yield "repair, default, XRMB", ["repair", xrmb, out, *default]
    yield "repair, paper, XRMB", ["repair", xrmb, out, f"--model={scratch / 'repair_paper_xrmb'}"]
    small = [f"--model={scratch / 'repair_sim1'}", f"--data={sample / 'sim1'}"]
    yield "evaluate, repair, one small speaker", ["evaluate", *small, out]


def main(_: list[str]) -> None:
    scratch = Path(SCRATCH.value)
    scratch.mkdir(parents=True, exist_ok=True)
    os.environ["ARTINV_CACHE"] = str(scratch / "cache")
    if not ONLY.value:
        shutil.rmtree(scratch / "cache", ignore_errors=True)
    print("| command | seconds | peak GB |\n|---|--:|--:|")
    for name, arguments in rows(scratch):
        if re.search(ONLY.value, name):
            for argument in map(str, arguments):
                if argument.startswith(("--workdir=", "--out=")):
                    shutil.rmtree(argument.partition("=")[2], ignore_errors=True)
            cost = processes.artinv(*arguments)
            print(f"| {name} | {cost.seconds:.1f} | {cost.peak_gb:.2f} |", flush=True)


if __name__ == "__main__":
    app.run(main)
