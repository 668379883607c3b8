"""The trial of a card: its parts, their order and their time limits. See docs/trial.md."""

import argparse
import platform
import tempfile
from dataclasses import replace
from pathlib import Path

import checks
from case import CLASSES, Case
from deadline import NEVER, Deadline
from devices import Device, find, listing
from programs import ProgramError, Row, charrnn
from report import Report
from timing import LEGEND, Comparison, Timer

# Each part's own seconds, out of TIME_LIMIT. What one leaves passes to the next, and none
# can take from a later one. The remainder is for starting and for stopping what hangs.
TIME_LIMIT = 480
PARTS = {"start": 60, "main": 90, "more": 130, "budget": 45, "selftest": 65, "cpu": 80}
USABLE = sum(PARTS.values()) / TIME_LIMIT

MAIN_SIZES = [(2, 128), (3, 512)]
ROUND_SECONDS = 0.25


class Trial:
    def __init__(self, args: argparse.Namespace, report: Report, timer: Timer) -> None:
        self.args, self.report, self.timer = args, report, timer
        self.cpu = Device("cpu", -1, type="cpu")
        self.cards: list[list[Device]] = []  # each as find returns it

    def run(self) -> None:
        """Runs the whole trial."""
        parts = {
            "start": ("Start-up", self.start),
            "main": ("The main sizes", self.main),
            "more": ("More sizes, and Muon", self.more),
            "budget": (f"-budget {self.args.budget:g}s", self.budget),
            "selftest": ("selftest", self.selftest),
            "cpu": ("The CPU", self.processor),
        }
        chosen = [p for p in PARTS if p in ["start", *(self.args.part or PARTS)]]
        whole = Deadline(self.args.time_limit * USABLE)
        scale = whole.seconds / sum(PARTS[part] for part in chosen)
        self.timer.round_seconds, due = ROUND_SECONDS, 0.0
        for part in chosen:
            title, run = parts[part]
            due += PARTS[part] * scale
            self.report.heading(title)
            try:
                run(Deadline(due - whole.elapsed()))
            except (ProgramError, OSError, LookupError, TypeError, ValueError) as error:
                if not self.cards:
                    raise
                self.report.item(self.report.problem(ProgramError(repr(error))))
        self.report.heading("Summary")
        self.report.item(
            f"Took {whole.elapsed():.0f} s of {self.args.time_limit}."
            f" Failed: {self.report.failures}. Cut by a time limit: {self.report.cuts}."
        )

    def compare(self) -> None:
        """Times the chosen sizes alone, with no limit."""
        rows = listing(NEVER)
        backends = self.args.device or [
            "cpu",
            *(["cuda"] if self.has_cuda(rows) else []),
        ]
        self.describe(rows, backends, NEVER)
        for card in self.cards:
            self.start_peer(self.peer(card[0]), NEVER)
        self.report.item(LEGEND)
        comparisons = [
            Comparison(card, self.peer(card[0]), case, precision_class)
            for card in self.cards
            for classes in [self.classes(card[0], default=["fp32"])]
            for case in self.cases(MAIN_SIZES[:1])
            for precision_class in classes
        ]
        if not comparisons:
            raise ProgramError("there is nothing to time; choose another --precision")
        self.timer.run(comparisons)

    def has_cuda(self, rows: list[Row]) -> bool:
        try:
            find(rows, "cuda")
            self.timer.workers.get("cuda").ready(NEVER)
        except ProgramError:
            return False
        return True

    def describe(
        self, rows: list[Row], backends: list[str], deadline: Deadline
    ) -> None:
        """Chooses the devices, and names them. With no rows, they are taken on trust."""
        if rows:
            self.cpu = find(rows, "cpu")[0]
            self.cards = [find(rows, backend) for backend in backends]
        else:
            self.cards = [[self.cpu if b == "cpu" else Device(b)] for b in backends]
        self.args.threads = self.args.threads or self.cpu.threads or 1
        try:
            version = charrnn(
                "version", deadline=deadline.at_most(deadline.seconds / 10)
            )
        except ProgramError as error:
            version = f"charrnn version: {self.report.problem(error)}"
        self.report.item(f"{version}; {platform.system()} {platform.release()}.")
        self.report.item(
            f"CPU: {self.cpu}, threads: {self.args.threads}, --isa {self.args.isa}."
        )
        for device in [d for card in self.cards for d in card if d != self.cpu]:
            self.report.item(
                f"{device.backend}: {device}: {', '.join(device.precisions)}."
            )

    def start_peer(self, peer: str, deadline: Deadline) -> None:
        """Starts PyTorch, and says which it is."""
        worker = self.timer.workers.get(peer)
        try:
            worker.ready(deadline)
            self.report.item(f"{worker.handshake['description']}.")
        except ProgramError as error:
            self.report.item(self.report.problem(error))

    def peer(self, device: Device) -> str:
        if device.backend == "cpu":
            return "cpu"
        return str(self.args.peer or ("cuda" if device.backend == "cuda" else "cpu"))

    def classes(self, device: Device, default: list[str] | None = None) -> list[str]:
        offered = self.timer.classes(self.peer(device), device)
        asked = self.args.precision or default
        if not asked:
            return offered
        for precision in asked:
            if CLASSES[precision] not in offered:
                self.report.item(f"{device} has no {precision}.")
        return [c for c in offered if c in [CLASSES[p] for p in asked]]

    def case(self, size: tuple[int, int]) -> Case:
        return Case(
            *size, self.args.batch_size, self.args.seq_length, self.args.threads
        )

    def cases(self, sizes: list[tuple[int, int]] = MAIN_SIZES) -> list[Case]:
        return [self.case(size) for size in self.args.size or sizes]

    def time(
        self, cards: list[list[Device]], cases: list[Case], deadline: Deadline
    ) -> None:
        """Takes a precision at a time, so that a cut loses tf32 before it loses a size."""
        comparisons = [
            Comparison(card, self.peer(card[0]), case, precision_class)
            for card in cards
            for precision_class in self.classes(card[0])
            for case in cases
        ]
        self.timer.run(comparisons, deadline)

    def start(self, deadline: Deadline) -> None:
        rows = []
        try:
            rows = listing(deadline.for_one_call())
        except ProgramError as error:
            self.report.item(f"charrnn devices: {self.report.problem(error)}")
        self.describe(rows, self.args.device or ["cuda"], deadline)
        for device in [d for card in self.cards for d in card]:
            checks.start_up(
                self.report, device, self.cases()[0], self.timer.env, deadline
            )
        for peer in dict.fromkeys(self.peer(card[0]) for card in self.cards):
            self.start_peer(peer, deadline)
        self.report.item(LEGEND)

    def main(self, deadline: Deadline) -> None:
        self.time(self.cards, self.cases(), deadline)

    def more(self, deadline: Deadline) -> None:
        cases = [replace(case, optim="muon") for case in self.cases()]
        if not self.args.size:
            large_batch = replace(self.case((3, 512)), batch_size=128, seq_length=100)
            cases = [self.case((2, 256)), self.case((3, 1024)), large_batch, *cases]
        self.time([card[:1] for card in self.cards], cases, deadline)

    def budget(self, deadline: Deadline) -> None:
        self.timer.workers.stop()  # charrnn gets the whole card
        backends = [
            *dict.fromkeys([*(card[0].backend for card in self.cards), "auto", "cpu"])
        ]
        with tempfile.TemporaryDirectory() as folder:
            data = self.args.data or Path(folder, "input.txt")
            if not self.args.data:
                checks.write_corpus(data)
            self.report.item(
                f"Text: {self.args.data or 'the source of the Python library'}."
            )
            flags = [
                f"-budget={self.args.budget:g}s",
                f"-data={data}",
                f"-threads={self.args.threads}",
            ]
            for done, backend in enumerate(backends):
                # A run may overrun by its share of the slack, and leaves the others their time.
                limit = deadline.at_most(deadline.left() / (len(backends) - done))
                checks.budget(self.report, backend, flags, self.timer.env, limit)

    def selftest(self, deadline: Deadline) -> None:
        devices = [device for card in self.cards for device in card]
        for device in devices:
            share = 1 if device is devices[-1] else 0.75
            checks.selftest(self.report, device, Deadline(deadline.left() * share))

    def processor(self, deadline: Deadline) -> None:
        self.start_peer("cpu", deadline.for_one_call())
        # Without the instructions for it, 16-bit arithmetic is emulated on both sides.
        native = [CLASSES.get(precision) for precision in self.cpu.precisions]
        asked = [CLASSES[precision] for precision in self.args.precision or CLASSES]
        cores = self.args.threads
        comparisons = [
            Comparison(
                [self.cpu], "cpu", replace(case, threads=threads), precision_class
            )
            for precision_class in dict.fromkeys(c for c in asked if c in native)
            or ["fp32"]
            for case in self.cases()
            for threads in sorted({1, min(4, cores), cores}, reverse=True)
        ]
        self.timer.run(comparisons, deadline)
