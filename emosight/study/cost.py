"""What a step will take, worked out without weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    generations: int = 0
    tokens: int = 0
    """Read and written, at most."""
    memory: int = 0
    """Bytes at the peak."""
    disk: int = 0
    requests: int = 0
    """To NDIF."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.generations + other.generations,
            self.tokens + other.tokens,
            max(self.memory, other.memory),
            self.disk + other.disk,
            self.requests + other.requests,
        )
