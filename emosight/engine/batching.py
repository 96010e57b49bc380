"""Cuts ordered rows into batches."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from os.path import commonprefix

import numpy as np

from emosight.engine.work import Row


def evenly(costs: Sequence[float] | np.ndarray, limit: float) -> list[slice]:
    """As few runs of rows as keep each one's cost near `limit` or below, all of like cost."""
    total = np.cumsum(costs)
    count = int(np.ceil(total[-1] / limit))
    edges = np.searchsorted(total, total[-1] * np.arange(1, count) / count, side="right")
    return [slice(a, b) for a, b in pairwise(sorted({0, *edges.tolist(), len(total)}))]


def by_padded_size(lengths: Sequence[int], limit: float, equal_lengths: bool = False) -> Iterator[slice]:
    """Runs of rows that hold at most `limit` tokens once padded."""
    start, width = 0, 0
    for i, length in enumerate(lengths):
        too_big = (i - start + 1) * max(width, length) > limit
        if i > start and (too_big or (equal_lengths and length != width)):
            yield slice(start, i)
            start, width = i, 0
        width = max(width, length)
    yield slice(start, len(lengths))


def by_new_tokens(rows: Sequence[Row], limit: int) -> Iterator[slice]:
    """Runs of rows that hold about `limit` tokens, counting once an opening that rows with the same edits share."""
    start, tokens, width = 0, 0, 0
    latest: dict[object, tuple[int, ...]] = {}
    for i, row in enumerate(rows):
        new = len(row.tokens) - len(commonprefix([row.tokens, latest.get(row.edits, ())]))
        width = max(width, len(row.tokens))
        # Attention lays every row out in full, shared or not.
        if i > start and (tokens + new > limit or (i - start + 1) * width > 4 * limit):
            yield slice(start, i)
            start, tokens, width, new = i, 0, len(row.tokens), len(row.tokens)
            latest.clear()
        tokens += new
        latest[row.edits] = row.tokens
    yield slice(start, len(rows))
