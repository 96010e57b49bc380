"""A pass over whole texts that computes nothing twice and pads nothing.

Rows that open alike share those tokens. An edited row also shares the unedited tokens up to its first edit,
where its own fork off.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emosight.engine.fast import bands
from emosight.engine.fast.shelf import Keeper
from emosight.engine.jobs import compile_edits
from emosight.engine.work import Row


class TokenTree:
    """Tokens are numbered in the order in which they appear: the unedited ones, then each point's forks.

    A *lane* lists one text's tokens by position, padded with its last. Attention runs along the lanes.
    """

    def __init__(
        self, rows: Sequence[Row], device: torch.device, *, prompts: bool, by_stream: bool = False
    ) -> None:
        """With `prompts`, the rows are prompts; otherwise what follows `start` counts as generated."""
        self.device = device
        self.keep: Keeper | None = None
        """Is handed each block's keys and values of all tokens. One that has yet to fork has its parent's."""
        texts: dict[tuple[Any, ...], int] = {}
        text_of_row = np.array([
            texts.setdefault(
                (row.tokens, row.start if row.edits and not prompts else len(row.tokens), by_stream * row.stream),
                len(texts),
            )
            for row in rows
        ])  # fmt: skip
        trunk, (token, position, generated) = _share_openings(list(texts))
        self.inputs = {
            "input_ids": torch.from_numpy(token[:, None]),
            "position_ids": torch.from_numpy(position[:, None]),
            "use_cache": False,
            "context": self,
        }

        first_edits = {row.edits: _first_point(row, prompts) for row in rows}
        cells = sorted(
            (edits for edits, point in first_edits.items() if point >= 0), key=first_edits.__getitem__
        )
        cell_numbers = {edits: number for number, edits in enumerate(cells)}
        cell = np.array([cell_numbers.get(row.edits, -1) for row in rows])
        edited = np.argsort(cell, kind="stable")[(cell < 0).sum() :]
        shared = trunk[text_of_row]
        forked, own = np.unique(cell[edited, None] * len(token) + shared[edited], return_inverse=True)
        parent = forked % len(token)
        cell_points = np.array([first_edits[edits] for edits in cells], int)
        fork_points = cell_points[forked // len(token)]

        self.index = shared.copy()
        """Each row's lane, once all have forked."""
        self.index[edited] = own + len(token)
        lanes = np.concatenate([trunk, self.index[edited]])
        _, place = np.unique(lanes, return_index=True)
        row_of_lane = np.concatenate([np.unique(text_of_row, return_index=True)[1], edited])
        self.owner = row_of_lane[place // lanes.shape[1]]
        takes_edits = np.where(np.arange(len(place)) < len(token), -1, self.owner)
        generated, position = (np.concatenate([x, x[parent]]) for x in (generated, position))
        self.job = {
            "edits": compile_edits(rows, takes_edits, generated > 0, position == 0),
            "forks": {int(p): self._tensor(parent[fork_points == p]) for p in np.unique(cell_points)},
        }
        self._numbers = torch.arange(len(place), device=device)
        self._parents = self._tensor(np.concatenate([np.arange(len(token)), parent]))
        self._bands = bands.cut(lanes, *np.divmod(place, lanes.shape[1]), 64 if device.type == "cpu" else 512)

    def attend(self, block: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        key, value = key.contiguous(), value.contiguous()
        if self.keep:
            source = torch.where(self._numbers < len(key), self._numbers, self._parents).to(key.device)
            self.keep(block, key.index_select(0, source), value.index_select(0, source))
        grouped = query.contiguous().unflatten(1, (key.shape[1], -1))
        out = torch.empty_like(grouped)
        for band in self._bands:
            band.attend(grouped, key, value, scale, out)
        return out.flatten(1, 2)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _share_openings(texts: list[tuple[Any, ...]]) -> tuple[np.ndarray, np.ndarray]:
    """Each text's lane, and each distinct token's id, position and whether it is generated."""
    nodes: dict[tuple[Any, ...], int] = {}
    lanes = np.empty((len(texts), max(len(text[0]) for text in texts)), np.int64)
    for lane, (tokens, prompt_length, root) in zip(lanes, texts, strict=True):
        node, path = -1, []
        for position, token in enumerate(tokens):
            node = nodes.setdefault((token, position, position >= prompt_length, node, root), len(nodes))
            path.append(node)
        lane[: len(path)], lane[len(path) :] = path, node
    return lanes, np.array([key[:3] for key in nodes]).T.copy()


def _first_point(row: Row, prompts: bool) -> int:
    """Where an edit first reaches one of the row's tokens, or -1."""
    has_generated = not prompts and row.start < len(row.tokens)
    reached = (e.point for e in row.edits if e.reaches(False) or (has_generated and e.reaches(True)))
    return min(reached, default=-1)
