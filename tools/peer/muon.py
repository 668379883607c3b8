"""Muon in PyTorch, with charrnn's split of the parameters (engine/optimizer.go)."""

import math

import torch
from torch import Tensor

from network import Network

MOMENTUM, DECAY = 0.9, 0.95
EMBEDDING_LR_SCALE = 5
ITERATIONS, A, B, C, EPSILON = 5, 3.4445, -4.7750, 2.0315, 1e-7


class Muon:
    """The update of torch.optim.Muon, for tall matrices of one shape.

    That class takes one matrix at a time, and always iterates in bf16, for which a T4 has
    no tensor cores. This one takes them as a batch, in the type that it is given.
    """

    def __init__(self, matrices: list[Tensor], lr: float, dtype: torch.dtype) -> None:
        self.matrices, self.dtype = matrices, dtype
        self.momentum = matrices[0].new_zeros(len(matrices), *matrices[0].shape)
        self.lr = lr * 0.2 * math.sqrt(len(matrices[0]))

    @torch.no_grad()
    def step(self) -> None:
        gradient = torch.stack([m.grad for m in self.matrices if m.grad is not None])
        torch.add(gradient, self.momentum, alpha=MOMENTUM, out=self.momentum)
        x = gradient.add_(self.momentum, alpha=MOMENTUM)  # [matrices, 4 hidden, hidden]
        norm = torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True)
        x = x.div_(norm + EPSILON).to(self.dtype)
        for _ in range(ITERATIONS):
            gram = x.mT @ x
            polynomial = torch.baddbmm(gram, gram, gram, beta=B, alpha=C)
            x = torch.baddbmm(x, x, polynomial, beta=A)
        torch._foreach_add_(self.matrices, x.float().unbind(), alpha=-self.lr)


def muon_and_adamw(
    network: Network, lr: float, dtype: torch.dtype, *, capturable: bool
) -> tuple[Muon, torch.optim.AdamW]:
    """Returns Muon for the hidden matrices, and AdamW for the rest."""
    embedding, *recurrent = network.rnn.parameters()
    rest = [p for p in recurrent if p.ndim == 1] + list(network.decoder.parameters())
    adamw = torch.optim.AdamW(
        rest,
        lr=lr,
        betas=(MOMENTUM, DECAY),
        weight_decay=0,
        fused=True,
        capturable=capturable,
    )
    adamw.add_param_group({"params": [embedding], "lr": EMBEDDING_LR_SCALE * lr})
    return Muon([p for p in recurrent if p.ndim == 2], lr, dtype), adamw
