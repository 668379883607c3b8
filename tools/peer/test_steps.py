"""Tests PyTorch's side of the trial on a CPU, with the lines that are meant for a card."""

import unittest
from dataclasses import asdict, replace
from unittest import mock

import torch
from torch import Tensor

import fake_cuda
import muon
import steps
import worker
from case import Case
from network import Network, Stack

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
CASE = Case(num_layers=2, rnn_size=32, batch_size=4, seq_length=3, threads=1)


def new_step() -> steps.Step:
    return worker.build(CASE, CPU, "fp32", stack=False, capturable=True)[1]


@mock.patch("worker.WARM_UP_SECONDS", 0)
class Steps(unittest.TestCase):
    def setUp(self) -> None:
        torch.set_num_threads(1)

    def test_every_mode_runs_and_its_graph_gives_eagers_loss(self) -> None:
        for optim, precision, stack in [
            ("rmsprop", "fp32", False),
            ("rmsprop", "fp16", True),
            ("rmsprop", "tf32", True),
            ("muon", "fp32", True),
            ("muon", "bf16", False),
        ]:
            request = {"case": asdict(replace(CASE, optim=optim)), "iters": 1}
            request |= {"precision": precision, "stack": stack, "graph": True}
            with self.subTest(request), fake_cuda.graphs():
                row = worker.measure(request, CPU)
                self.assertGreater(row["ms_per_batch"], 0)
                self.assertIn(precision, row["precision"])

    def test_a_graph_with_a_finite_but_wrong_loss_is_refused(self) -> None:
        def ignores_its_batch(graph: steps.Graph, _: Tensor) -> Tensor:
            graph.graph.replay()
            return graph.loss

        replay = fake_cuda.Recording.replay

        def never_updates(graph: fake_cuda.Recording) -> None:
            graph.calls = [c for c in graph.calls if "addcdiv" not in str(c[0])]
            replay(graph)

        for method, fault in [
            ("steps.Graph.__call__", ignores_its_batch),
            ("fake_cuda.Recording.replay", never_updates),
        ]:
            with (
                fake_cuda.graphs(),
                mock.patch(method, fault),
                self.assertRaises(steps.WrongLoss),
            ):
                steps.checked_graph(
                    new_step(), new_step(), worker.random_batches(CASE, CPU)
                )

    def test_a_stack_computes_what_one_lstm_does(self) -> None:
        whole, stack = torch.nn.LSTM(65, 8, 3), Stack(65, 8, 3)
        self.assertEqual(stack.input_size, 128)
        for source, target in zip(whole.parameters(), stack.parameters(), strict=True):
            target.detach()[..., : source.shape[-1]] = source.detach()
        x, state = torch.randn(5, 2, 65), (torch.randn(3, 2, 8), torch.randn(3, 2, 8))
        padded = torch.nn.functional.pad(x, (0, 128 - 65))
        torch.testing.assert_close(stack(padded, state), whole(x, state))

    def test_muon_moves_the_weights_as_pytorchs_own_does(self) -> None:
        torch.manual_seed(1)
        ours, theirs = ([torch.zeros(32, 8) for _ in range(3)] for _ in range(2))
        mine = muon.Muon(ours, 0.01, torch.float32)
        reference = torch.optim.Muon(
            theirs, 0.01, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw"
        )
        for _ in range(3):
            for a, b in zip(ours, theirs, strict=True):
                a.grad = torch.randn(32, 8)
                b.grad = a.grad.clone()
            mine.step()
            reference.step()  # type: ignore[no-untyped-call]
        error = (torch.stack(ours) - torch.stack(theirs)).norm() / torch.stack(
            theirs
        ).norm()
        self.assertLess(error.item(), 0.03)  # PyTorch iterates in bf16

    def test_muon_takes_the_hidden_matrices_alone(self) -> None:
        network = Network("lstm", 65, 8, 2)
        names = {param: name for name, param in network.named_parameters()}
        matrices, adamw = muon.muon_and_adamw(
            network, 1, torch.float32, capturable=False
        )
        hidden = ["rnn.weight_hh_l0", "rnn.weight_ih_l1", "rnn.weight_hh_l1"]
        self.assertEqual(
            [
                names[p]
                for p in network.parameters()
                if any(p is m for m in matrices.matrices)
            ],
            hidden,
        )
        rates = {names[p]: g["lr"] for g in adamw.param_groups for p in g["params"]}
        rest = dict.fromkeys(set(names.values()) - set(hidden), 1)
        self.assertEqual(rates, rest | {"rnn.weight_ih_l0": 5})

    def test_a_card_is_timed_in_the_precisions_that_it_has(self) -> None:
        for major, minor, expected in [
            (6, 1, ["fp16", "fp32"]),
            (7, 5, ["fp32", "fp16"]),
            (9, 0, ["fp32", "tf32", "fp16", "bf16"]),
        ]:
            card = mock.Mock(major=major, minor=minor)
            card.name = "a card"
            with mock.patch.multiple(
                "torch.cuda",
                is_available=lambda: True,
                current_device=lambda: 0,
                get_device_properties=mock.Mock(return_value=card),
            ):
                self.assertEqual(worker.precisions(CUDA), expected)
                self.assertIn("on a card", worker.describe(CUDA))
