"""Rows of one prompt that have written the same so far share the blocks before their first edit."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from emosight.engine.fast.attention import Context
from emosight.engine.traces import Job
from emosight.engine.work import Row

_BUNCH = 16
"""Rows fork off this many at a time, since each new batch size costs a moment of kernel set-up."""
_WORTHWHILE = 0.04
"""The least share of a pass to save, which pays for rearranging the rows."""


class Twins:
    def __init__(self, rows: Sequence[Row], depth: int) -> None:
        prompts: dict[tuple[int, ...], int] = {}
        self._history = np.array([prompts.setdefault(row.tokens, len(prompts)) for row in rows])
        self._point = np.array([min((edit.point for edit in row.edits), default=depth) for row in rows])
        self._depth = depth

    def write(self, tokens: np.ndarray) -> None:
        """Takes every row's newest token."""
        self._history = np.unique(self._history << 32 | tokens, return_inverse=True)[1]

    def shared_pass(self, rows: np.ndarray, cache: Context, device: torch.device) -> "SharedPass | None":
        """Among twins, the one that is edited last leads, and the others fork from it."""
        point = self._point[rows]
        latest_first = np.argsort(-point, kind="stable")
        _, first, kin = np.unique(self._history[rows[latest_first]], return_index=True, return_inverse=True)
        leader = np.empty_like(rows)
        leader[latest_first] = latest_first[first][kin]
        leads = leader == np.arange(len(rows))
        order = np.argsort(np.where(leads, -1, point), kind="stable")
        start = np.where(leads, 0, point)[order][np.arange(len(rows)) // _BUNCH * _BUNCH]
        if start.mean() < _WORTHWHILE * self._depth:
            return None
        return SharedPass(order, start, leader, cache, device)


class SharedPass:
    """Rows enter in `order`, each at its `start` point. To the cache, a row that has yet to fork is its leader."""

    def __init__(
        self, order: np.ndarray, start: np.ndarray, leader: np.ndarray, cache: Context, device: torch.device
    ) -> None:
        self.entering = order[start == 0]
        place = np.argsort(order)
        self._order, self._place, self._leaders_place = (
            torch.from_numpy(x).to(device) for x in (order, place, place[leader])
        )
        points, counts = np.unique(start, return_counts=True)
        parents = self._leaders_place[self._order].split(counts.tolist())
        self._forks = dict(zip(points[1:].tolist(), parents[1:], strict=True))
        self._cache = cache

    def job(self, job: Job) -> Job:
        """`job` for rows in this order. Logits come in the cache's."""
        edits = {
            point: [edit | {"tokens": self._place[edit["tokens"]]} for edit in turns]
            for point, turns in job["edits"].items()
        }
        return job | {"edits": edits, "forks": self._forks, "wanted": self._place}

    def attend(self, block: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        source = torch.where(self._place < len(query), self._place, self._leaders_place).to(query.device)
        queries, keys, values = (x.index_select(0, source) for x in (query, key, value))
        mixed = self._cache.attend(block, queries, keys, values, scale)
        return mixed.index_select(0, self._order[: len(query)].to(query.device))
