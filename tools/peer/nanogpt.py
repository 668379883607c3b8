"""Sets a budget's model against the result in nanoGPT's README, on the same split.

The budget is the time that PyTorch at its fastest takes here for 850 of char-rnn's default
batches. charrnn trains on the first 90% of the text. PyTorch then scores the rest as nanoGPT
does: in windows of 256 symbols, each from a zero state. The mean of three seeds counts.
"""

import argparse
import re
import statistics
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import torch

from case import Case
from check import encode, load
from compare import ISA_ENVIRONMENTS, positive
from deadline import NEVER
from peers import MODES, Workers
from programs import ProgramError, binary, output

BATCHES, WINDOW, TRAIN_SHARE = 850, 256, 0.9
TIMED_BATCHES, ROUNDS = 60, 5
SEEDS = [1, 2, 3]
TARGET = 1.4697  # nanoGPT reached it on an A100.


def pytorch_seconds(batches: int, env: dict[str, str]) -> float:
    """Returns the time of some steps, from the median round of the fastest set-up."""
    case = Case(2, 128, 50, 50, torch.get_num_threads())
    request = {"case": asdict(case), "precision": "fp32", "iters": TIMED_BATCHES}
    request |= {"stack": False, "graph": False}
    workers = Workers(env)
    try:
        rounds = [
            [
                workers.get("cpu", mode).ask(request, NEVER)["ms_per_batch"]
                for mode in MODES["cpu"]
            ]
            for _ in range(ROUNDS)
        ]
    finally:
        workers.stop()
    medians: list[float] = [statistics.median(ms) for ms in zip(*rounds, strict=True)]
    return min(medians) * batches / 1000


def windowed_loss(checkpoint: Path, file: Path) -> float:
    network, metadata = load(checkpoint)
    ids = encode(file, metadata).flatten()
    held_out = ids[int(TRAIN_SHARE * len(ids)) :]
    windows = held_out.unfold(0, WINDOW + 1, WINDOW).T  # [WINDOW + 1, windows]
    with torch.inference_mode():
        total, _ = network(windows[:-1], windows[1:], None)
    return float(total) / windows[1:].numel()


def train(flags: list[str | Path], folder: Path, env: dict[str, str]) -> str:
    """Returns the flags that the budget chose. The folder's newest file is the final model."""
    command = [binary(), "train", "-backend", "cpu", "-checkpoint_dir", folder, *flags]
    printed = output(*command, env=env)
    repeat = next(line for line in printed.splitlines() if "charrnn train " in line)
    left_out = r"charrnn train | -(checkpoint_dir|data|val_data|replanned) \S+"
    return re.sub(left_out, "", repeat).strip()


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/peer/run nanogpt", description=__doc__)
    parser.add_argument("file", type=Path, help="tinyshakespeare's input.txt")
    parser.add_argument("--isa", choices=ISA_ENVIRONMENTS, default="native")
    parser.add_argument("--batches", type=positive, default=BATCHES)
    args = parser.parse_args()
    env = ISA_ENVIRONMENTS[args.isa]
    print("| PyTorch's seconds | seconds taken | loss | flags |\n|--:|--:|--:|---|")
    losses = []
    for seed in SEEDS:
        budget = pytorch_seconds(args.batches, env)  # A shared machine's speed drifts.
        flags = ["-data", args.file, "-holdout=tail", "-val_frac=0.1"]
        flags += [f"-seed={seed}", f"-budget={budget:.1f}s"]
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            chosen = train(flags, Path(folder), env)
            seconds = time.perf_counter() - start
            final = max(Path(folder).iterdir(), key=lambda path: path.stat().st_mtime)
            losses.append(windowed_loss(final, args.file))
        cells = f"{budget:.1f} | {seconds:.1f} | {losses[-1]:.4f} | `{chosen}`"
        print(f"| {cells} |", flush=True)
    mean = statistics.mean(losses)
    print(f"\nThe mean is {mean:.4f}, and nanoGPT's loss {TARGET}.")
    sys.exit(0 if mean < TARGET else 1)


if __name__ == "__main__":
    try:
        main()
    except (ProgramError, OSError, ValueError) as error:
        sys.exit(f"peer: {error}")
