"""The parts of the trial that run charrnn alone."""

import sysconfig
import tempfile
from collections import Counter
from pathlib import Path

from case import Case
from deadline import Deadline
from devices import Device
from programs import ProgramError, Row, binary, running
from report import Report
from timing import bench

MAX_FAILURES_SHOWN = 10
CORPUS_BYTES = 4_000_000

START_UP_COLUMNS = {
    **dict.fromkeys(["device", "precision", "kernels"], "---"),
    "seconds": "--:",
    "start-up check": "---",
}
BUDGET_COLUMNS = {
    **dict.fromkeys(["-backend", "device"], "---"),
    **dict.fromkeys(["seconds to start", "seconds in all", "parameters"], "--:"),
    **dict.fromkeys(["steps", "validation loss"], "--:"),
    "note": "---",
}


def start_up(
    report: Report, device: Device, case: Case, env: dict[str, str], deadline: Deadline
) -> None:
    """Takes a step in each precision. A GPU is checked against the CPU before it does."""
    for precision in device.precisions:
        limit, row = deadline.for_one_call(), {}
        flags = [*case.flags(), f"-precision={precision}", "-iters=1"]
        try:
            row = bench(device, flags, env, limit)
            result = f"passed. {row['notices']}" if row["notices"] else "passed"
        except ProgramError as error:
            result = report.problem(error)
        cells = [
            device.backend,
            row.get("precision", precision),
            row.get("kernels", "-"),
        ]
        report.row(START_UP_COLUMNS, *cells, f"{limit.elapsed():.1f}", result)


def write_corpus(path: Path) -> None:
    """Writes a text that every machine with Python has: the source of its library."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = b"".join(file.read_bytes() for file in files)[:CORPUS_BYTES]
    path.write_text(text.decode("ascii", errors="ignore"), encoding="ascii")


def budget(
    report: Report, backend: str, flags: list[str], env: dict[str, str], limit: Deadline
) -> None:
    """Trains with flags, which hold -budget and -data."""
    start: Row = {}
    evals: list[Row] = []
    started = "-"
    with tempfile.TemporaryDirectory() as folder:
        command = [binary(), "train", "-json", "-backend", backend, *flags]
        command += ["-checkpoint_dir", folder, "-print_every", "1000000"]
        try:
            with running(*command, env=env) as program:
                for event in program.rows(limit):
                    if event["event"] == "start":
                        start, started = event, f"{limit.elapsed():.1f}"
                    elif event["event"] == "eval":
                        evals.append(event)
                note = summary(program.messages())
        except ProgramError as error:
            note = report.problem(error)
    report.row(
        BUDGET_COLUMNS,
        backend,
        f"{start['backend']}, {start['device']}" if start else "-",
        started,
        f"{limit.elapsed():.1f}",
        start.get("params", "-"),
        evals[-1]["step"] if evals else "-",
        f"{min(event['val_loss'] for event in evals):.4f}" if evals else "-",
        note,
    )


def summary(messages: list[str]) -> str:
    """Returns a run's notices, and the options that it chose."""
    notices = [
        m.removeprefix("charrnn: ") for m in messages if m.startswith("charrnn: ")
    ]
    commands = [m.split() for m in messages if m.startswith("charrnn train ")]
    words = commands[0] if commands else []
    shown = ["-num_layers", "-rnn_size", "-batch_size", "-precision"]
    chosen = [
        f"`{flag} {words[words.index(flag) + 1]}`" for flag in shown if flag in words
    ]
    return "; ".join([*chosen, *notices])


def selftest(report: Report, device: Device, limit: Deadline) -> None:
    """Shows failures as they come, and the tally even if the command does not end."""
    counts: Counter[str] = Counter()
    failed, ending = 0, ""
    try:
        with running(binary(), "selftest", "-json", *device.flags()) as program:
            for row in program.rows(limit):
                counts[f"{row['kernels']}, {row['result']}"] += 1
                failed += row["result"] == "fail"
                if row["result"] == "fail" and failed <= MAX_FAILURES_SHOWN:
                    problem = report.problem(ProgramError(row["error"]))
                    report.item(f"{row['kernels']}, {row['check']}: {problem}")
    except ProgramError as error:
        ending = report.problem(error)
    tally = "; ".join(f"{name}: {count}" for name, count in counts.items())
    report.item(
        f"{device.backend}, {device}, in {limit.elapsed():.0f} s:"
        f" {tally or 'no check ran'}. {ending}"
    )
