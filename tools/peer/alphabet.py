"""Times a default training step with a large alphabet, in charrnn and PyTorch.

PyTorch looks its input up in an embedding of the hidden size, since one-hot input would be far slower.
That has a quarter of the parameters of charrnn's first layer, and so is the cheaper to update.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import torch

from case import Case
from compare import ISA_ENVIRONMENTS, positive
from deadline import NEVER
from peers import MODES, Workers
from programs import ProgramError, binary, output

TIMED_BATCHES, ROUNDS, TEXT_LENGTH, FIRST_SYMBOL = 10, 5, 500_000, 0x4E00


def random_text(symbols: int) -> str:
    """Returns a text with every symbol, and with the skew of the worker's batches."""
    alphabet = [chr(FIRST_SYMBOL + i) for i in range(symbols)]
    weights = [(i + 4) ** -1.5 for i in range(symbols)]
    return "".join(
        random.Random(1).choices(alphabet, weights, k=TEXT_LENGTH) + alphabet
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="tools/peer/run alphabet", description=__doc__
    )
    parser.add_argument("--symbols", type=positive, default=5000)
    parser.add_argument("--isa", choices=ISA_ENVIRONMENTS, default="native")
    args = parser.parse_args()
    env, case = (
        ISA_ENVIRONMENTS[args.isa],
        Case(2, 128, 50, 50, torch.get_num_threads()),
    )
    request = {"case": asdict(case), "precision": "fp32", "iters": TIMED_BATCHES}
    request |= {"stack": False, "graph": False, "embedded": args.symbols}
    workers = Workers(env)
    rounds: list[list[float]] = []
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder) / "input.txt"
        text.write_text(random_text(args.symbols), encoding="utf-8")
        bench = ["bench", "-json", "-backend=cpu", "-precision=fp32", *case.flags()]
        try:
            for _ in range(ROUNDS):
                rows = [json.loads(output(binary(), *bench, text, env=env))]
                rows += [
                    workers.get("cpu", mode).ask(request, NEVER)
                    for mode in MODES["cpu"]
                ]
                rounds.append([row["ms_per_batch"] for row in rows])
        finally:
            workers.stop()
    ours, *theirs = (statistics.median(ms) for ms in zip(*rounds, strict=True))
    print("| symbols | charrnn, ms | PyTorch, ms | ratio |\n|--:|--:|--:|--:|")
    print(
        f"| {args.symbols} | {ours:.1f} | {min(theirs):.1f} | {min(theirs) / ours:.2f} |"
    )


if __name__ == "__main__":
    try:
        main()
    except (ProgramError, OSError) as error:
        sys.exit(f"peer: {error}")
