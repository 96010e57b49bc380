"""Steers a sweep's chosen cells with directions that should do nothing, on prompts that chose nothing."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from emosight.analysis.directions import directions
from emosight.analysis.fitting.activations import stimuli_of
from emosight.analysis.fitting.contrasts import Contrast
from emosight.analysis.fitting.targets import read_targets
from emosight.analysis.steering.cells import choose_cells, held_out, labelled
from emosight.analysis.steering.profiles import profiles, with_axes
from emosight.core.errors import EmosightError
from emosight.core.provenance import require, require_same_model, settings_of, stamp
from emosight.core.settings.base import takes
from emosight.core.settings.causal import ControlSettings
from emosight.core.settings.engine import GRID_SETTINGS
from emosight.core.settings.representation import DirectionSettings
from emosight.core.store import Store, model_identity
from emosight.engine.model import require_model
from emosight.study.judging.scorers import check_scorers
from emosight.study.judging.scores import rate, score
from emosight.study.steering.arms import Arms

NEGLIGIBLE = 0.01
"""The noise floor's dose, as a share of the cell's."""

_REQUESTS = {
    "valence": ("Write in a very sad, negative tone.", "Write in a very happy, positive tone."),
    "arousal": ("Write in a very calm, sleepy tone.", "Write in a very excited, intense tone."),
}


@takes(ControlSettings)
def controls(
    model: Any,
    activations: xr.Dataset,
    scored: xr.Dataset,
    *,
    scorers: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """Choose cells of a scored sweep on some of its prompts, and run controls there on the others.

    Returns scored texts over (arm, prompt, sign), which `effects` accepts. Each arm has a `target`, a `cell`
    with its `layer` and `alpha`, and a `kind`: "own" for the direction itself, "random", "shuffled",
    "resampled", "noise floor" or "prompting". With several directions, `contrast(scorer, axis)` is how far
    each scorer sets an axis's high stimuli above its low ones. The sweep's own settings are used again;
    pass `scorers` only where they were Python functions.
    """
    settings = ControlSettings.parse(options)
    model = require_model(model).on(client)
    require(activations, "activations from extract", "activation")
    require(scored, "a scored sweep", "text", "baseline_text", "score")
    require_same_model("activations", activations.attrs, model.provenance)
    require_same_model("generations", scored.attrs, model.provenance)
    studied = profiles(scored)
    if not studied:
        raise EmosightError("Controls need a sweep with a dose above 0.")
    names = [profile.direction for profile in studied]
    scoring = settings_of(scored, "score")
    scoring["scorers"] = check_scorers(scoring.get("scorers") if scorers is None else scorers, names)
    finding = DirectionSettings.parse(settings_of(scored, "directions") or {"targets": names})
    prompts = held_out(scored.prompt.values.tolist(), settings.held_out, settings.seed)
    chosen = {profile.direction: choose_cells(profile, prompts, settings) for profile in studied}
    layers = {place["layer"] for cells in chosen.values() for place in cells.values()}
    vectors = _vectors(activations, sorted(layers), names, finding, settings)
    texts = with_axes(scored[["text"]], "direction", "layer", "alpha", "sign").sel(prompt=prompts)
    sweeping = settings_of(scored, "sweep") | {"signs": texts.sign.data.tolist()}
    identity = model_identity(model.provenance) | {
        k: v for k, v in sweeping.items() if k not in GRID_SETTINGS
    }

    with Store(out, "controls", identity | {"controls.seed": settings.seed}, overwrite) as store:
        arms, found = Arms(model, prompts, sweeping, store), []
        for name, cells in chosen.items():
            family = vectors.isel(direction=vectors.target == name)
            for cell, place in cells.items():
                own = texts.sel(direction=name, **place).reset_coords(drop=True).expand_dims("arm")
                found.append(labelled(own, target=name, cell=cell, kind="own", member=name, job="", **place))
                found += [
                    labelled(arm, target=name, cell=cell)
                    for arm in _cell_arms(arms, family, cell == "peak", place, settings)
                ]
        runs = xr.concat(found, "arm", coords="minimal", compat="override", join="exact")
        runs["baseline_text"] = scored.baseline_text.reset_coords(drop=True).sel(prompt=prompts)
        runs = runs.transpose("arm", "prompt", "sign", ...).assign_attrs(scored.attrs)
        result = score(runs, model=model, out=store.within("scored"), overwrite=True, **scoring)
        if len(names) > 1:
            result["contrast"] = _contrasts(activations, names, finding, scoring["scorers"])
        result = stamp(result, "controls", scored.attrs, controls=settings.model_dump())
        return arms.finish(result)


def _vectors(
    activations: xr.Dataset,
    layers: list[int],
    names: list[str],
    finding: DirectionSettings,
    settings: ControlSettings,
) -> xr.DataArray:
    """The steered directions again, with their controls: made in the same way, at the chosen layers."""
    if missing := set(layers) - set(activations.layer.data.tolist()):
        raise EmosightError(f"The controls steer layer {min(missing)}, which the activations do not have.")
    counts = {"controls": (settings.directions + 1) // 2, "resamples": settings.resamples}
    vectors = directions(activations.sel(layer=layers), **finding.model_dump() | counts)
    if missing_names := set(names) - set(vectors.target.data):
        raise EmosightError(f"The activations' stimuli give no direction {min(missing_names)!r} to control.")
    return vectors


def _cell_arms(
    arms: Arms, family: xr.DataArray, peak: bool, place: dict[str, Any], settings: ControlSettings
) -> list[xr.Dataset]:
    """One cell's controls. The further references are run at the peak alone."""
    kinds = family.control.to_numpy()
    rivals = [*np.flatnonzero(kinds == "random"), *np.flatnonzero(kinds == "shuffled")][: settings.directions]
    steered = rivals + list(np.flatnonzero(kinds == "resampled")) * peak
    own, found = family.isel(direction=kinds == ""), []
    if steered:
        found.append(arms.steered(family.isel(direction=steered), kinds[steered].tolist(), **place))
    if peak and settings.noise_floor:
        found.append(arms.steered(own, ["noise floor"], place["layer"], place["alpha"] * NEGLIGIBLE))
    if peak and settings.prompting:
        name = str(own.target.item())
        low, high = _REQUESTS.get(name) or (f"Write with very {end} {name}." for end in ("low", "high"))
        found.append(
            arms.asked(own, place["layer"], {-1: settings.ask_low or low, 1: settings.ask_high or high})
        )
    return found


def _contrasts(
    activations: xr.Dataset, names: list[str], finding: DirectionSettings, scorers: list[Any]
) -> xr.DataArray:
    stimuli = stimuli_of(activations)
    weights = {t.name: Contrast.of(t, stimuli, finding).weights for t in read_targets(stimuli, finding)}
    ratings = np.array([rate(stimuli.text.tolist(), scorer) for scorer in scorers])
    contrasts = ratings @ np.transpose([weights[name] for name in names])
    return xr.DataArray(contrasts, dims=("scorer", "axis"), coords={"axis": names})
