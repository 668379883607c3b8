"""What is timed."""

from dataclasses import asdict, dataclass

# The precisions that are set against each other.
CLASSES = {"fp32": "fp32", "bf16": "16-bit", "fp16": "16-bit", "tf32": "tf32"}


@dataclass(frozen=True)
class Case:
    """A training step. The fields are named after the flags of charrnn bench."""

    num_layers: int
    rnn_size: int
    batch_size: int
    seq_length: int
    threads: int
    optim: str = "rmsprop"

    def __str__(self) -> str:
        muon = ", Muon" if self.optim == "muon" else ""
        return (
            f"{self.num_layers}x{self.rnn_size},"
            f" batch {self.batch_size} x {self.seq_length}{muon}"
        )

    def flags(self) -> list[str]:
        return [f"-{name}={value}" for name, value in asdict(self).items()]

    def flops(self) -> int:
        """Returns a step's work, roughly."""
        weights = 8 * self.rnn_size**2 * self.num_layers
        return 6 * weights * self.batch_size * self.seq_length
