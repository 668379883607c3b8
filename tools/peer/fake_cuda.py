"""For the tests: torch.cuda's graphs on a CPU.

As on a card, a capture changes nothing and may not read a value, and a replay repeats the
captured operations on the same memory, with no Python between them.
"""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


class Recording(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Any] = []
        self.before: list[tuple[Tensor, Tensor]] = []  # each operand, and a copy

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if op is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("operation not permitted when stream is capturing")
        operands = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        if op._schema.is_mutable:
            self.before += [
                (x.detach(), x.clone()) for x in operands if x.is_contiguous()
            ]
        result = op(*args, **(kwargs or {}))
        if not op.is_view and op.namespace != "profiler":
            call = tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}, result))
            self.calls.append((op, *call))
        return result

    def undo(self) -> None:
        for tensor, value in reversed(self.before):
            tensor.copy_(value)

    def replay(self) -> None:
        for op, args, kwargs, captured in self.calls:
            result = op(*args, **kwargs)
            for old, new in zip(
                tree_leaves(captured), tree_leaves(result), strict=True
            ):
                if old is not None:
                    old.copy_(new)


@contextlib.contextmanager
def graphs() -> Iterator[None]:
    """Replaces the calls that a capture makes. Each must fit the real one's signature."""

    @contextlib.contextmanager
    def capture(graph: Recording, **_: object) -> Iterator[None]:
        with graph:
            yield
        graph.undo()

    with contextlib.ExitStack() as stack:
        for name in "Stream", "stream", "synchronize":
            stack.enter_context(mock.patch(f"torch.cuda.{name}", autospec=True))
        stream: Any = torch.cuda.stream
        stream.return_value = contextlib.nullcontext()
        for name, fake in {"CUDAGraph": Recording, "graph": capture}.items():
            stack.enter_context(
                mock.patch(f"torch.cuda.{name}", autospec=True, side_effect=fake)
            )
        for module in "rmsprop", "adam":
            devices = f"torch.optim.{module}._get_capturable_supported_devices"
            stack.enter_context(mock.patch(devices, return_value=["cpu"]))
        # oneDNN's LSTM depends on the autograd mode, which a replay does not restore.
        stack.enter_context(torch.backends.mkldnn.flags(enabled=False, allow_tf32=None))
        yield
