"""What a step will take, worked out without weights."""

from dataclasses import dataclass

from emosight.engine.model import Model
from emosight.engine.work import Generate, Work

_BYTES_PER_ROW, _BYTES_PER_TOKEN = 16, 6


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


def cost_of(model: Model, work: Work) -> Cost:
    steps = work.steps if isinstance(work, Generate) else 0
    memory, requests = model.backend.estimate(work)
    tokens = sum(len(row.tokens) + steps for row in work.rows)
    disk = len(work.rows) * (_BYTES_PER_ROW + _BYTES_PER_TOKEN * steps)
    return Cost(len(work.rows) * bool(steps), tokens, memory, disk, requests)
