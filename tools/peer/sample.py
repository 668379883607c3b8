"""Times the sampling of one stream from an LSTM checkpoint, in charrnn and in PyTorch.

The sides take turns. charrnn's time is the whole command's; PyTorch's is its loop alone.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from check import load
from network import Network
from programs import ProgramError, charrnn

OUR_LENGTH, THEIR_LENGTH, WARM_UP_LENGTH = 400_000, 20_000, 200


class Sampler(nn.Module):
    """A network as single cells, which sample three times as fast as nn.LSTM does."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        rnn = network.rnn
        self.hidden, self.decoder = rnn.hidden_size, network.decoder
        self.one_hot = torch.eye(rnn.input_size)
        self.cells = nn.ModuleList()
        for layer in range(rnn.num_layers):
            cell = nn.LSTMCell(self.hidden if layer else rnn.input_size, self.hidden)
            cell.load_state_dict(
                {name: getattr(rnn, f"{name}_l{layer}") for name in cell.state_dict()}
            )
            self.cells.append(cell)

    def forward(self, length: int) -> list[int]:
        zero, symbols = torch.zeros(1, self.hidden), [0]
        states = [(zero, zero) for _ in range(len(self.cells))]
        for _ in range(length):
            x: Tensor = self.one_hot[symbols[-1]].unsqueeze(0)
            for layer, cell in enumerate(self.cells):
                states[layer] = cell(x, states[layer])
                x = states[layer][0]
            symbols.append(int(torch.multinomial(self.decoder(x).softmax(-1), 1)))
        return symbols


def throughput(sample: Callable[[int], object], length: int) -> float:
    """Returns symbols a second."""
    start = time.perf_counter()
    sample(length)
    return length / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/peer/run sample", description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    eager = Sampler(load(args.checkpoint)[0]).eval()
    scripted = torch.jit.freeze(torch.jit.script(eager))
    cores = torch.get_num_threads()

    def ours(length: int) -> str:
        return charrnn("sample", args.checkpoint, "-length", length)

    throughputs: dict[str, list[float]] = {"charrnn": []}
    for _ in range(args.rounds):
        throughputs["charrnn"].append(throughput(ours, OUR_LENGTH))
        for threads in sorted({cores, 1}, reverse=True):
            torch.set_num_threads(threads)
            for mode, sampler in {"eager": eager, "TorchScript": scripted}.items():
                with torch.inference_mode():
                    sampler(WARM_UP_LENGTH)
                    name = f"PyTorch, {mode}, threads: {threads}"
                    throughputs.setdefault(name, []).append(
                        throughput(sampler, THEIR_LENGTH)
                    )

    medians = {name: statistics.median(rounds) for name, rounds in throughputs.items()}
    peer = max(median for name, median in medians.items() if name != "charrnn")
    print(
        "| program | symbols a second, median | best | median over PyTorch's fastest |"
    )
    print("|---|--:|--:|--:|")
    for name, median in medians.items():
        print(
            f"| {name} | {median:,.0f} | {max(throughputs[name]):,.0f} | {median / peer:.1f} |"
        )


if __name__ == "__main__":
    try:
        main()
    except (ProgramError, OSError, ValueError) as error:
        sys.exit(f"peer: {error}")
