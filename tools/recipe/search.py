#!/usr/bin/env python3
"""Tests the rule behind -budget on a corpus, by changing one of its choices at a time.

It runs a budget, then repeats that run's plain flags with each change, and prints a Markdown
row of how far each moves the validation loss. A negative figure is a change that beats the
rule. A change of size or layers gets the same arithmetic; "seed" shows the noise.

    tools/recipe/search.py --budget 10s -- -data names -lines
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

Flags = dict[str, str]

# Those that the command to repeat a run may leave out.
DEFAULTS = {
    "rnn_size": "128",
    "num_layers": "2",
    "batch_size": "50",
    "seq_length": "50",
    "dropout": "0",
    "max_epochs": "50",
    "holdout_batch": "50x50",
}


def train(charrnn: str, flags: list[str]) -> tuple[float, int, Flags]:
    """Returns the best validation loss, the vocabulary's size, and the flags that a budget chose."""
    with tempfile.TemporaryDirectory() as folder:
        command = [charrnn, "train", "-json", "-print_every=1000000", *flags]
        command += ["-backend=cpu", "-threads=1", f"-checkpoint_dir={folder}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    loss = min(e["val_loss"] for e in events if e["event"] == "eval")
    _, _, repeat = done.stderr.partition("To repeat this run:\n  charrnn train ")
    switch = r"( -\w+)(?= -[a-z])"  # It has no value of its own.
    words = shlex.split(re.sub(switch, r"\1 1", repeat.partition("\n")[0]))
    chosen = {k.lstrip("-"): v for k, v in zip(words[::2], words[1::2], strict=True)}
    return loss, events[0]["vocab_size"], chosen


def changes(rule: Flags, vocab: int) -> dict[str, Flags]:
    def times(name: str, factor: float, kind: Callable[[float], float] = float) -> str:
        return str(kind(float(rule[name]) * factor))

    def weights(layers: int, size: int) -> int:
        return (2 * layers - 1) * 4 * size * size + vocab * size

    layers, size = int(rule["num_layers"]), int(rule["rnn_size"])

    def resized(new_layers: int, factor: float) -> Flags:
        new_size = max(round(size * factor / 16), 1) * 16
        work = weights(layers, size) / weights(new_layers, new_size)
        return {
            "num_layers": str(new_layers),
            "rnn_size": str(new_size),
            "max_epochs": times("max_epochs", work),
        }

    dropout = float(rule["dropout"])
    return {
        "seed": {"seed": "1"},
        "rate/1.6": {"learning_rate": times("learning_rate", 1 / 1.6)},
        "rate*1.6": {"learning_rate": times("learning_rate", 1.6)},
        "decay/2": {"weight_decay": times("weight_decay", 0.5)},
        "decay*2": {"weight_decay": times("weight_decay", 2)},
        "dropout/2": {"dropout": str(dropout / 2)},
        "dropout+0.08": {"dropout": str(dropout + 0.08)},
        "embedding5": {"embedding_rate": "5"},
        "bias1": {"bias_rate": "1"},
        "uneven": {"muon_rows": "0"},
        "five": {"muon_steps": "5"},
        "unshuffled": {"shuffle": "0"},
        "rows*2": {"batch_size": times("batch_size", 2, int)},
        "length*2": {"seq_length": times("seq_length", 2, int)},
        "epochs*2": {"max_epochs": times("max_epochs", 2)},
        "smaller": resized(layers, 0.75),
        "larger": resized(layers, 1.33),
        "layers": resized(2, 0.58) if layers == 1 else resized(1, 1.73),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--charrnn", default="charrnn", help="the binary")
    parser.add_argument("--budget", default="10s", help="for one thread")
    parser.add_argument("--only", help="some of the changes, parted by commas")
    parser.add_argument("flags", nargs="+", help="for train, after --")
    args = parser.parse_args()

    _, vocab, chosen = train(args.charrnn, [*args.flags, "-budget", args.budget])
    rule = DEFAULTS | chosen | {"eval_val_every": "1000000"}
    for name in "replanned", "max_iters", "eval_iters":  # these come from the clock
        rule.pop(name, None)
    tried = {
        name: change
        for name, change in changes(rule, vocab).items()
        if (not args.only or name in args.only.split(","))
        and any(rule.get(k, "0") != v.removesuffix(".0") for k, v in change.items())
        and not ("init_from" in rule and "rnn_size" in change)
    }

    def loss(change: Flags) -> float:
        flags = [f"-{name}={value}" for name, value in (rule | change).items()]
        return train(args.charrnn, flags)[0]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        base, *others = pool.map(loss, [{}, *tried.values()])
    shown = "num_layers rnn_size batch_size seq_length max_epochs learning_rate weight_decay dropout"
    choice = " ".join(f"-{name} {rule[name]}" for name in shown.split())
    moved = ", ".join(
        f"{n} {x - base:+.3f}" for n, x in zip(tried, others, strict=True)
    )
    print(f"| `{' '.join(args.flags)}` | `{choice}` | {base:.3f} | {moved} |")


if __name__ == "__main__":
    main()
