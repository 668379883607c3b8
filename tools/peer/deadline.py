"""Time limits."""

import math
import time


class Deadline:
    """A moment some seconds from now, or never."""

    def __init__(self, seconds: float = math.inf) -> None:
        self.seconds = max(seconds, 0)
        self.start = time.monotonic()

    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def left(self) -> float:
        return max(self.seconds - self.elapsed(), 0)

    def at_most(self, seconds: float) -> "Deadline":
        return Deadline(min(seconds, self.left()))

    def for_one_call(self) -> "Deadline":
        """Returns a limit that leaves most of the time to others if this call hangs."""
        return self.at_most(self.seconds / 3)


NEVER = Deadline()
