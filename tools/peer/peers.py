"""PyTorch's modes, and the long-lived processes (worker.py) that time them."""

import sys
from dataclasses import dataclass
from pathlib import Path

from deadline import Deadline
from programs import KEEP_MEMORY, PINNED, OutOfTime, Program, ProgramError, Row

WORKER = [sys.executable, "-B", str(Path(__file__).with_name("worker.py"))]
START_SECONDS = 150  # a first import from a slow disk can take a minute


@dataclass(frozen=True)
class Mode:
    """A way to run PyTorch. Which is fastest depends on the machine and the size."""

    name: str
    graph: bool = False
    stack: bool = False
    pinned: bool = False


EAGER = Mode("eager")
MODES = {
    "cpu": [EAGER, Mode("pinned threads and huge pages", pinned=True)],
    "cuda": [
        EAGER,
        Mode("CUDA graph", graph=True),
        Mode("stack, eager", stack=True),
        Mode("stack, CUDA graph", graph=True, stack=True),
    ],
}


class Worker:
    """A PyTorch process. It starts at first use, and again after a crash or a hang."""

    def __init__(self, device: str, env: dict[str, str]) -> None:
        self.device, self.env = device, env
        self.program: Program | None = None
        self.starting: Deadline | None = None
        self.handshake: Row = {}  # its description and precisions, once it has started
        self.broken = ""  # why it cannot start

    def ready(self, deadline: Deadline) -> Program:
        """Waits for the process to start. A slow start goes on after the deadline."""
        if self.broken:
            raise ProgramError(self.broken)
        if not self.program:
            self.program = Program(*WORKER, self.device, env=self.env)
            self.starting = Deadline(START_SECONDS)
        if self.starting:
            try:
                self.handshake = self.reply(self.program, deadline)
            except ProgramError as error:
                if isinstance(error, OutOfTime) and self.starting.left():
                    raise OutOfTime(deadline, "PyTorch had not started") from error
                self.stop()
                cause = (
                    OutOfTime(self.starting) if isinstance(error, OutOfTime) else error
                )
                message = f"PyTorch did not start: {cause}"
                self.broken = "" if self.handshake else message
                raise ProgramError(message) from error
            self.starting = None
        return self.program

    def ask(self, request: Row, deadline: Deadline) -> Row:
        program = self.ready(deadline)
        program.send(request)
        try:
            row = self.reply(program, deadline)
        except ProgramError:
            self.stop()
            raise
        if "error" in row:
            raise ProgramError(row["error"])
        return row

    @staticmethod
    def reply(program: Program, deadline: Deadline) -> Row:
        row = next(program.rows(deadline), {"error": "it ended", "fatal": True})
        if row.get("fatal"):
            raise ProgramError(row["error"])
        return row

    def stop(self) -> None:
        if self.program:
            self.program.stop()
        self.program = None


class Workers:
    """One worker for each device and environment."""

    def __init__(self, env: dict[str, str]) -> None:
        self.env = env | KEEP_MEMORY
        self.all: dict[tuple[str, bool], Worker] = {}

    def get(self, device: str, mode: Mode = EAGER) -> Worker:
        env = self.env | PINNED if mode.pinned else self.env
        return self.all.setdefault((device, mode.pinned), Worker(device, env))

    def stop(self) -> None:
        for worker in self.all.values():
            worker.stop()
