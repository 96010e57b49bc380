"""Score generations, and judge whether they are coherent."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from emosight.analysis.coherence import coherence
from emosight.core.inputs.prompts import as_texts
from emosight.core.netcdf import write
from emosight.core.progress import progress
from emosight.core.provenance import require, require_same_model, settings_of, stamp
from emosight.core.settings.base import takes
from emosight.core.settings.scoring import ScoreSettings
from emosight.study.scorers import check_against_labels, check_scorers

__all__ = ["check_against_labels", "check_scorers", "rate", "score"]
BATCH = 256


def rate(texts: Any, scorer: Any) -> xr.DataArray:
    """One scorer's rating of any texts, between -1 and 1, along `item`."""
    generated = isinstance(texts, list | tuple | np.ndarray) and {type(t) for t in texts} <= {str, np.str_}
    # Generations may be blank, which stimuli and prompts may not.
    items = [str(text) for text in texts] if generated and len(texts) else as_texts(texts)
    (loaded,) = check_scorers([scorer])
    scores = _measure("Scoring", sorted(set(items), key=lambda text: (len(text), text)), loaded)
    rated = xr.DataArray(
        [scores[text] for text in items],
        dims="item",
        coords={
            "text": ("item", np.array(items, dtype=object)),
            "scorer": loaded.name,
            "measures": loaded.measures,
        },
        name="score",
    )
    return stamp(rated, "ratings", {}, rate={"scorer": loaded.name})


@takes(ScoreSettings)
def score(
    runs: xr.Dataset,
    *,
    scorers: Any = None,
    model: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """`runs` with each text's `score` between -1 and 1, `coherent`, and the measures behind it."""
    require(runs, "generations from sweep or generate", "text", "prompt")
    ScoreSettings.parse(options)
    concepts = [str(name) for name in np.atleast_1d(runs["direction"])] if "direction" in runs.coords else []
    loaded = check_scorers(scorers, concepts)
    settings = ScoreSettings.parse(options | {"scorers": [scorer.name for scorer in loaded]})
    prefixes = [prefix for prefix in ("", "baseline_") if f"{prefix}text" in runs]
    texts = sorted(
        {str(t) for p in prefixes for t in runs[f"{p}text"].values.flat}, key=lambda t: (len(t), t)
    )
    scored = runs.drop_dims("scorer", errors="ignore")
    found = [_measure("Scoring", texts, scorer) for scorer in loaded]
    for p in prefixes:
        scored[f"{p}score"] = xr.concat(
            [xr.apply_ufunc(np.vectorize(f.__getitem__, otypes=[float]), runs[f"{p}text"]) for f in found],
            "scorer",
        )
    scored = scored.assign_coords(
        scorer=[s.name for s in loaded], measures=("scorer", [s.measures for s in loaded])
    )
    scored = stamp(coherence(scored, settings), "scored", runs.attrs, score=settings.model_dump())
    if out:
        write(scored, out)
    return scored


def _measure(label: str, keys: Sequence[Hashable], measure: Callable[[Any], Any]) -> dict[Any, float]:
    values: dict[Any, float] = {}
    with progress(label, len(keys), "texts") as bar:
        for start in range(0, len(keys), BATCH):
            batch = keys[start : start + BATCH]
            values.update(zip(batch, measure(batch), strict=True))
            bar.update(len(batch))
    return values
