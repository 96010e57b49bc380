"""Units of work: rows of tokens that any backend can split into batches and run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch

from emosight.core.interventions import Edit
from emosight.core.provenance import digest
from emosight.engine import traces

Results = dict[str, np.ndarray]
"""Arrays whose first axis runs over a batch's rows. `finite` is always among them."""
Gauges = dict[int, np.ndarray]
"""(target, hidden) weights by point. A token's `value` is the sum of their products with the stream there."""
Listener = Callable[[list[int], int, np.ndarray, np.ndarray], np.ndarray]
"""Is told the streams of the rows still writing, a step, and their tokens and values. Says which go on."""


class Row(NamedTuple):
    tokens: tuple[int, ...]
    start: int
    stop: int
    """`tokens[start:stop]` are the text's own, or the continuation whose likelihood is wanted."""
    edits: tuple[Edit, ...] = ()
    stream: int = 0
    """Names the row's random draws; in a gradient scan, the prompt that it belongs to."""
    weight: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Work:
    rows: Sequence[Row]
    vectors: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """The unit vectors that the rows' edits refer to by number."""

    def take(self, indices: Sequence[int]) -> Self:
        return replace(self, rows=[self.rows[i] for i in indices])

    def contents(self) -> list[tuple[Row, str]]:
        """Each row without its edits, and a name for those that does not depend on the order of `vectors`."""
        vectors = [digest(vector.tobytes()) for vector in self.vectors]
        names = {
            edits: digest(*((edit._replace(vector=0), vectors[edit.vector]) for edit in edits))
            for edits in {row.edits for row in self.rows}
        }
        return [(row._replace(edits=()), names[row.edits]) for row in self.rows]

    def order(self) -> list[int]:
        """Rows of like length together, and of one prompt side by side, so that batches pad little and share much."""
        return sorted(range(len(self.rows)), key=lambda i: (len(self.rows[i].tokens), self.rows[i].tokens))


@dataclass(frozen=True, kw_only=True)
class Generate(Work):
    """Gives `tokens`, of which the first `n_tokens` come before any stop token, and with gauges their `value`.

    A token's value comes from the pass that reads it, so gauges add a pass for the last token.
    """

    steps: int
    stop_tokens: tuple[int, ...]
    temperature: float | None
    gauges: Gauges = field(default_factory=dict)
    listener: Listener | None = None

    def blank_values(self) -> np.ndarray:
        targets = max(map(len, self.gauges.values()), default=0)
        return np.full((len(self.rows), self.steps, targets), np.nan, np.float32)

    def announce(self, alive: np.ndarray, step: int, tokens: np.ndarray, values: np.ndarray) -> None:
        """Tell the listener of this step. The rows that it ends are no longer `alive`."""
        told = np.flatnonzero(alive & np.isfinite(values).all(1))
        if self.listener and len(told):
            alive[told] = self.listener(
                [self.rows[i].stream for i in told.tolist()], step, tokens[told], values[told]
            )


@dataclass(frozen=True, kw_only=True)
class Forward(Work):
    """Work that takes one pass: `body` runs in its trace, on what `job` makes."""

    body: ClassVar[Callable[..., dict[str, torch.Tensor]]]
    gradients: ClassVar[bool] = False

    def job(self, index: np.ndarray, owner: np.ndarray) -> dict[str, Any]:
        """`index[row, position]` is where a token lies among those of the pass, and `owner[token]` its row."""
        raise NotImplementedError

    def _positions(self, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        start, stop, length = np.array([(r.start, r.stop, len(r.tokens)) for r in self.rows]).T[..., None]
        return np.arange(width), start, stop, length


@dataclass(frozen=True, kw_only=True)
class Pool(Forward):
    """Gives each row's median token `norm` at each point, and one vector there for each of `poolings`."""

    body = staticmethod(traces.pool)
    points: tuple[int, ...]
    poolings: tuple[str, ...] = ()

    def job(self, index: np.ndarray, owner: np.ndarray) -> dict[str, Any]:
        position, start, stop, length = self._positions(index.shape[1])
        own = (position >= np.minimum(np.maximum(start, 1), stop - 1)) & (position < stop)
        bags = {"last": position == length - 1, "mean": own}
        return {
            "points": list(self.points),
            "index": torch.from_numpy(index),
            "left_out": torch.from_numpy((position == 0) | (position >= length)),
            "bags": {name: _bags(index, bags[name]) for name in self.poolings},
        }


@dataclass(frozen=True, kw_only=True)
class Track(Forward):
    """Gives the `value` of each row's own tokens. The last one's is repeated up to `length`."""

    body = staticmethod(traces.track)
    gauges: Gauges
    length: int

    def job(self, index: np.ndarray, owner: np.ndarray) -> dict[str, Any]:
        position, start, stop, _ = self._positions(self.length)
        own = np.take_along_axis(index, np.minimum(start + position, stop - 1), 1)
        return gauge_job(self.gauges) | {"index": torch.from_numpy(own)}


@dataclass(frozen=True, kw_only=True)
class Likelihood(Forward):
    """Gives the `log_probability` of each row's continuation."""

    body = staticmethod(traces.likelihood)

    def order(self) -> list[int]:
        return sorted(range(len(self.rows)), key=lambda i: (self.rows[i].start, self.rows[i].tokens))

    def job(self, index: np.ndarray, owner: np.ndarray) -> dict[str, Any]:
        position, start, stop, _ = self._positions(index.shape[1])
        row, at = np.nonzero((position >= start) & (position < stop))
        wanted, source = np.unique(index[row, at - 1], return_inverse=True)
        return {
            "wanted": torch.from_numpy(wanted),
            "source": torch.from_numpy(source),
            "target": torch.tensor([token for r in self.rows for token in r.tokens[r.start : r.stop]]),
            "row": torch.from_numpy(row),
            "rows": len(self.rows),
        }


@dataclass(frozen=True, kw_only=True)
class Slope(Likelihood):
    """Gives `slope`: how the weighted log-probability rises along `vectors[i]`, added at `points[i]`.

    Rows of one stream share tokens, so only their sum has meaning.
    """

    body = staticmethod(traces.slope)
    gradients = True
    points: tuple[int, ...]

    def job(self, index: np.ndarray, owner: np.ndarray) -> dict[str, Any]:
        return super().job(index, owner) | {
            "points": list(self.points),
            "along": torch.from_numpy(self.vectors),
            "weight": torch.tensor([row.weight for row in self.rows]),
            "owner": torch.from_numpy(owner),
        }


def gauge_job(gauges: Gauges) -> dict[str, Any]:
    return {"points": list(gauges), "gauges": {p: torch.from_numpy(weights) for p, weights in gauges.items()}}


def _bags(index: np.ndarray, chosen: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    counts = chosen.sum(1)
    return torch.from_numpy(index[chosen]), torch.from_numpy(counts.cumsum() - counts)
