"""Sets a budget's model against the result in nanoGPT's README, on the same split.

The budget is the time that PyTorch at its fastest takes here for 1,500 of char-rnn's default
batches. charrnn trains on the first 90% of the text. PyTorch then scores the rest as nanoGPT
does: in windows of 256 symbols, each from a zero state.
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
from compare import ISA_ENVIRONMENTS
from deadline import NEVER
from peers import MODES, Workers
from programs import ProgramError, binary, output

BATCHES, WINDOW, TRAIN_SHARE = 1500, 256, 0.9
TIMED_BATCHES, ROUNDS = 60, 5
# The loss to beat, for each multiple of the budget. The first is nanoGPT's, from an A100.
TARGETS = {1: 1.4697, 4: 1.445}


def pytorch_seconds(env: dict[str, str]) -> float:
    """Returns the time of BATCHES steps, from the median round of the fastest set-up."""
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
    return min(medians) * BATCHES / 1000


def windowed_loss(checkpoint: Path, file: Path) -> float:
    network, metadata = load(checkpoint)
    ids = encode(file, metadata).flatten()
    held_out = ids[int(TRAIN_SHARE * len(ids)) :]
    windows = held_out.unfold(0, WINDOW + 1, WINDOW).T  # [WINDOW + 1, windows]
    with torch.inference_mode():
        total, _ = network(windows[:-1], windows[1:], None)
    return float(total) / windows[1:].numel()


def train(file: Path, seconds: float, folder: Path, env: dict[str, str]) -> str:
    """Returns the flags that the budget chose. The folder's newest file is the final model."""
    command = [binary(), "train", "-backend", "cpu", "-data", file]
    command += ["-holdout", "tail", "-val_frac", "0.1", "-checkpoint_dir", folder]
    printed = output(*command, "-budget", f"{seconds:.1f}s", env=env)
    repeat = next(line for line in printed.splitlines() if "charrnn train " in line)
    return re.sub(r"charrnn train | -(checkpoint_dir|data) \S+", "", repeat).strip()


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/peer/run nanogpt", description=__doc__)
    parser.add_argument("file", type=Path, help="tinyshakespeare's input.txt")
    parser.add_argument("--isa", choices=ISA_ENVIRONMENTS, default="native")
    parser.add_argument("--times", type=int, choices=TARGETS, action="append")
    args = parser.parse_args()
    env = ISA_ENVIRONMENTS[args.isa]
    budget = pytorch_seconds(env)
    print(f"PyTorch takes {budget:.1f} s for {BATCHES} batches.\n")
    print("| budget | seconds taken | loss | target | flags |\n|--:|--:|--:|--:|---|")
    missed = False
    for times in args.times or TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            flags = train(args.file, times * budget, Path(folder), env)
            seconds = time.perf_counter() - start
            final = max(Path(folder).iterdir(), key=lambda path: path.stat().st_mtime)
            loss = windowed_loss(final, args.file)
        missed |= not loss < TARGETS[times]
        cells = (
            f"{times * budget:.1f} s | {seconds:.1f} | {loss:.4f} | {TARGETS[times]}"
        )
        print(f"| {cells} | `{flags}` |", flush=True)
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    try:
        main()
    except (ProgramError, OSError, ValueError) as error:
        sys.exit(f"peer: {error}")
