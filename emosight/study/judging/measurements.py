"""Scores and perplexities, kept by the text that they belong to, so that none is measured twice."""

import time
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from emosight.analysis.steering.coherence import prefixes
from emosight.core.progress import progress
from emosight.core.store import Store
from emosight.scoring.scorer import Scorer

if TYPE_CHECKING:
    from emosight.engine.model import Model

SCORED_AT_ONCE = 256
SECONDS_BETWEEN_SAVES = 3

Pair = tuple[str, str]
"""A prompt and the text that follows it."""


class Measurements:
    """What a store holds, and what is added to it."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.scores: dict[str, dict[str, float]] = defaultdict(dict)
        self.perplexities: dict[Pair, float] = {}
        for part in store.parts():
            for prefix in prefixes(part):
                self._recall(part, prefix)

    def score(self, scorer: Scorer, texts: Iterable[str]) -> dict[str, float]:
        if scorer.version is None:
            self.scores[scorer.name].clear()
        known = self.scores[scorer.name]
        # Texts of like length go together, which fills the scorer's batches.
        missing = sorted(set(texts) - known.keys(), key=lambda text: (len(text), text))
        with progress("Scoring", len(missing), "texts") as bar:
            for start in range(0, len(missing), SCORED_AT_ONCE):
                batch = missing[start : start + SCORED_AT_ONCE]
                values = scorer(batch)
                known.update(zip(batch, values, strict=True))
                if scorer.version is not None:
                    variables = {"text": _column(batch), "score": (("scorer", "row"), values[None])}
                    self.store.add(xr.Dataset(variables, {"scorer": [scorer.name]}))
                bar.update(len(batch))
        return known

    def perplexity(
        self, model: "Model", pairs: Iterable[Pair], chat: bool | None, client: Any
    ) -> dict[Pair, float]:
        from emosight.study.likelihood import perplexities

        missing = sorted(set(pairs) - self.perplexities.keys())
        unsaved: dict[Pair, float] = {}
        saved_at = time.monotonic()
        try:
            for found in perplexities(model, missing, chat, journal=self.store.folder, client=client):
                unsaved |= found
                # The engine's batches are small, and a file for each would cost more than it saves.
                if time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                    self._save(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
        finally:
            self._save(unsaved)
        return self.perplexities

    def _save(self, found: dict[Pair, float]) -> None:
        if found:
            prompts, texts = map(_column, zip(*found, strict=True))
            values = ("row", list(found.values()))
            self.store.add(xr.Dataset({"prompt": prompts, "text": texts, "perplexity": values}))
            self.perplexities |= found

    def _recall(self, part: xr.Dataset, prefix: str) -> None:
        text = part[f"{prefix}text"]
        if f"{prefix}perplexity" in part:
            values = part[f"{prefix}perplexity"].transpose(*text.dims).values.flat
            self.perplexities.update(zip(pairs_of(part, prefix), values, strict=True))
        for scores in part.get(f"{prefix}score", ()):
            values = scores.transpose(*text.dims).values.flat
            self.scores[scores["scorer"].item()].update(zip(text.values.flat, values, strict=True))


def pairs_of(runs: xr.Dataset, prefix: str) -> list[Pair]:
    """In the order of the flattened texts."""
    text = runs[f"{prefix}text"].variable
    prompt = runs["prompt"].variable.set_dims(text.sizes)
    return list(zip(prompt.values.ravel().tolist(), text.values.ravel().tolist(), strict=True))


def _column(texts: Iterable[str]) -> tuple[str, np.ndarray]:
    return "row", np.array(list(texts), dtype=object)
