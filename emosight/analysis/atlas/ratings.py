"""How the emotions' places in the atlas go with ratings of their names."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from emosight.analysis.intervals import named
from emosight.analysis.steering.profiles import RULES

FEWEST_WORDS = 4
"""Fisher's interval for a correlation needs this many."""


def ratings_of(emotions: list[str], ratings: pd.DataFrame) -> xr.DataArray:
    """Over (scale, direction), with NaN for an emotion that has no rating."""
    rated = ratings.set_index("word").reindex(emotions)
    coords = {"scale": np.array(rated.columns, object), "direction": np.array(emotions, object)}
    return xr.DataArray(rated.to_numpy(float).T, coords, dims=list(coords))


def correlations(atlas: xr.Dataset) -> xr.Dataset:
    """Pearson's r of each scale with each component and axis, with its interval over the rated words."""
    names = [f"component {n}" for n in atlas.component.values] + [
        f"{axis} axis" for axis in atlas.axis.values
    ]
    parts = atlas.position.rename(component="measure"), atlas.alignment.rename(axis="measure")
    measures = xr.concat([part.reset_coords(drop=True).drop_vars("measure") for part in parts], "measure")
    words = atlas.rating.count("direction")
    r = xr.corr(atlas.rating, measures.assign_coords(measure=names), "direction").where(words >= FEWEST_WORDS)
    centre = np.arctanh(r.clip(-1 + 1e-12, 1 - 1e-12))
    reach = stats.norm.ppf((1 + RULES.confidence) / 2) / np.sqrt((words - 3).clip(min=1))
    found = xr.Dataset({"estimate": r, "low": np.tanh(centre - reach), "high": np.tanh(centre + reach)})
    return named(found, "correlation").transpose("scale", "measure", "layer")
