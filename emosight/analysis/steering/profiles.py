"""One direction's part of a scored sweep, seen through the scorer that measures it."""

from dataclasses import dataclass
from functools import cached_property

import xarray as xr

from emosight.analysis.steering import changes
from emosight.analysis.steering.effects import tested
from emosight.analysis.steering.resampling import mean_interval
from emosight.analysis.steering.windows import has_window, last_layer
from emosight.core.provenance import settings_of
from emosight.core.settings.causal import EffectSettings

RULES = EffectSettings.parse({})
"""Verdicts are at 95% whatever level a user chose for `effects`."""

LATE = 2 / 3
"""Late layers lie beyond this share of the depth."""

GRID = ("scorer", "layer", "alpha", "sign")


def measuring(data: xr.Dataset, direction: str) -> list[str]:
    """The scorers that measure `direction`."""
    if "measures" not in data.coords:
        return []
    pairs = zip(data.scorer.to_numpy().flat, data.measures.to_numpy().flat, strict=True)
    return [str(scorer) for scorer, measure in pairs if measure == direction]


def primary_scorer(data: xr.Dataset, direction: str) -> str:
    return (measuring(data, direction) or [str(data.scorer.to_numpy().flat[0])])[0]


def with_axes(data: xr.Dataset, *axes: str) -> xr.Dataset:
    """Make each of `axes` a dimension, also where it is one value or, in hand-built data, has no name."""
    for axis in axes:
        if axis not in data.dims:
            data = data.expand_dims(axis if axis in data.coords else {axis: [f"the {axis}"]})
    return data


def studied_directions(data: xr.Dataset) -> list[str]:
    """The directions that some scorer measures; failing that, the first one."""
    names = [str(name) for name in data.direction.to_numpy().flat]
    return [name for name in names if measuring(data, name)] or names[:1]


@dataclass(frozen=True)
class Profile:
    direction: str
    scorer: str
    by_scorer: xr.Dataset
    """`changes.checked` scores over every scorer, and over ascending layers, doses above 0 and signs."""
    last: int
    """The layer at 100% of depth."""
    unit: str
    sweep: xr.Dataset
    """The scores of every direction and dose."""

    @cached_property
    def scores(self) -> xr.Dataset:
        return self.by_scorer.sel(scorer=self.scorer, drop=True)

    @cached_property
    def usable(self) -> xr.DataArray:
        """The layers and doses that are coherent for every sign."""
        return changes.usable(self.scores).all("sign")

    @cached_property
    def odd(self) -> xr.DataArray:
        """Each prompt's odd part."""
        return changes.odd_part(changes.change(self.scores))

    @cached_property
    def cells(self) -> xr.Dataset:
        """The odd part of each cell, tested over the grid."""
        return tested(self.odd, RULES, changes.odd_scale(self.scores))

    @cached_property
    def working(self) -> xr.DataArray:
        """The coherent cells whose odd part is significantly positive."""
        return self.cells.significant & (self.cells.estimate > 0) & self.usable

    @cached_property
    def best_dose(self) -> float:
        """The dose with the largest odd part, summed over the layers where it is coherent."""
        return float(self.cells.estimate.where(self.usable, 0).sum("layer").idxmax())

    @cached_property
    def has_window(self) -> xr.DataArray:
        """By dose and sign, as `windows` has it."""
        return has_window(self.sweep, RULES).sel(direction=self.direction, scorer=self.scorer)

    @property
    def late(self) -> xr.DataArray:
        return self.scores.layer > LATE * self.last

    @property
    def prompts(self) -> int:
        return self.scores.sizes["prompt"]

    def interval(self, values: xr.DataArray, confidence: float = RULES.confidence) -> xr.Dataset:
        return mean_interval(values, confidence, changes.change_scale(self.scores))

    def odd_interval(self, odd: xr.DataArray) -> xr.Dataset:
        return mean_interval(odd, RULES.confidence, changes.odd_scale(self.scores))

    def log_odds(self, scores: xr.Dataset) -> xr.Dataset:
        return changes.log_odds(scores, changes.reach(self.scores))

    def scales(self, scores: xr.Dataset) -> list[xr.Dataset]:
        """As they are, in log-odds, and with equal room for both signs."""
        return [scores, self.log_odds(scores), changes.equal_room(scores, changes.reach(self.scores))]

    def place(self, layer: int, alpha: float) -> str:
        return f"layer {layer}, {self.unit} dose {alpha:g}"


def profiles(scored: xr.Dataset | None) -> list[Profile]:
    """One for each of the `studied_directions`. A sweep that steered nothing has none."""
    if scored is None or not {"layer", "alpha", "sign"} <= set(scored.coords) or not (scored.alpha > 0).any():
        return []
    sweep = with_axes(changes.checked(scored), "direction", *GRID).sortby(list(GRID[1:]))
    data = sweep.isel(alpha=sweep.alpha > 0)
    data["baseline_score"] = data.baseline_score.isel(dict.fromkeys(GRID[1:], 0), True, "ignore")
    unit = settings_of(scored, "sweep").get("unit", "relative")
    return [
        Profile(
            name,
            primary_scorer(data, name),
            data.sel(direction=name, drop=True),
            last_layer(scored),
            unit,
            sweep,
        )
        for name in studied_directions(data)
    ]
