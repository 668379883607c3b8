"""charrnn's network in PyTorch, with the parameter names of a checkpoint."""

import torch
from torch import Tensor, nn

# An LSTM's h and c, or an RNN's h: [layers, rows, hidden] each.
State = tuple[Tensor, Tensor] | Tensor

# torch.nn.GRU is absent because its equations are not charrnn's.
CELLS = {"lstm": nn.LSTM, "rnn": nn.RNN}

STACK_INPUT_MULTIPLE = 128


class Stack(nn.Module):
    """nn.LSTM as one module for each layer, with its input padded to a multiple of 128.

    PyTorch's get_algo gives cuDNN's large persistent kernel only to such layers.
    """

    def __init__(self, vocab: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.input_size = vocab + -vocab % STACK_INPUT_MULTIPLE
        self.hidden_size, self.num_layers = hidden, layers
        widths = [self.input_size] + [hidden] * (layers - 1)
        self.layers = nn.ModuleList(nn.LSTM(width, hidden) for width in widths)

    def forward(self, x: Tensor, state: State | None) -> tuple[Tensor, State]:
        hs, cs = [], []
        for i, layer in enumerate(self.layers):
            first = None if state is None else tuple(s[i : i + 1] for s in state)
            x, (h, c) = layer(x, first)
            hs.append(h)
            cs.append(c)
        return x, (torch.cat(hs), torch.cat(cs))


class Network(nn.Module):
    """One-hot symbols, recurrent layers and a linear decoder."""

    def __init__(
        self, cell: str, vocab: int, hidden: int, layers: int, *, embedded: bool = False
    ) -> None:
        """cell is a key of CELLS, or "stack". An embedding can replace the one-hot input."""
        super().__init__()
        self.embedding = nn.Embedding(vocab, hidden) if embedded else None
        module = Stack if cell == "stack" else CELLS[cell]
        self.rnn = module(hidden if embedded else vocab, hidden, layers)
        self.decoder = nn.Linear(hidden, vocab)

    def forward(
        self, inputs: Tensor, targets: Tensor, state: State | None
    ) -> tuple[Tensor, State]:
        """Returns the summed loss of [steps, rows] symbols, and the final state."""
        if self.embedding is None:
            x = torch.zeros(*inputs.shape, self.rnn.input_size, device=inputs.device)
            x.scatter_(2, inputs.unsqueeze(2), 1.0)
        else:
            x = self.embedding(inputs)
        outputs, final = self.rnn(x, state)
        logits = self.decoder(outputs.flatten(0, 1))
        loss = nn.functional.cross_entropy(logits, targets.flatten(), reduction="sum")
        return loss, final
