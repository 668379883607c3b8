"""Times cases in charrnn and in PyTorch. The sides take turns, so a busy spell hits both."""

import statistics
import sys
from collections import Counter
from dataclasses import asdict, dataclass, field

from case import CLASSES, Case
from deadline import NEVER, Deadline
from devices import Device
from peers import EAGER, MODES, Mode, Workers
from programs import OutOfTime, ProgramError, Row, binary, running
from report import Report

# A guess at FLOP/s, which sets the length of a side's first round.
THREAD_SPEED, GPU_SPEED = 5e10, 3e12
MIN_ITERS, MAX_ITERS = 3, 5000
ROUND_MARGIN = 1.25  # how much longer than the last a round may take
# A side that has never worked is left out after this many tries, each of which may cost
# a new worker or a wait for a deadline.
MAX_FAILURES = 2

COLUMNS = {
    **dict.fromkeys(["device", "model", "program", "precision"], "---"),
    **dict.fromkeys(["rounds", "median", "best"], "--:"),
    **dict.fromkeys(["over fastest", "over fastest, bests", "over eager"], "--:"),
    "note": "---",
}
LEGEND = (
    "Times are milliseconds for an LSTM's training step, with clipping and RMSprop unless"
    " it says Muon. A ratio above 1 means that charrnn is faster than the PyTorch rows that"
    " follow it: than the fastest of them, by medians and by best rounds, and than eager."
)


@dataclass(frozen=True)
class Comparison:
    devices: list[Device]  # charrnn's views of one device
    peer: str  # PyTorch's device
    case: Case
    precision_class: str

    def place(self) -> str:
        backend, threads = self.devices[0].backend, self.case.threads
        return f"cpu, threads: {threads}" if backend == "cpu" else backend


@dataclass
class Side:
    """One program's rounds in one comparison."""

    program: Device | Mode  # where charrnn runs, or how PyTorch does
    precision: str
    last: Row = field(default_factory=dict)  # what the program said that it used
    times: list[float] = field(default_factory=list)  # ms a batch
    error: ProgramError | None = None


def bench(
    device: Device, flags: list[str], env: dict[str, str], limit: Deadline
) -> Row:
    """Returns the row of charrnn bench, with its notices, such as a refused kernel set."""
    command = [binary(), "bench", "-json", *device.flags(), *flags]
    with running(*command, env=env) as program:
        rows = [row for row in program.rows(limit) if "ms_per_batch" in row]
        if not rows:
            raise ProgramError("charrnn bench printed no time")
        return rows[0] | {"notices": " ".join(program.messages())}


def ratio(ours: Side, theirs: list[Side], *, best: bool = False) -> str:
    figure = min if best else statistics.median
    peers = [figure(side.times) for side in theirs if side.times]
    return f"{min(peers) / figure(ours.times):.2f}x" if peers and ours.times else "-"


