"""How many rows go in a request, and how many of those in each of its passes through the model."""

from dataclasses import dataclass

import numpy as np

from emosight.engine import batching
from emosight.engine.architecture import Architecture
from emosight.engine.work import Generate, Likelihood, Pool, Work

REQUEST_TOKENS = 32_768
"""Read and written. A request is what a fault can lose, and it holds up everyone else's."""
RESULT_BYTES = 2**27


@dataclass
class Sizing:
    """The limits for one piece of work. They shrink when the server refuses a request."""

    work: Work
    architecture: Architecture
    itemsize: int = 4
    room: float = np.inf
    """Bytes of the server's memory that a pass may take."""

    def __post_init__(self) -> None:
        work = self.work
        self._steps = work.steps if isinstance(work, Generate) else 0
        self._tokens = np.array([len(row.tokens) + self._steps for row in work.rows])
        vectors = len(work.points) * len(work.poolings) if isinstance(work, Pool) else 0
        self.result_bytes = 4 * vectors * self.architecture.hidden + 8 * self._steps
        self._shares = np.maximum(self._tokens / REQUEST_TOKENS, self.result_bytes / RESULT_BYTES)
        self._most_share = 1.0

    def requests(self, rows: list[int]) -> list[list[int]]:
        return [rows[span] for span in batching.evenly(self._shares[rows], self._most_share)] if rows else []

    def passes(self, rows: list[int]) -> list[list[int]]:
        equal_lengths = bool(self._steps) and not self.architecture.paddable
        spans = batching.by_padded_size(self._tokens[rows].tolist(), self._pass_tokens(rows), equal_lengths)
        return [rows[span] for span in spans]

    def shorten(self, rows: list[int]) -> bool:
        """Halve the requests, after this one was too long. False if there is nothing to halve."""
        self._most_share = min(self._most_share, 0.501 * self._shares[rows].sum())
        while len(rows) > len(self.requests(rows)) == 1:  # The first row was more than half of it.
            self._most_share /= 2
        return len(rows) > 1

    def narrow(self, passes: list[list[int]]) -> bool:
        """Halve the passes, after one of these ran out of memory. False if there is nothing to halve."""
        tokens = max(len(rows) * self._tokens[rows].max() for rows in passes)
        self.room = min(self.room, tokens * self._token_bytes(sum(passes, [])) / 2)
        return max(map(len, passes)) > 1

    def _pass_tokens(self, rows: list[int]) -> float:
        return self.room / self._token_bytes(rows)

    def _token_bytes(self, rows: list[int]) -> float:
        """A block's working memory, the cache, and the logits, of which the sandbox makes copies."""
        work, architecture = self.work, self.architecture
        read = 1 - self._steps / self._tokens[rows].max()  # The share of tokens that go through at once.
        cached = bool(self._steps) * architecture.cached_values
        values = max(read * (16 * architecture.hidden + cached), cached)
        logit_bytes = 0.0
        if isinstance(work, Generate):
            logit_bytes = len(rows) * (32 if work.temperature else 8)
        elif isinstance(work, Likelihood):
            logit_bytes = 3 * self.itemsize * sum(work.rows[i].stop - work.rows[i].start for i in rows)
        return values * self.itemsize + logit_bytes * architecture.vocabulary / self._tokens[rows].sum()
