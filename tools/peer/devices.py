"""The devices that charrnn is timed on."""

from dataclasses import dataclass

from deadline import Deadline
from programs import ProgramError, Row, binary, running


@dataclass(frozen=True)
class Device:
    """A row of charrnn devices. The defaults are all that is known without one."""

    backend: str
    gpuid: int = 0
    name: str = "unlisted"
    driver: str = ""
    type: str = "gpu"
    precisions: tuple[str, ...] = ("fp32",)
    threads: int = 0

    def __str__(self) -> str:
        return f"{self.name} ({self.driver})" if self.driver else self.name

    def flags(self) -> list[str]:
        return ["-backend", self.backend, "-gpuid", str(self.gpuid)]


def listing(deadline: Deadline) -> list[Row]:
    with running(binary(), "devices", "-json") as program:
        return list(program.rows(deadline))


def find(rows: list[Row], backend: str) -> list[Device]:
    """Returns the back end's first device, then OpenCL's view of it if that is a card."""
    devices = [
        Device(
            row["backend"],
            row["gpuid"],
            row["name"],
            row.get("driver", ""),
            row["type"],
            tuple(row["precisions"]),
            row.get("threads", 0),
        )
        for row in rows
        if "missing" not in row
    ]
    first = next((d for d in devices if d.backend == backend), None)
    if not first:
        why = "".join(r.get("missing", "") for r in rows if r["backend"] == backend)
        raise ProgramError(f"charrnn has no {backend} device: {why}")
    twins = [d for d in devices if d.backend == "opencl" and d.name == first.name]
    return [first, *twins[:1]] if backend == "cuda" else [first]
