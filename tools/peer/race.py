"""Trains on a text in PyTorch and in charrnn, and plots validation loss against seconds.

charrnn's clock runs from the start of the command, through validating and saving.
PyTorch's counts its training steps alone.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from programs import KEEP_MEMORY, PINNED, ProgramError, output

Curve = list[tuple[float, float]]  # seconds and validation loss

EPOCHS = 21  # where char-rnn's recipe is at its best on tinyshakespeare
MUON = (
    "-optim muon -learning_rate 0.015 -decay_rate 0.99 -weight_decay 0.1 -grad_norm 1"
    " -init scaled -schedule linear -warmup 30 -max_epochs 2 -eval_val_every 141"
)
OUR_RUNS = {
    "charrnn, char-rnn's recipe, fp32": f"-max_epochs {EPOCHS} -eval_val_every 423",
    "charrnn, Muon, fp32": MUON,
    "charrnn -budget 7s": "-budget 7s -eval_val_every 250",
    "charrnn -budget 60s": "-budget 60s -eval_val_every 400",
}


def pytorch(file: Path) -> Curve:
    script = Path(__file__).with_name("epochs.py")
    lines = output(sys.executable, "-B", script, file, EPOCHS, env=KEEP_MEMORY | PINNED)
    return [(r["seconds"], r["val_loss"]) for r in map(json.loads, lines.splitlines())]


def ours(file: Path, flags: str) -> Curve:
    with tempfile.TemporaryDirectory() as folder:
        command = [os.environ["CHARRNN"], "train", "-json", "-backend", "cpu"]
        command += ["-data", str(file), "-checkpoint_dir", folder, *flags.split()]
        start = time.perf_counter()
        with subprocess.Popen(
            [*command, "-print_every", "1000000"], stdout=subprocess.PIPE
        ) as process:
            curve = [
                (time.perf_counter() - start, event["val_loss"])
                for event in map(json.loads, process.stdout or [])
                if event["event"] == "eval"
            ]
    if process.returncode != 0:
        raise ProgramError(f"charrnn failed with {flags}")
    return curve


def plot(curves: dict[str, Curve], path: Path) -> None:
    figure = Figure(figsize=(8, 4.5), layout="tight")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(*zip(*curve, strict=True), marker=".", label=name)
    axes.set(xscale="log", xlabel="seconds", ylabel="validation loss, nats a symbol")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(which="both", alpha=0.25)
    axes.legend()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "charrnn"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/peer/run race", description=__doc__)
    parser.add_argument("file", type=Path, help="tinyshakespeare's input.txt")
    parser.add_argument("--plot", type=Path, default=Path("race.svg"))
    args = parser.parse_args()
    curves = {"PyTorch, char-rnn's recipe, fp32": pytorch(args.file)}
    peer_seconds = next(iter(curves.values()))[-1][0]
    curves |= {name: ours(args.file, flags) for name, flags in OUR_RUNS.items()}
    plot(curves, args.plot)
    print("| run | seconds | best validation loss | PyTorch's time over this |")
    print("|---|--:|--:|--:|")
    for name, curve in curves.items():
        seconds, best = curve[-1][0], min(loss for _, loss in curve)
        print(f"| {name} | {seconds:.1f} | {best:.3f} | {peer_seconds / seconds:.1f} |")


if __name__ == "__main__":
    try:
        main()
    except ProgramError as error:
        sys.exit(f"peer: {error}")
