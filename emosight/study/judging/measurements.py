"""Scores and perplexities, kept by the text that they belong to, so that none is measured twice."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import xarray as xr

from emosight.analysis.steering.coherence import prefixes
from emosight.analysis.steering.profiles import with_axes
from emosight.core.progress import progress
from emosight.core.store import Store
from emosight.core.stored_rows import StoredRows, Tables, side_by_side
from emosight.scoring.scorer import Scorer

if TYPE_CHECKING:
    from emosight.engine.model import Model

SCORED_AT_ONCE = 256

Pair = tuple[str, str]
"""A prompt and the text that follows it."""


class Measurements(StoredRows):
    def __init__(self, store: Store) -> None:
        super().__init__(store, _recall)

    def scores(self, scorer: Scorer, texts: Iterable[str]) -> dict[str, float]:
        def rate(missing: list[str]) -> Iterator[dict[str, float]]:
            with progress("Scoring", len(missing), "texts") as bar:
                for start in range(0, len(missing), SCORED_AT_ONCE):
                    batch = missing[start : start + SCORED_AT_ONCE]
                    yield dict(zip(batch, scorer(batch), strict=True))
                    bar.update(len(batch))

        # Texts of like length go together, which fills the scorer's batches.
        keys = sorted(set(texts), key=lambda text: (len(text), text))
        values = self.get(f"scores by {scorer.name}", keys, rate, keep=scorer.version is not None)
        return dict(zip(keys, values, strict=True))

    def perplexities(self, model: "Model", pairs: Iterable[Pair], chat: bool | None) -> dict[Pair, float]:
        from emosight.study.likelihood import perplexities

        def measure(missing: list[Pair]) -> Iterator[dict[Pair, float]]:
            return perplexities(model, missing, chat, journal=self.store.folder)

        keys = sorted(pairs)
        return dict(zip(keys, self.get("perplexities", keys, measure, small_batches=True), strict=True))


def pairs_of(runs: xr.Dataset, prefix: str) -> list[Pair]:
    """In the order of the flattened texts."""
    return list(side_by_side(runs["prompt"], runs[f"{prefix}text"]))


def _recall(scored: xr.Dataset) -> Tables:
    for prefix in prefixes(scored):
        text = scored[f"{prefix}text"]
        rows = side_by_side(scored["prompt"], text, scored[f"{prefix}perplexity"])
        yield "perplexities", (((prompt, written), value) for prompt, written, value in rows)
        for scores in with_axes(scored, "scorer")[f"{prefix}score"].transpose("scorer", ...):
            if scores["scorer_version"].item():
                yield f"scores by {scores['scorer'].item()}", side_by_side(text, scores)
