"""A direction against its control directions, in one cell, on held-out prompts."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import stats

from emosight.analysis.steering import changes
from emosight.analysis.steering.cells import Place
from emosight.analysis.steering.profiles import RULES, Profile
from emosight.analysis.steering.resampling import FEWEST_PROMPTS

FEWEST_CONTROLS = 19
"""Beating this many has a chance of 1 in 20."""

RIVALS = ("random", "shuffled")


def outranks(beaten: int, count: int) -> bool:
    """Whether beating this many of `count` controls is too rare for chance."""
    return (1 + count - beaten) / (1 + count) <= 1 - RULES.confidence + 1e-12


@dataclass(frozen=True)
class Contest:
    arms: xr.Dataset
    """`changes.checked` scores along `arm`, of one scorer."""
    place: Place

    def own(self, values: xr.DataArray) -> xr.DataArray:
        return values.isel(arm=self.arms.kind == "own").isel(arm=0, drop=True)

    def rivals(self, values: xr.DataArray) -> xr.DataArray:
        return values.isel(arm=self.arms.kind.isin(RIVALS))

    @property
    def count(self) -> int:
        return int(self.arms.kind.isin(RIVALS).sum())

    @property
    def prompts(self) -> int:
        return self.arms.sizes["prompt"]

    @property
    def shortfall(self) -> str:
        """Why no verdict can rest on this, if none can."""
        if self.count < FEWEST_CONTROLS:
            return f"A verdict needs {FEWEST_CONTROLS} control directions, and {self.count} were run."
        if self.prompts < FEWEST_PROMPTS:
            return f"A verdict needs {FEWEST_PROMPTS} held-out prompts, and there are {self.prompts}."
        return ""

    def beaten(self, values: xr.DataArray) -> int:
        """How many control directions have a lower mean than the direction itself."""
        means = values.mean("prompt")
        return int((self.rivals(means) < self.own(means)).sum())

    def wins(self, values: xr.DataArray, tries: int) -> bool:
        """Whether the direction ranks above its controls at p ≤ 0.05, and above the best of `tries` flukes.

        A meaningless direction has an accidental effect at each layer, which holds on new prompts too. The
        controls did not get to pick their best layer, so their spread sets a second bar.
        """
        level, rivals = 1 - RULES.confidence, self.rivals(values)
        centred = rivals - rivals.mean("arm")
        between = centred.mean("prompt").var(ddof=1) - centred.var("prompt", ddof=1).mean() / self.prompts
        fluke = stats.t.isf(level / tries, self.count - 1) * np.sqrt(between.clip(min=0))
        return outranks(self.beaten(values), self.count) and bool(self.own(values).mean() > fluke)


def contests(profile: Profile, controls: xr.Dataset | None) -> dict[str, Contest]:
    """By the name of their cell. Controls of cells or scorers that the sweep does not have are left out."""
    if controls is None or profile.scorer not in controls.scorer:
        return {}
    data = changes.checked(controls).sel(scorer=profile.scorer, drop=True)
    swept = data.layer.isin(profile.scores.layer) & data.alpha.isin(profile.scores.alpha)
    own = data.isel(arm=(data.target == profile.direction) & (data.kind == "own") & swept)
    return {
        str(cell): Contest(
            data.isel(arm=(data.target == profile.direction) & (data.cell == cell)),
            {"layer": int(layer), "alpha": float(alpha)},
        )
        for cell, layer, alpha in zip(own.cell.data, own.layer.data, own.alpha.data, strict=True)
    }