class Timer:
    def __init__(
        self, report: Report, env: dict[str, str], rounds: int, iters: int | None
    ) -> None:
        self.report, self.env, self.rounds, self.iters = report, env, rounds, iters
        self.round_seconds = 1.0  # unless iters is given
        self.workers = Workers(env)
        self.failures: Counter[tuple[str, str]] = Counter()
        self.worked: set[tuple[str, str]] = set()

    def peer_precisions(self, peer: str, device: Device) -> list[str]:
        """Returns PyTorch's precisions, or charrnn's if no worker has started to tell."""
        handshake = self.workers.get(peer).handshake
        return list(handshake.get("precisions", device.precisions))

    def classes(self, peer: str, device: Device) -> list[str]:
        """Returns the classes of precision that either program has, most wanted first."""
        offered = [*device.precisions, *self.peer_precisions(peer, device)]
        return list(dict.fromkeys(c for p, c in CLASSES.items() if p in offered))

    def run(self, comparisons: list[Comparison], deadline: Deadline = NEVER) -> None:
        for done, comparison in enumerate(comparisons):
            if not deadline.left():
                error = OutOfTime(deadline, "not reached")
                cells = [comparison.place(), comparison.case, "-"]
                cells += [comparison.precision_class, 0, *"-----"]
                self.report.row(COLUMNS, *cells, self.report.problem(error))
                continue
            share = Deadline(deadline.left() / (len(comparisons) - done))
            ours, theirs = self.sides(comparison)
            try:
                self.alternate(comparison, ours, theirs, share, deadline)
            finally:  # an interrupted run keeps the rounds that it has
                self.write(comparison, ours, theirs)

    def sides(self, c: Comparison) -> tuple[list[Side], list[Side]]:
        ours = [
            Side(device, precision)
            for device in c.devices
            for precision in device.precisions
            if CLASSES.get(precision) == c.precision_class
        ]
        theirs = [
            Side(mode, precision)
            for precision in self.peer_precisions(c.peer, c.devices[0])
            for mode in MODES[c.peer]
            if CLASSES.get(precision) == c.precision_class
        ]
        # A precision that one program lacks is met with its fp32.
        return (
            ours or [Side(c.devices[0], "fp32")],
            theirs or [Side(mode, "fp32") for mode in MODES[c.peer]],
        )

    def alternate(
        self,
        c: Comparison,
        ours: list[Side],
        theirs: list[Side],
        share: Deadline,
        deadline: Deadline,
    ) -> None:
        """Takes one round, and more while they fit in this comparison's share of the time."""
        for number in range(1, self.rounds + 1):
            clock = Deadline()
            for side in [ours[0], *theirs, *ours[1:]]:  # the least needed comes last
                if side.error:
                    continue
                try:
                    self.take_turn(c, side, share, deadline)
                except OutOfTime as error:
                    side.error = error
                except (
                    ProgramError
                ) as error:  # its earlier rounds may have been wrong too
                    side.error, side.times = error, []
                result = side.error or f"{side.times[-1]:.3f} ms"
                what = f"{c.case}, {side.precision}, round {number}"
                print(f"{what}: {name(side)}: {result}", file=sys.stderr)
            if share.left() < ROUND_MARGIN * clock.elapsed():
                return

    def take_turn(
        self, c: Comparison, side: Side, share: Deadline, deadline: Deadline
    ) -> None:
        """Adds a round to a side's times, or raises."""
        program = side.program
        # Each of charrnn's precisions has kernels of its own.
        key = name(side), c.peer if isinstance(program, Mode) else side.precision
        if not deadline.left():
            raise OutOfTime(deadline, "not reached")
        if key not in self.worked and self.failures[key] >= MAX_FAILURES:
            raise ProgramError(f"left out after {MAX_FAILURES} tries")
        if isinstance(program, Mode):
            worker = self.workers.get(c.peer, program)
            # A start that has missed one deadline must not take other comparisons' time.
            worker.ready(share if worker.program else deadline.for_one_call())
        try:
            side.last = self.measure(c, side, deadline.for_one_call())
        except ProgramError:
            if deadline.left():  # otherwise the side may only have come too late
                self.failures[key] += 1
            raise
        side.times.append(side.last["ms_per_batch"])
        self.worked.add(key)

    def measure(self, c: Comparison, side: Side, limit: Deadline) -> Row:
        iters, program = self.iters or self.round_length(c, side), side.program
        if isinstance(program, Device):
            flags = [*c.case.flags(), f"-precision={side.precision}", f"-iters={iters}"]
            return bench(program, flags, self.env, limit)
        request = {"case": asdict(c.case), "precision": side.precision, "iters": iters}
        request |= {"graph": program.graph, "stack": program.stack}
        return self.workers.get(c.peer, program).ask(request, limit)

    def round_length(self, c: Comparison, side: Side) -> int:
        place = side.program.type if isinstance(side.program, Device) else c.peer
        speed = THREAD_SPEED * min(c.case.threads, 4) if place == "cpu" else GPU_SPEED
        # However small a step is, its launches take about a millisecond.
        guess = max(c.case.flops() / speed, 1e-3)
        step_seconds = side.times[-1] / 1000 if side.times else guess
        return min(max(round(self.round_seconds / step_seconds), MIN_ITERS), MAX_ITERS)

    def write(self, c: Comparison, ours: list[Side], theirs: list[Side]) -> None:
        eager = [side for side in theirs if side.program == EAGER]
        untimed = not all(side.times for side in theirs)
        for side in [*ours, *theirs]:
            program, times, ratios = name(side), ["-"] * 2, ["-"] * 3
            notes = [side.last.get("notices", "")]
            if kernels := side.last.get("kernels"):
                program += f" ({kernels})"
            if side.times:
                times = [
                    f"{ms:.3f}"
                    for ms in (statistics.median(side.times), min(side.times))
                ]
            if side.times and isinstance(side.program, Device):
                ratios = [
                    ratio(side, theirs),
                    ratio(side, theirs, best=True),
                    ratio(side, eager),
                ]
                if untimed:
                    notes.append("PyTorch's fastest mode may be missing")
            if side.error:
                notes.append(self.report.problem(side.error))
            precision = side.last.get("precision", side.precision)
            cells = [c.place(), c.case, program, precision, len(side.times)]
            self.report.row(
                COLUMNS, *cells, *times, *ratios, "; ".join(filter(None, notes))
            )


def name(side: Side) -> str:
    if isinstance(side.program, Mode):
        return f"PyTorch, {side.program.name}"
    return f"charrnn, {side.program.backend}"
