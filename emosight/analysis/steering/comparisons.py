"""Sweeps side by side: raw against calibrated doses, one axis against the other, and several models."""

from collections.abc import Mapping, Sequence

import xarray as xr

from emosight.analysis.intervals import named
from emosight.analysis.steering import changes
from emosight.analysis.steering.cells import choose_cells, held_out
from emosight.analysis.steering.effects import tested
from emosight.analysis.steering.profiles import RULES, Profile, profiles
from emosight.analysis.steering.resampling import draw_interval, resampled_means
from emosight.analysis.steering.windows import outline
from emosight.core.folder import StudyFolder
from emosight.core.settings.causal import ControlSettings


def asked(folder: StudyFolder, question: str) -> bool:
    """Subfolders inherit the notes, but a question is answered once, at the top."""
    return folder.parent is None and question in folder.notes.get("questions", ())


def child_sweeps(folder: StudyFolder) -> dict[str, xr.Dataset]:
    return {
        name: child.get("scored") for name, child in folder.children.items() if profiles(child.get("scored"))
    }


def matched_doses(relative: Profile, raw: Profile) -> dict[str, float]:
    """The best relative dose, and the raw dose that is nearest to it at that dose's strongest layer."""
    if "relative_dose" not in raw.scores.coords:
        return {"relative": relative.best_dose, "raw": raw.best_dose}
    odd = relative.cells.estimate.where(relative.usable, 0).sel(alpha=relative.best_dose)
    doses = raw.scores.relative_dose.sel(layer=int(odd.idxmax()), method="nearest")
    return {"relative": relative.best_dose, "raw": float(abs(doses - relative.best_dose).idxmin())}


def cross_effects(axes: Sequence[Profile], controls: xr.Dataset | None) -> xr.Dataset:
    """The odd part of each `steered` axis on each `scored` one, at its peak, on held-out prompts.

    `share` is its ratio to that scorer's own-axis effect. With controls, `net` is the share that is left
    beyond the `expected` cross-talk: what it would show if the texts changed as the stimuli do on that axis.
    """
    prompts = held_out(axes[0].scores.prompt.values.tolist(), axes[0].prompts)
    names, scorers = [axis.direction for axis in axes], [axis.scorer for axis in axes]
    peak_alone = ControlSettings.parse({"cells": "peak"})
    places = [choose_cells(axis, prompts, peak_alone)["peak"] for axis in axes]
    cells = [axis.by_scorer.sel(place, drop=True) for axis, place in zip(axes, places, strict=True)]
    data = xr.concat([cell.reset_coords(drop=True) for cell in cells], "steered").assign_coords(steered=names)
    data = data.sel(scorer=scorers, prompt=prompts)
    odd = changes.odd_part(changes.change(data))
    found = tested(odd, RULES, changes.odd_scale(data)).rename(estimate="effect")
    result = found.rename(scorer="scored").assign_coords(scored=names)
    draws = resampled_means(odd, RULES).rename(scorer="scored").assign_coords(scored=names)
    shares = {"share": draws}
    if controls is not None and "contrast" in controls and set(scorers) <= set(controls.scorer.data):
        contrast = controls.contrast.reset_coords(drop=True).sel(scorer=scorers, axis=names)
        contrast = contrast.rename(scorer="scored", axis="steered").assign_coords(scored=names)
        expected = contrast / _own(contrast, "steered") * _own(draws, "steered")
        result["expected"], shares["net"] = expected.isel(draw=0), draws - expected
    for name, values in shares.items():
        ratio = values / _own(draws, "scored").clip(min=1e-9)
        result.update(named(draw_interval(ratio, len(prompts), RULES.confidence), name))
    coherent = [bool(axis.usable.sel(place)) for axis, place in zip(axes, places, strict=True)]
    works = _own(result.significant & (result.effect > 0), "steered") & xr.DataArray(coherent, dims="steered")
    return result.assign(works=works).assign_attrs(prompts=len(prompts))


def _own(values: xr.DataArray, along: str) -> xr.DataArray:
    """The diagonal, where an axis is scored by its own scorer, along one of the two dimensions."""
    other = "scored" if along == "steered" else "steered"
    return values.where(values.steered == values.scored, 0).sum(other).astype(values.dtype)


def window_centres(models: Mapping[str, Profile]) -> xr.Dataset:
    """The middle of the window of each `model`'s odd part, as a share of depth, in every bootstrap draw.

    `earliest` and `latest` allow for edges that are only bounds.
    """
    found = []
    for seed, profile in enumerate(models.values()):
        dose = {"alpha": profile.best_dose}
        rules = RULES.model_copy(update={"seed": seed})
        draws = outline(profile.odd.sel(dose), profile.usable.sel(dose), profile.last, rules)
        centres = {
            "centre": draws.start + draws.end,
            "earliest": draws.earliest + draws.end,
            "latest": draws.start + draws.latest,
        }
        found.append(xr.Dataset(centres).reset_coords(drop=True) / (2 * profile.last))
    return xr.concat(found, "model").assign_coords(model=list(models))
