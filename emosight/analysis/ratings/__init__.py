"""What people's ratings say about a sweep, and about its scorers."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.intervals import named
from emosight.analysis.ratings.agreement import correlation, krippendorff_alpha
from emosight.analysis.ratings.items import CELL, items_of, on_full_grid, pairs_of
from emosight.analysis.ratings.sheets import read_sheets
from emosight.analysis.steering import changes
from emosight.analysis.steering.resampling import Scale, mean_interval
from emosight.core.errors import EmosightError
from emosight.core.provenance import require, stamp
from emosight.core.settings.base import takes
from emosight.core.settings.ratings import RatingSettings

_PLACE = (*CELL, "sign", "prompt", "sample")
_CHANGE = Scale(low=-2, high=2)


@takes(RatingSettings)
def ratings(scored: xr.Dataset, sheets: Any, **options: Any) -> xr.Dataset:
    """Read filled rating sheets, one for each rater: a path, several, or a mapping of raters to paths.

    `effect` is the mean change in rating from the baseline for each sign, on the scorers' scale of -1 to 1,
    and `scorer_effect` is each scorer's on the same texts. `rater_agreement` is Krippendorff's alpha, and
    `scorer_agreement` the correlation with the mean rating. Each has an interval over prompts.
    """
    settings = RatingSettings.parse(options)
    require(scored, "a scored sweep", "score", "baseline_score")
    grid = on_full_grid(scored if "scorer" in scored.dims else scored.expand_dims("scorer"))
    pairs = pairs_of(grid)
    items = items_of(pairs)
    given, scale = read_sheets(sheets, items.text, settings)
    items, pairs = items.loc[given.index], pairs[pairs.id.isin(given.index)]
    scores, coherent = _scores(grid, pairs)
    rating = (given.mean(axis=1) - 1) / (scale.points - 1) * 2 - 1

    rated = rating.dropna().index
    pairs = pairs.assign(coherent=coherent)[pairs.id.isin(rated) & pairs.baseline_id.isin(rated)]
    if pairs.empty:
        raise EmosightError(
            "No steered text was rated together with its baseline. Fill in more of the sheets."
        )
    by_people = _effect(rating, pairs, settings)
    by_scorer = [_effect(scores[name], pairs, settings).drop_vars("n_prompts") for name in scores]
    agreement = [correlation(rating, scores[name], items.prompt, settings) for name in scores]
    parts = [
        by_people.rename(estimate="effect"),
        named(xr.concat(by_scorer, "scorer"), "scorer_effect"),
        named(xr.concat(agreement, "scorer"), "scorer_agreement"),
        named(krippendorff_alpha(given, items.prompt, settings), "rater_agreement"),
    ]
    result = xr.merge(parts, compat="override", join="exact", combine_attrs="drop")
    result = result.assign(
        rating=(("rater", "item"), given.to_numpy().T),
        score=(("scorer", "item"), scores.reindex(given.index).to_numpy().T),
    ).assign_coords(
        {
            "item": given.index.to_numpy(),
            "rater": given.columns.to_numpy(),
            "scorer": scores.columns.to_numpy(),
        }
        | {f"item_{name}": ("item", items[name].to_numpy()) for name in ("text", *_PLACE)}
    )
    if "direction" not in scored.dims:
        result = result.squeeze("direction", drop="direction" not in scored.coords)
    result.attrs = {"low_end": scale.low, "high_end": scale.high, "points": scale.points}
    return stamp(result, "ratings", scored.attrs, ratings=settings.model_dump())


def _scores(grid: xr.Dataset, pairs: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Each scorer's score by id, baselines included, and whether each steered text is coherent."""
    at = {dim: xr.DataArray(pairs[dim].to_numpy(), dims="pair") for dim in _PLACE}
    picked = changes.checked(grid).sel(at).transpose("pair", ...)
    scores = pd.DataFrame(
        np.vstack([picked.score, picked.baseline_score.broadcast_like(picked.score)]),
        [*pairs.id, *pairs.baseline_id],
        picked.scorer.to_numpy(),
    )
    return scores[~scores.index.duplicated()], picked.coherent.to_numpy()


def _effect(values: pd.Series, pairs: pd.DataFrame, settings: RatingSettings) -> xr.Dataset:
    """By direction and sign, over the layers and doses that were drawn. Each prompt counts once."""
    # As in `effects`, an incoherent text counts as no change.
    changed = (pairs.id.map(values) - pairs.baseline_id.map(values)).where(pairs.coherent, 0)
    by_prompt = changed.groupby([pairs.direction, pairs.sign, pairs.prompt]).mean()
    rows = {}
    for key, change in by_prompt.groupby(level=["direction", "sign"]):
        interval = mean_interval(xr.DataArray(change.to_numpy(), dims="prompt"), settings.confidence, _CHANGE)
        rows[key] = {name: value.item() for name, value in interval.items()} | {"n_prompts": len(change)}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["direction", "sign"]).to_xarray()
