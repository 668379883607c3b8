"""Runs charrnn and other programs, and stops those that pass their deadline."""

import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

from deadline import NEVER, Deadline

# Without these, glibc hands PyTorch's buffers back to the kernel after every step.
KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 33),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 33),
}
PINNED = {"OMP_PROC_BIND": "true", "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}

POLL_SECONDS = 0.05
KILL_SECONDS = 1  # a process that is stuck in a driver may outlive SIGKILL
CRASH_HEADINGS = ("panic:", "fatal error:", "SIG")  # a Go stack trace follows these

Row = dict[str, Any]  # a line of JSON


class ProgramError(Exception):
    """A program failed. The message is its own explanation, if it gave one."""


class OutOfTime(ProgramError):
    def __init__(self, deadline: Deadline, what: str = "no result") -> None:
        super().__init__(f"{what} within {deadline.seconds:.1f} s")


class Program:
    """A running command, in a process group of its own so that its children end with it."""

    def __init__(self, *command: object, env: Mapping[str, str] | None = None) -> None:
        """env adds to this process's environment."""
        self.stderr = tempfile.TemporaryFile()  # noqa: SIM115 (stop closes it)
        self.unread = b""
        try:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env={**os.environ, **(env or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self.stderr,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            self.stderr.close()
            raise ProgramError(f"cannot run {command[0]}: {error.strerror}") from error

    def send(self, row: Row) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # the next read says why it ended
            self.process.stdin.write(f"{json.dumps(row)}\n".encode())

    def lines(self, deadline: Deadline) -> Iterator[str]:
        """Yields stdout's lines as they come, then raises if the program failed."""
        stdout = self.process.stdout
        assert stdout
        expired = False  # what has arrived by the deadline is still read
        while True:
            while b"\n" in self.unread:
                line, _, self.unread = self.unread.partition(b"\n")
                yield line.decode(errors="replace")
            if expired:
                raise OutOfTime(deadline)
            expired = not deadline.left()
            # The pipe's end is no guide: a child of the program may hold it open.
            ended = self.process.poll() is not None
            ready, _, _ = select.select([stdout], [], [], 0 if ended else POLL_SECONDS)
            if ready and (chunk := stdout.read(1 << 16)):
                self.unread += chunk
            elif ended:
                break
            elif ready:
                self.wait(POLL_SECONDS)
        if self.process.returncode:
            raise ProgramError(self.cause())

    def rows(self, deadline: Deadline) -> Iterator[Row]:
        """Yields the lines that are JSON objects. A driver may print others."""
        for line in self.lines(deadline):
            if line.startswith("{"):
                with contextlib.suppress(json.JSONDecodeError):
                    yield json.loads(line)

    def messages(self) -> list[str]:
        """Returns the lines written to stderr so far."""
        file = self.stderr.fileno()
        text = os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")
        return [line.strip() for line in text.splitlines() if line.strip()]

    def cause(self) -> str:
        messages, status = self.messages(), self.process.returncode
        crash = [line for line in messages if line.startswith(CRASH_HEADINGS)]
        words = crash[:1] or messages[-2:]
        if status < 0:
            words.append(f"ended by signal {-status} ({signal.strsignal(-status)})")
        return " ".join(words) or f"exit status {status}"

    def wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.wait(KILL_SECONDS)
        for file in self.process.stdin, self.process.stdout, self.stderr:
            if file:
                file.close()


@contextlib.contextmanager
def running(
    *command: object, env: Mapping[str, str] | None = None
) -> Iterator[Program]:
    """Runs a command that takes no input."""
    program = Program(*command, env=env)
    try:
        assert program.process.stdin
        program.process.stdin.close()
        yield program
    finally:
        program.stop()


def output(
    *command: object, env: Mapping[str, str] | None = None, deadline: Deadline = NEVER
) -> str:
    """Returns a command's stdout."""
    with running(*command, env=env) as program:
        lines = [*program.lines(deadline), program.unread.decode(errors="replace")]
    return "\n".join(lines).strip()


def binary() -> str:
    """Returns the charrnn that the run script chose."""
    return os.environ["CHARRNN"]


def charrnn(*args: object, deadline: Deadline = NEVER) -> str:
    return output(binary(), *args, deadline=deadline)
