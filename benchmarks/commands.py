"""Times each command as a whole process, on small and large simulated inputs.

    python benchmarks/commands.py --scratch=DIR [--only=REGEX]

Rows run in order, and later ones find what earlier ones have compiled.
"""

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
    tenth = inputs.xrmb_tree(scratch / "xrmb_tenth", speakers=5)
    trees = (("5 XRMB speakers", tenth), ("48 XRMB speakers", xrmb))
    mlp = f"--model={inputs.inversion_model(scratch, 'inversion_paper')}"

    def training(task: str, data: Path, preset: str, *settings: str) -> list[object]:
        changes = [f"--set={setting}" for setting in settings]
        return [
            f"train_{task}",
            f"--data={data}",
            f"--workdir={scratch / 'run'}",
            f"--config={preset}",
            *changes,
        ]

    yield "--help", ["--help"]
    yield "demo", ["demo", f"--workdir={scratch / 'demo'}"]
    one = xrmb / "JW11/tp003.txy"
    for size, path in (("one file", one), *trees):
        yield f"inspect, {size}", ["inspect", path]
        yield f"convert --tract_variables, {size}", ["convert", path, out, "--tract_variables"]
    for kind, name in (("pos", "Carstens"), ("tsv", "NDI Wave")):
        for minutes in (1, 30):
            sweep = inputs.lab_sweeps(scratch / f"{kind}{minutes}", kind, minutes)
            yield f"convert, {name}, {minutes} min", ["convert", sweep, out]
    for kind in ("npz", "htk", "mat", "wav", "ssff"):
        for minutes in (1, 30):
            yield (
                f"convert --format={kind}, {minutes} min",
                ["convert", scratch / f"pos{minutes}", out, f"--format={kind}"],
            )

    paper = "inversion_paper"
    for name, preset in (("paper", paper), ("default", "inversion")):
        arguments = training("inversion", sample, preset, "train.max_steps=100")
        yield f"train_inversion, {name}, 100 steps, sample", arguments
    tiny = ("train.max_steps=1", "mlp.depth=1", "mlp.width=8")
    for size, path in trees:
        arguments = training("inversion", path, paper, *tiny)
        yield f"train_inversion, a step of a tiny network, {size}", arguments
    for name, model, shortest in (("paper", [mlp], 6), ("built-in", [], 6)):
        for minutes in (shortest, 10 * shortest):
            long = inputs.audio_file(scratch / f"{minutes}min.wav", 60 * minutes, 44100, 2)
            yield f"invert, {name}, {minutes} min of 44.1 kHz stereo", ["invert", long, out, *model]
    clips = inputs.audio_folder(scratch / "clips1000", 1000)
    yield "invert, built-in, an hour in 1,000 files", ["invert", clips, out]
    everything = ["--uncertainty", "--source"]
    yield (
        "invert, built-in, --uncertainty --source, 6 min",
        ["invert", scratch / "6min.wav", out, *everything],
    )
    for minutes in (1, 30):
        for command in ("measure", "view"):
            yield f"{command}, Carstens, {minutes} min", [command, scratch / f"pos{minutes}", out]
    for size, path in trees:
        yield f"evaluate, inversion, {size}", ["evaluate", mlp, f"--data={path}", out]

    for name, preset, size, path in (
        ("paper", "repair_paper", "one XRMB speaker", xrmb / "JW11"),
        ("paper", "repair_paper", *trees[0]),
        ("default", "repair", "one XRMB speaker", xrmb / "JW11"),
        ("default", "repair", "one small speaker", sample / "sim1"),
    ):
        arguments = training("repair", path, preset, "train.max_steps=2", inputs.CHEAPLY[preset])
        yield f"train_repair, {name}, 2 steps, {size}", arguments
    small = [f"--model={scratch / 'run'}", f"--data={sample / 'sim1'}"]  # the row before made it
    yield "evaluate, repair, one small speaker", ["evaluate", *small, out]
    model = inputs.repair_model(scratch, "repair")
    for size, path in (("one file", one), *trees):
        yield f"repair, default, {size}", ["repair", path, out, *model]
    listening = [f"--model={inputs.small_repair_model(scratch)}", "--speaker=sim1"]
    for minutes in (3, 30):
        sweep = inputs.gapped_sweep(scratch / f"gapped{minutes}", minutes)
        yield f"repair with audio, a CSV of {minutes} min", ["repair", sweep, out, *listening]


def main(_: list[str]) -> None:
    scratch = Path(SCRATCH.value).resolve()
    inputs.prepare(scratch)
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
