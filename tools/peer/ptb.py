"""Trains on the Penn Treebank for a budget, and prints the test file's bits per character.

The folder holds train.txt, valid.txt and test.txt as Mikolov et al. prepared them, without a
space after each character. The validation file picks the checkpoint, which then scores the
test file as one stream.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from pathlib import Path

from compare import ISA_ENVIRONMENTS, positive
from nanogpt import pytorch_seconds, train
from programs import ProgramError, binary, output


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/peer/run ptb", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--isa", choices=ISA_ENVIRONMENTS, default="native")
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--budget", help="a time, such as 5m")
    length.add_argument(
        "--batches", type=positive, help="PyTorch's time for so many default batches"
    )
    args = parser.parse_args()
    env = ISA_ENVIRONMENTS[args.isa]
    test = (args.folder / "test.txt").resolve(strict=True)
    budget = args.budget or f"{pytorch_seconds(args.batches, env):.1f}s"
    flags = ["-data", args.folder / "train.txt", "-val_data", args.folder / "valid.txt"]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        chosen = train([*flags, f"-budget={budget}"], Path(folder), env)
        seconds = time.perf_counter() - start
        score = json.loads(output(binary(), "eval", "-json", folder, test))
    print("| budget | seconds taken | bits per character | flags |\n|--:|--:|--:|---|")
    bits = score["loss"] / math.log(2)
    print(f"| {budget} | {seconds:.1f} | {bits:.4f} | `{chosen}` |")


if __name__ == "__main__":
    try:
        main()
    except (ProgramError, OSError, ValueError) as error:
        sys.exit(f"peer: {error}")
