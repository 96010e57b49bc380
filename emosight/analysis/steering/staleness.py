"""A study's folder, in which no result speaks of an earlier sweep than the scores beside it."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from emosight.analysis.steering.effects import effects
from emosight.analysis.steering.profiles import with_axes
from emosight.analysis.steering.windows import windows
from emosight.core.folder import StudyFolder
from emosight.core.provenance import settings_of
from emosight.core.settings.engine import GRID_SETTINGS

_QUICK_STEPS = {"effects": effects, "windows": windows}
_MADE_FROM = ("text", "baseline_text", "scorer_version")
_ROUNDING = 0.01


class CurrentFolder(StudyFolder):
    """Effects and windows are worked out anew from the scores. Controls of another sweep are left out."""

    def _read(self, name: str) -> Any:
        stored = super()._read(name)
        if (
            stored is None
            or name not in (*_QUICK_STEPS, "controls")
            or (scored := self.get("scored")) is None
        ):
            return stored
        if name in _QUICK_STEPS:
            anew = _QUICK_STEPS[name](scored, **settings_of(stored, name))
            return anew.assign_attrs(command=stored.attrs.get("command", ""))
        if _same_settings(stored, scored) and _same_own_arms(stored, scored):
            return stored
        warnings.warn(
            f"{self.path / name}.nc was made from another sweep than scored.nc, and is left out. "
            "Run controls again.",
            stacklevel=1,
        )
        return None


def _same_settings(controls: xr.Dataset, scored: xr.Dataset) -> bool:
    """A grid that has grown since, or a further scorer, leaves the controls as good as they were."""
    for step in ("sweep", "score"):
        then, now = (settings_of(data, step) for data in (controls, scored))
        if any(then[key] != now[key] for key in (then.keys() & now.keys()) - {*GRID_SETTINGS, "scorers"}):
            return False
    return True


def _same_own_arms(controls: xr.Dataset, scored: xr.Dataset) -> bool:
    """Whether the direction's own arms, which were copied from the sweep, still equal it where both have them."""
    sweep = with_axes(scored, "direction", "layer", "alpha", "sign", "scorer")
    for number in np.flatnonzero(controls.kind == "own"):
        arm = controls.isel(arm=number)
        place = {"direction": arm.target.item(), "layer": arm.layer.item(), "alpha": arm.alpha.item()}
        if all(value in sweep[dim] for dim, value in place.items()):
            then, now = xr.align(arm, sweep.sel(place), join="inner")
            if not then.sizes["prompt"] or not _alike(then, now):
                return False
    return True


def _alike(then: xr.Dataset, now: xr.Dataset) -> bool:
    """A scorer need not repeat itself exactly, so its scores are compared only where it has no version."""
    sides = (then, now)
    if all("text" in side and "scorer_version" in side and all(side.scorer_version != "") for side in sides):
        return all(then[name].variable.broadcast_equals(now[name].variable) for name in _MADE_FROM)
    return not (abs(then.score.variable - now.score.variable) > _ROUNDING).any()
