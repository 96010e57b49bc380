"""Chooses cells on some prompts, so that they can be judged on the others."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import xarray as xr

from emosight.analysis.steering import changes
from emosight.analysis.steering.effects import tested
from emosight.analysis.steering.profiles import RULES, Profile
from emosight.core.settings.causal import Cell, ControlSettings

NEAR_THE_TOP = 0.8

Place = dict[str, Any]
"""A `layer` and an `alpha`."""


def held_out(prompts: Sequence[str], most: int, seed: int = 0) -> list[str]:
    """The prompts to judge on, up to half. Drawn by their text, so that most stay when prompts are added."""
    drawn = sorted(prompts, key=lambda text: sha256(ascii((seed, text)).encode()).digest())
    kept = set(drawn[: min(most, (len(prompts) + 1) // 2)])
    return [prompt for prompt in prompts if prompt in kept]


def largest(values: xr.DataArray, allowed: xr.DataArray) -> Place:
    """The place of the largest of the `allowed` values, or of the first value if none is allowed."""
    ranked = values.where(allowed).fillna(-np.inf)
    at = ranked.isel(ranked.argmax(...))
    return {"layer": int(at.layer), "alpha": float(at.alpha)}


def choose_cells(profile: Profile, judged_on: list[str], settings: ControlSettings) -> dict[Cell, Place]:
    """The cells that the claims rest on, chosen without the scores of the prompts `judged_on`."""
    choosing = ~profile.scores.prompt.isin(judged_on) | (len(judged_on) == profile.prompts)
    scores, odd = profile.scores.isel(prompt=choosing), profile.odd.isel(prompt=choosing)
    chosen: dict[Cell, Place] = {"peak": _peak(odd.mean("prompt"), profile.usable)}
    if not changes.two_sided(scores):
        return chosen
    if "uneven" in settings.cells:
        even = changes.even_part(changes.change(profile.log_odds(changes.paired_signs(scores))))
        if (place := largest(abs(even.mean("prompt")), profile.usable)) != chosen["peak"]:
            chosen["uneven"] = place
    if "late" in settings.cells and profile.late.any():
        late = tested(odd.isel(layer=profile.late), RULES, changes.odd_scale(scores))
        inverted = late.significant & (late.estimate < 0) & profile.usable
        if inverted.any():
            chosen["late"] = largest(-late.estimate, inverted)
    return chosen


def _peak(odd: xr.DataArray, usable: xr.DataArray) -> Place:
    """The best layer at the lowest dose that comes near the top: more only gives the controls a harder push."""
    near = usable & (odd >= NEAR_THE_TOP * odd.where(usable).max())
    return largest(odd, near & (odd.alpha == near.any("layer").idxmax()) if near.any() else usable)


def labelled(arms: xr.Dataset, **labels: Any) -> xr.Dataset:
    """Give all of these `arms` of a controls dataset the same labels."""
    return arms.assign_coords({name: ("arm", [label] * arms.sizes["arm"]) for name, label in labels.items()})
