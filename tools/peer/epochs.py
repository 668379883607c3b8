"""Trains char-rnn's default model in PyTorch, and prints a JSON line after each epoch.

The batches and the splits are charrnn's. Only the training steps are timed.
"""

import argparse
import json
from pathlib import Path

import torch
from torch import Tensor

from network import Network, State
from steps import LEARNING_RATE, initialize, rmsprop, seconds, training_step

ROWS, STEPS, TRAIN_SHARE = 50, 50, 0.95
RATE_DECAY, DECAY_AFTER = 0.97, 10


def cut(text: str) -> tuple[Tensor, int]:
    """Returns [batches, steps + 1, rows] symbols, and the size of the vocabulary."""
    ids = {symbol: i for i, symbol in enumerate(sorted(set(text)))}
    kept = len(text) // (ROWS * STEPS) * ROWS * STEPS
    symbols = torch.tensor([ids[symbol] for symbol in text[:kept]])
    rows = symbols.view(ROWS, -1)
    rows = torch.cat([rows, symbols.roll(-1).view(ROWS, -1)[:, -1:]], dim=1)
    return rows.unfold(1, STEPS + 1, STEPS).permute(1, 2, 0).contiguous(), len(ids)


def validate(network: Network, batches: Tensor) -> float:
    total = 0.0
    state: State | None = None
    with torch.no_grad():
        for batch in batches:
            loss, state = network(batch[:-1], batch[1:], state)
            total += loss.item()
    return total / (len(batches) * ROWS * STEPS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("epochs", type=int)
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    batches, vocab = cut(args.file.read_text(encoding="utf-8"))
    trained = int(TRAIN_SHARE * len(batches))
    network = Network("lstm", vocab, 128, 2)
    initialize(network)
    optimizer = rmsprop(network, LEARNING_RATE, capturable=False)
    step, elapsed = training_step(network, [optimizer], ROWS, "fp32"), 0.0
    for epoch in range(1, args.epochs + 1):
        elapsed += seconds(step, batches[:trained])
        loss = validate(network, batches[trained:])
        print(json.dumps({"seconds": elapsed, "val_loss": loss}))
        if epoch >= DECAY_AFTER:
            optimizer.param_groups[0]["lr"] *= RATE_DECAY


if __name__ == "__main__":
    main()
