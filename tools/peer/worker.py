"""Times PyTorch's training steps on one device: a JSON request a line, and a reply to each.

This is a process of its own because the allocator and the kernel libraries read their
settings from the environment at start, and so that it can be stopped if it hangs.
"""

import gc
import itertools
import json
import os
import re
import sys
import warnings

import torch
from torch import Tensor

import steps
from case import Case
from muon import muon_and_adamw
from network import Network
from programs import Row

VOCAB, WARM_UP_SECONDS = 65, 0.3  # as in charrnn bench
BATCHES = 8  # taken in turn
MIN_PYTORCH = "2.11"


def precisions(device: torch.device) -> list[str]:
    """Returns those that a device is timed in. A card's last is its best for matmuls."""
    if device.type == "cpu":
        # oneDNN's LSTM fails in bf16 on a processor without the instructions for it.
        onednn = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
        fails = onednn and not torch.ops.mkldnn._is_mkldnn_bf16_supported()
        return ["fp32"] if fails else ["fp32", "bf16"]
    if torch.cuda.is_bf16_supported(including_emulation=False):
        return ["fp32", "tf32", "fp16", "bf16"]
    volta = torch.cuda.get_device_capability() >= (7, 0)
    return ["fp32", "fp16"] if volta else ["fp16", "fp32"]


def describe(device: torch.device) -> str:
    text = f"PyTorch {torch.__version__}"
    if torch.__version__ < MIN_PYTORCH:
        text += f" (older than {MIN_PYTORCH}, so it may not be at its best)"
    if device.type == "cpu":
        onednn = re.search(r"MKL-DNN v(\S+)", torch.__config__.show())
        return f"{text} with {f'oneDNN {onednn[1]}' if onednn else 'no oneDNN'}"
    cudnn = torch.backends.cudnn.version()  # type: ignore[no-untyped-call]
    card = torch.cuda.get_device_name()
    return f"{text} with CUDA {torch.version.cuda} and cuDNN {cudnn}, on {card}"


def random_batches(
    case: Case, device: torch.device, vocab: int = VOCAB
) -> list[Tensor]:
    """Returns symbols with the skew of charrnn bench's, so that updates lower the loss."""
    shape = (BATCHES, case.seq_length + 1, case.batch_size)
    weights = (torch.arange(vocab) + 4.0) ** -1.5
    torch.manual_seed(1)
    symbols = torch.multinomial(weights, torch.Size(shape).numel(), replacement=True)
    return list(symbols.view(shape).to(device))


def build(
    case: Case,
    device: torch.device,
    precision: str,
    *,
    stack: bool,
    capturable: bool,
    embedded: int = 0,
) -> tuple[Network, steps.Step]:
    """Returns a new network, always with the same weights, and its eager step.

    embedded, unless it is 0, is the size of a vocabulary that has an embedding.
    """
    torch.manual_seed(1)
    with device:
        cell = "stack" if stack else "lstm"
        network = Network(
            cell,
            embedded or VOCAB,
            case.rnn_size,
            case.num_layers,
            embedded=embedded > 0,
        )
    steps.initialize(network)
    # The learning rate does not affect the time, and a wide fp16 model needs a lower one.
    lr = steps.LEARNING_RATE * min(1, 128 / case.rnn_size)
    if case.optim == "muon":
        # torch.optim.Muon iterates in 16 bits whatever the model's precision.
        fastest = precision if device.type == "cpu" else precisions(device)[-1]
        dtype = steps.DTYPES.get(fastest, torch.float32)
        both = muon_and_adamw(network, lr, dtype, capturable=capturable)
        return network, steps.training_step(network, both, case.batch_size, precision)
    rmsprop = steps.rmsprop(network, lr, capturable=capturable)
    return network, steps.training_step(network, [rmsprop], case.batch_size, precision)


def precision_used(network: Network, batch: Tensor, precision: str) -> str:
    """Adds what the LSTM computes in, if autocast chooses something else for it."""
    inputs = torch.zeros(*batch.shape, network.rnn.input_size, device=batch.device)
    with steps.autocast(batch.device, precision):
        outputs, _ = network.rnn(inputs, None)
    if outputs.dtype == steps.DTYPES.get(precision, torch.float32):
        return precision
    names = {dtype: name for name, dtype in steps.DTYPES.items()}
    return f"{precision}, LSTM in {names.get(outputs.dtype, 'fp32')}"


def measure(request: Row, device: torch.device) -> Row:
    """Returns the fields that charrnn bench -json would."""
    case, precision = Case(**request["case"]), request["precision"]
    stack, graph, iters = request["stack"], request["graph"], request["iters"]
    torch.set_num_threads(case.threads)
    tf32 = precision != "fp32"  # fp32 means fp32 on both sides
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32

    embedded = request.get("embedded", 0)
    batches = random_batches(case, device, embedded or VOCAB)
    network, step = build(
        case, device, precision, stack=stack, capturable=graph, embedded=embedded
    )
    used = precision_used(network, batches[0], precision)
    if graph:
        _, twin = build(case, device, precision, stack=stack, capturable=False)
        step = steps.checked_graph(step, twin, batches)
    stream = itertools.cycle(batches)
    steps.seconds(step, [next(stream)])  # the first step chooses and compiles kernels
    warm_up = 0.0
    while warm_up < WARM_UP_SECONDS:
        warm_up += steps.seconds(step, [next(stream)])
    elapsed = steps.seconds(step, itertools.islice(stream, iters))
    return {"ms_per_batch": 1000 * elapsed / iters, "precision": used}


def handle_request(request: Row, device: torch.device) -> Row:
    """Any error but a wrong loss ends the worker, since it may have spoiled the context."""
    try:
        return measure(request, device)
    except steps.WrongLoss as error:
        return {"error": str(error)}
    finally:
        gc.collect()


def main() -> None:
    # Libraries print to stdout too, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def reply(row: Row) -> None:
        print(json.dumps(row), file=replies, flush=True)

    device = torch.device(sys.argv[1])
    warnings.filterwarnings("ignore", "This instance was constructed with capturable")
    torch.set_flush_denormal(True)  # first, so that the pool's threads inherit it
    torch.backends.cudnn.benchmark = True
    try:
        if device.type == "cuda" and not torch.cuda.is_available():
            raise RuntimeError(f"PyTorch {torch.__version__} finds no CUDA device")
        # One small step loads the libraries, which can take longer than a round may.
        case = Case(1, 16, 2, 2, threads=1)
        _, step = build(case, device, "fp32", stack=False, capturable=False)
        steps.seconds(step, random_batches(case, device)[:1])
        gc.freeze()  # so that later collections are quick
        reply({"description": describe(device), "precisions": precisions(device)})
        for line in sys.stdin:
            row = handle_request(json.loads(line), device)
            torch.cuda.empty_cache()  # charrnn's turn needs the memory
            reply(row)
    except Exception as error:  # noqa: BLE001
        first_line = str(error).strip().partition("\n")[0]
        reply({"error": f"{type(error).__name__}: {first_line}", "fatal": True})


if __name__ == "__main__":
    main()
