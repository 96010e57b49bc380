"""Turns a batch's interventions into the few tensors that a trace applies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from emosight.engine.architecture import Architecture
from emosight.engine.work import Row, Work


def base_job(architecture: Architecture, work: Work) -> dict[str, Any]:
    """What every trace needs. `entry` names the module and side where point 0 lies."""
    return {
        "blocks": architecture.blocks,
        "entry": (f"{architecture.blocks}.0", "input"),
        "head": architecture.head,
        "rotary": architecture.rotary,
        "depth": architecture.depth,
        "plain_head": architecture.plain_head,
        "vectors": torch.from_numpy(work.vectors),
    }


def compile_edits(
    rows: Sequence[Row], owner: np.ndarray, generated: np.ndarray | bool, first: np.ndarray | bool = False
) -> dict[int, list[dict[str, torch.Tensor]]]:
    """For each point, the edits to apply in turn.

    `owner[token]` is the row whose edits the token takes, or -1, and `generated` marks the tokens that
    follow their prompt. Bounds spare the tokens marked `first`, at position 0. All rows' first edits at a
    point go together, then their second, and so on.
    """
    turns = defaultdict(list)
    for number, row in enumerate(rows):
        taken: dict[int, int] = defaultdict(int)
        for edit in row.edits:
            turns[edit.point, taken[edit.point]].append(
                (number, *edit[1:5], edit.reaches(False), edit.reaches(True))
            )
            taken[edit.point] += 1

    compiled = defaultdict(list)
    for (point, _), edits in sorted(turns.items()):
        numbers, vector, dose, low, high, on_prompt, on_generated = map(np.array, zip(*edits, strict=True))
        edit_of_row = np.full(len(rows) + 1, -1)  # the spare last place serves owner -1
        edit_of_row[numbers] = np.arange(len(numbers))
        which = edit_of_row[owner]
        tokens = np.flatnonzero((which >= 0) & np.where(generated, on_generated[which], on_prompt[which]))
        which = which[tokens]
        amounts = {"dose": dose[which]}
        if np.isfinite([low, high]).any():
            spared = np.broadcast_to(first, owner.shape)[tokens]
            amounts["low"] = np.where(spared, -np.inf, low[which])
            amounts["high"] = np.where(spared, np.inf, high[which])
        if len(tokens):
            compiled[point].append(
                {"tokens": torch.from_numpy(tokens), "vector": torch.from_numpy(vector[which])}
                | {name: torch.from_numpy(values).float() for name, values in amounts.items()}
            )
    return dict(compiled)


def streams(rows: Sequence[Row]) -> torch.Tensor:
    return torch.tensor([row.stream for row in rows])
