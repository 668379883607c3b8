"""PyTorch's training step, eager or as a CUDA graph."""

import math
import time
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from muon import Muon
from network import Network

# Takes [steps + 1, rows] symbols, trains on them, and returns the loss.
Step = Callable[[Tensor], Tensor]

LEARNING_RATE = 2e-3
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}

STEPS_BEFORE_CAPTURE, REPLAYS_CHECKED = 2, 3
GRAPH_TOLERANCE = 1e-3  # relative; both sides run the same kernels


class WrongLoss(Exception):
    """A step ran without an error, and its result cannot be right."""


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """Returns the context of a forward pass. Weights and moments stay fp32, as in charrnn.

    fp16 gets no GradScaler, which would cost PyTorch time and a wait for the device.
    """
    # A CUDA graph cannot be captured with the cache, and no weight is cast twice anyway.
    return torch.autocast(
        device.type, DTYPES.get(precision), precision in DTYPES, cache_enabled=False
    )


def initialize(network: Network) -> None:
    """Gives an LSTM char-rnn's first weights."""
    for name, param in network.named_parameters():
        torch.nn.init.uniform_(param, -0.08, 0.08)
        if "bias_ih" in name:
            param.detach().chunk(4)[1].fill_(1)  # the forget gate


def rmsprop(network: Network, lr: float, *, capturable: bool) -> torch.optim.RMSprop:
    return torch.optim.RMSprop(
        network.parameters(), lr=lr, alpha=0.95, foreach=True, capturable=capturable
    )


def training_step(
    network: Network,
    optimizers: Sequence[torch.optim.Optimizer | Muon],
    rows: int,
    precision: str,
) -> Step:
    """Returns one step of char-rnn's recipe."""
    layers, hidden = network.rnn.num_layers, network.rnn.hidden_size
    params, device = list(network.parameters()), network.decoder.weight.device
    state = tuple(torch.zeros(layers, rows, hidden, device=device) for _ in "hc")

    def step(symbols: Tensor) -> Tensor:
        for param in params:
            param.grad = None
        with autocast(device, precision):
            total, final = network(symbols[:-1], symbols[1:], state)
        loss: Tensor = total / rows
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_value_(params, 5, foreach=True)
        for optimizer in optimizers:
            optimizer.step()
        # In place, so that a CUDA graph finds the state where it was captured.
        for tensor, value in zip(state, final, strict=True):
            tensor.copy_(value.detach())
        return loss.detach()

    return step


class Graph:
    """A step as one CUDA graph, which spares Python and the separate launches."""

    def __init__(self, step: Step, first_batches: Sequence[Tensor]) -> None:
        self.step = step  # a graph holds only the addresses of the weights and moments
        self.symbols = first_batches[0].clone()
        # What is made on first use (moments, a stream's workspaces) must exist before the
        # capture, and be made off the default stream.
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for batch in first_batches:
                step(batch)
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.loss = step(self.symbols)

    def __call__(self, batch: Tensor) -> Tensor:
        self.symbols.copy_(batch)
        self.graph.replay()
        return self.loss


def checked_graph(step: Step, twin: Step, batches: Sequence[Tensor]) -> Graph:
    """Returns step as a graph, once its replays have given the losses of its eager twin."""
    batches = batches[: STEPS_BEFORE_CAPTURE + REPLAYS_CHECKED]
    losses = [twin(batch).item() for batch in batches]
    graph = Graph(step, batches[:STEPS_BEFORE_CAPTURE])
    for i in range(STEPS_BEFORE_CAPTURE, len(batches)):
        loss = graph(batches[i]).item()
        if not math.isclose(loss, losses[i], rel_tol=GRAPH_TOLERANCE):
            raise WrongLoss(
                f"at step {i + 1} the graph's loss is {loss:.6g}, and eager's {losses[i]:.6g}"
            )
    return graph


def seconds(step: Step, batches: Iterable[Tensor]) -> float:
    """Returns the time until the device has finished a step on every batch."""
    start = time.perf_counter()
    for batch in batches:
        loss = step(batch)
    last = loss.item()  # the copy waits for all work queued before it
    elapsed = time.perf_counter() - start
    if not math.isfinite(last):
        raise WrongLoss("the loss is not finite")
    return elapsed
