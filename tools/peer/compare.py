"""Times whole LSTM training steps in charrnn and PyTorch, and prints a Markdown table.

The sides take turns, so that a busy spell on the machine hits both.
`run gpu` is the whole trial of a card, in at most eight minutes (docs/trial.md).
`run check CHECKPOINT FILE` compares losses instead of times, `run sample CHECKPOINT`
times sampling, `run race FILE` plots loss against seconds, `run nanogpt FILE` sets a budget
against nanoGPT's published loss, `run ptb FOLDER` scores one on the Penn Treebank,
`run alphabet` times a step with 5,000 symbols, and `run test` tests these tools.

environment:
  PYTHON   an interpreter with torch (for check, safetensors and numpy too); by default
           micromamba installs one under ${XDG_CACHE_HOME:-~/.cache}/charrnn, and
           without micromamba it is python3
  CHARRNN  a charrnn binary; by default one is built from this tree, and without Go it
           is ./charrnn or the one on the PATH
"""

import argparse
import os
import signal
import sys

from case import CLASSES
from peers import MODES
from programs import ProgramError
from report import Report
from timing import Timer
from trial import PARTS, TIME_LIMIT, Trial

# What holds both sides to one instruction set.
ISA_ENVIRONMENTS = {
    "native": {"CHARRNN_ISA": ""},
    "avx2": {
        "CHARRNN_ISA": "avx2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "ATEN_CPU_CAPABILITY": "avx2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    },
}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def parse_size(text: str) -> tuple[int, int]:
    if text.count("x") != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not LAYERSxUNITS, such as 2x128")
    layers, units = text.split("x")
    return positive(layers), positive(units)


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/peer/run",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("trial", nargs="?", choices=["gpu"], help="run the whole trial")
    add("--size", type=parse_size, action="append", help="repeatable; default 2x128")
    add(
        "--device",
        choices=["cpu", "cuda", "opencl"],
        action="append",
        help="charrnn's back end; repeatable; default cpu, and cuda where PyTorch finds it",
    )
    add(
        "--peer",
        choices=MODES,
        help="PyTorch's device; default cuda beside cuda, else cpu",
    )
    add(
        "--precision",
        choices=CLASSES,
        action="append",
        help="repeatable; default fp32. bf16 and fp16 each mean both, as autocast in PyTorch",
    )
    add("--isa", choices=ISA_ENVIRONMENTS, default="native", help="for the CPU")
    add("--iters", type=positive, help="timed steps in a round; default by speed")
    add("--threads", type=positive, help="default all cores")
    for flag, default in {
        "--rounds": 5,
        "--batch-size": 50,
        "--seq-length": 50,
    }.items():
        add(flag, type=positive, default=default, help="default %(default)s")

    about = "It runs on cuda, with its own sizes and every precision, unless told otherwise."
    add = parser.add_argument_group("for gpu only", about).add_argument
    add("--part", choices=PARTS, action="append", help="repeatable; default all")
    add("--data", help="the text for -budget; default the source of Python's library")
    defaults = {"--time-limit": TIME_LIMIT, "--budget": 10}
    for flag, default in defaults.items():
        add(
            flag,
            type=positive,
            default=default,
            metavar="SECONDS",
            help="default %(default)s",
        )

    args = parser.parse_args()
    for name in ["part", "data", "time_limit", "budget"]:
        if not args.trial and getattr(args, name) != parser.get_default(name):
            parser.error(f"--{name.replace('_', '-')} belongs to `run gpu`")
    return args


def main() -> None:
    args = parse_args()
    # These must unwind, so that the programs in other process groups are stopped.
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    report = Report()
    timer = Timer(report, ISA_ENVIRONMENTS[args.isa], args.rounds, args.iters)
    trial = Trial(args, report, timer)
    try:
        if args.trial:
            trial.run()
        else:
            trial.compare()
    finally:
        timer.workers.stop()
    if report.failures or report.cuts:
        sys.exit(1)


if __name__ == "__main__":
    try:
        main()
    except ProgramError as error:
        sys.exit(f"peer: {error}")
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)  # a normal exit would try to flush stdout again
    except KeyboardInterrupt:
        sys.exit(130)
