"""For the tests: as a program, a stand-in for charrnn on a T4 or for a PyTorch worker.

Its times are made up. FAULTS holds items such as "hang:selftest", separated by commas:
what to do, and a text that the command or request must contain. FAKE_LOG names a file
that gets every command and request.
"""

import json
import os
import signal
import subprocess
import sys


def say(**row: object) -> None:
    print(json.dumps(row), flush=True)


def misbehave(work: str) -> None:
    with open(os.environ["FAKE_LOG"], "a") as log:
        print(work, file=log)
    for fault in os.environ["FAULTS"].split(","):
        kind, _, text = fault.partition(":")
        if kind == "hang" and text in work:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            subprocess.run(
                ["sleep", "600"], check=False
            )  # a child that holds the pipes
        if kind == "crash" and text in work:
            os.kill(os.getpid(), signal.SIGKILL)


def charrnn(args: list[str]) -> None:
    command, work = args[0], " ".join(["charrnn", *args])
    if command == "selftest":
        say(kernels="resident", check="first", result="ok")
    misbehave(work)
    if command == "devices":
        card = {"gpuid": 0, "name": "T4", "type": "gpu"}
        say(backend="cuda", **card, precisions=["fp32", "fp16"])
        say(backend="opencl", **card, precisions=["fp32"])
        cpu = {"gpuid": -1, "name": "CPU", "type": "cpu", "threads": 8}
        say(backend="cpu", **cpu, precisions=["fp32"])
    elif command == "bench":
        print("a driver's own line")
        precision = next(a for a in args if a.startswith("-precision=")).split("=")[1]
        say(ms_per_batch=2, precision=precision, kernels="resident")
    elif command == "train":
        say(event="start", backend="cuda", device="T4", params=7)
        say(event="eval", step=9, val_loss=1.5)
    elif command == "version":
        print("charrnn (fake)")


def worker(device: str) -> None:
    misbehave(f"worker starts on {device}")
    narrow = "fp16" if device == "cuda" else "bf16"
    say(description="PyTorch (fake)", precisions=["fp32", narrow])
    for line in sys.stdin:
        misbehave(f"worker {line.strip()}")
        request = json.loads(line)
        ms = 10 - 4 * request["graph"] - request["stack"]
        say(ms_per_batch=ms, precision=request["precision"])


if __name__ == "__main__":
    if sys.argv[1] == "worker":
        worker(sys.argv[2])
    else:
        charrnn(sys.argv[1:])
