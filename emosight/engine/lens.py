"""The logit lens as a pass through the model, so that it needs no weights on this machine."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from emosight.engine import traces
from emosight.engine.work import Likelihood, Row


@dataclass(frozen=True, kw_only=True)
class Lens(Likelihood):
    """Gives the `top` ids (`token`) and their `logit`, with `vectors[row.stream]` as the last block's output."""

    body = staticmethod(traces.lens)
    top: int

    @classmethod
    def of(cls, vectors: np.ndarray, top: int, vocabulary: int) -> Self:
        # A row's token only carries it through the blocks. Equal ones would all be put in one batch.
        rows = [Row((number % vocabulary,), 0, 1, stream=number) for number in range(len(vectors))]
        # At this length, the final norm's epsilon is negligible.
        return cls(rows=rows, vectors=vectors * vectors.shape[1] ** 0.5, top=min(top, vocabulary))

    def job(self, index: np.ndarray, owner: np.ndarray) -> dict[str, Any]:
        return {
            "read": torch.from_numpy(self.vectors[[row.stream for row in self.rows]]),
            "wanted": torch.arange(len(self.rows)),
            "top": self.top,
        }
