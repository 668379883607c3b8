"""Tests the trial's order, limits and recovery with fakes, and once with the real programs."""

import contextlib
import io
import os
import shlex
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import compare
import trial
from deadline import Deadline
from peers import EAGER, Worker
from programs import OutOfTime, ProgramError, running

FAKES = Path(__file__).with_name("fakes.py")
HEADINGS = [
    "Start-up",
    "The main",
    "More sizes",
    "-budget",
    "selftest",
    "The CPU",
    "Summary",
]
TINY = {"num_layers": 1, "rnn_size": 8, "batch_size": 2, "seq_length": 2, "threads": 1}


def run(flags: str) -> tuple[str, bool]:
    """Returns the report, and whether the exit status is 0."""
    stdout, passed = io.StringIO(), True
    with (
        mock.patch("sys.argv", ["run", *flags.split()]),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        try:
            compare.main()
        except SystemExit:
            passed = False
    return stdout.getvalue(), passed


class WithFakes(unittest.TestCase):
    def trial(self, flags: str, faults: str = "") -> tuple[str, bool]:
        """Runs the trial on fakes.py, and keeps what that was asked in self.log."""
        with tempfile.TemporaryDirectory() as folder:
            binary, log = Path(folder, "charrnn"), Path(folder, "log")
            python = [sys.executable, "-S", str(FAKES)]
            binary.write_text(f'#!/bin/sh\nexec {shlex.join(python)} "$@"\n')
            binary.chmod(0o755)
            log.touch()
            env = {"CHARRNN": str(binary), "FAULTS": faults, "FAKE_LOG": str(log)}
            with (
                mock.patch.dict(os.environ, env),
                mock.patch("peers.WORKER", [*python, "worker"]),
            ):
                result = run(f"gpu {flags}")
            self.log = log.read_text().splitlines()
        return result

    def assert_in_order(self, text: str, parts: list[str]) -> None:
        for part in parts:
            self.assertIn(part, text)
            text = text.partition(part)[2]

    def starts(self) -> int:
        return sum(line.startswith("worker starts") for line in self.log)

    def test_the_whole_trial_of_a_t4(self) -> None:
        report, passed = self.trial("--rounds 1")
        self.assertTrue(passed, report)
        self.assert_in_order(report, [f"## {heading}" for heading in HEADINGS])
        sizes = ["2x128", "3x512", "2x256", "3x1024", "batch 128 x 100", "Muon |"]
        self.assert_in_order(
            report, [*sizes, "threads: 8 |", "threads: 4 |", "threads: 1 |"]
        )
        # 2 ms, beside 5 for a stack's graph and 10 for eager.
        self.assertIn(
            "cuda (resident) | fp16 | 1 | 2.000 | 2.000 | 2.50x | 2.50x | 5.00x |",
            report,
        )
        self.assertIn("PyTorch, stack, CUDA graph | fp16 |", report)
        self.assertNotIn("tf32", report)
        self.assertEqual(self.starts(), 3)  # the card's worker, and the CPU's two

    def test_the_sides_alternate(self) -> None:
        self.trial("--part main --size 1x8 --precision bf16 --rounds 2")
        turns = [line.split()[0] for line in self.log[-10:]]
        self.assertEqual(turns, 2 * ["charrnn", *4 * ["worker"]])

    def test_it_ends_when_everything_hangs(self) -> None:
        report, passed = self.trial("--time-limit 2", "hang:")
        self.assertFalse(passed)
        self.assert_in_order(report, [f"## {heading}" for heading in HEADINGS])
        for part in report.split("## ")[1:-1]:
            self.assertIn("**cut:**", part)

    def test_a_crash_costs_only_its_own_rows(self) -> None:
        faults = 'crash:"graph": true,crash:-backend opencl,crash:selftest'
        report, passed = self.trial("--part main --part selftest --rounds 1", faults)
        self.assertFalse(passed)
        self.assertEqual(
            report.count("| 4.50x | 4.50x | 5.00x | PyTorch's fastest mode may"), 4
        )
        self.assertIn("resident, ok: 1. **failed:** ended by signal 9", report)
        self.assertIn(
            "CUDA graph | fp16 | 0 | - | - | - | - | - | **failed:** left out", report
        )
        self.assertEqual(self.starts(), 1 + 4)  # two modes, each tried twice

    def test_a_card_is_tried_even_if_the_list_of_devices_crashes(self) -> None:
        report, passed = self.trial(
            "--part main --size 1x8 --rounds 1", "crash:devices"
        )
        self.assertFalse(passed)
        self.assertIn("charrnn, cuda (resident) | fp32 | 1 | 2.000", report)

    def test_charrnn_is_timed_even_if_pytorch_cannot_start(self) -> None:
        report, _ = self.trial(
            "--part main --size 1x8 --rounds 1", "crash:worker starts"
        )
        self.assertIn("charrnn, cuda (resident) | fp16 | 1 | 2.000", report)
        self.assertEqual(self.starts(), 1)

    def test_no_part_takes_a_later_ones_time(self) -> None:
        now, given = [0.0], []

        def use_it_all(self: trial.Trial, deadline: Deadline) -> None:
            given.append(round(deadline.left()))
            now[0] += deadline.left()

        names = ["start", "main", "more", "budget", "selftest", "processor"]
        parts: dict[str, Any] = dict.fromkeys(names, use_it_all)
        with (
            mock.patch("deadline.time", monotonic=lambda: now[0]),
            mock.patch.multiple(trial.Trial, **parts),
        ):
            self.trial("")
        self.assertEqual(given, list(trial.PARTS.values()))
        self.assertLess(now[0], 8 * 60)


class Real(unittest.TestCase):
    def test_a_hung_programs_children_end_with_it(self) -> None:
        with running("sh", "-c", "sleep 600 & echo started; wait") as program:
            self.assertEqual(next(program.lines(Deadline())), "started")
            assert program.process.stdout
            pipe = os.dup(program.process.stdout.fileno())
            with self.assertRaises(OutOfTime):
                list(program.lines(Deadline(0)))
        with open(pipe, "rb") as file:
            self.assertEqual(file.read(), b"")  # which waits for every writer to end

    def test_a_worker_is_kept_until_it_fails_and_needs_no_numpy(self) -> None:
        request = {
            "case": TINY,
            "precision": "fp32",
            "iters": 1,
            "stack": True,
            "graph": False,
        }
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "numpy.py").write_text(
                "raise ModuleNotFoundError(name='numpy')"
            )
            worker = Worker("cpu", {"PYTHONPATH": folder})
            self.addCleanup(worker.stop)
            first = worker.ready(Deadline())
            self.assertGreater(worker.ask(request, Deadline())["ms_per_batch"], 0)
            self.assertIs(worker.program, first)
            with self.assertRaisesRegex(ProgramError, "hidden_size"):
                worker.ask(request | {"case": TINY | {"rnn_size": 0}}, Deadline())
            self.assertIsNone(worker.program)

    def test_charrnn_and_pytorch_on_the_cpu(self) -> None:
        flags = (
            "--size 1x8 --batch-size 4 --seq-length 4 --iters 1 --rounds 1 --threads 1"
        )
        with mock.patch.dict("peers.MODES", cpu=[EAGER]):
            report, passed = run(
                f"gpu --device cpu --precision fp32 {flags} --part more --part budget --budget 1 --data {__file__}"
            )
        self.assertTrue(passed, report)
        self.assertRegex(report, r"Muon \| charrnn, cpu .* \| [\d.]+x \|")
        self.assertRegex(report, r"\| cpu \| cpu, .* \| \d+\.\d{4} \| `-")
