"""Which layer, and how strong: scan, race the contenders, and measure the winner on fresh prompts."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.steering.cells import held_out
from emosight.analysis.steering.changes import COHERENT, coherent_enough
from emosight.analysis.steering.effects import effects
from emosight.analysis.steering.halving import Race, winners
from emosight.core.errors import EmosightError
from emosight.core.inputs.prompts import as_prompts
from emosight.core.provenance import stamp
from emosight.core.settings.base import takes
from emosight.core.settings.engine import SweepSettings
from emosight.core.settings.scoring import ScoreSettings
from emosight.core.settings.search import ScanSettings, TuneSettings
from emosight.core.store import Store, model_identity
from emosight.core.vectors import concepts_of, fingerprints, naming, one_direction, unit_vectors
from emosight.engine.model import Model, require_model
from emosight.scoring.scorer import Scorer
from emosight.study.decoding import with_chat_settled
from emosight.study.judging.scorers import check_scorers
from emosight.study.search.scanning import contrasts_of, scan
from emosight.study.search.trials import BASELINE, Trials
from emosight.study.steering.grid import Grid

FEWEST_PROMPTS = 8
SCANNED_PROMPTS = 16
"""More hardly change the ranking."""

_SEARCH_ONLY = {"layers", "alphas", "signs", "budget", "confidence", "scorers", "contrast"}


@takes(TuneSettings)
def tune(
    model: Model,
    directions: xr.DataArray,
    prompts: Any,
    *,
    scorers: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """For each sign, the `layer` and `alpha` of one direction's strongest setting that stays coherent.

    `effect`, `low`, `high` and `coherence` are measured on the `held_out` prompts, which play no part in
    the choice. Several scorers are averaged. With `out`, the same call again does only what is missing.
    """
    model = require_model(model).on(client)
    settings = with_chat_settled(model, TuneSettings.parse(options))
    vectors = unit_vectors(one_direction(directions), settings.layers, model.provenance, model.hidden)
    prompts = as_prompts(prompts)
    choosing, judging = split(prompts, settings.seed)
    (contrast,) = contrasts_of(vectors, settings)
    grid = Grid(vectors, prompts, SweepSettings.parse(settings.shared_with(SweepSettings)))
    encoded = model.tokenizer.encode(prompts, settings.chat, settings.max_new_tokens)
    loaded = _measuring(scorers, *concepts_of(vectors))
    model.check()
    identity = (
        model_identity(model.provenance)
        | settings.model_dump(exclude=_SEARCH_ONLY | ({"seed"} if settings.temperature is None else set()))
        | fingerprints(vectors, settings.unit)
        | {"direction": grid.axes["direction"][0], "contrast": contrast.model_dump()}
        | {"scorers": {scorer.name: scorer.version for scorer in loaded}}
    )
    with Store(out, "tune", identity, overwrite) as store:
        trials = Trials(
            model, grid, encoded, settings.shared_with(ScoreSettings) | {"scorers": loaded}, store
        )
        slope = _slope(model, vectors, choosing[:SCANNED_PROMPTS], settings, store)
        unsteered = trials.measure(pd.DataFrame({"prompt": choosing}).assign(**BASELINE))
        baselines = unsteered.set_index("prompt")["score"]
        races = races_of(slope.mean("scanned_prompt").to_series(), baselines, len(judging), settings)
        chosen = winners(races, trials.measure)

        judged = trials.measure(chosen.merge(pd.DataFrame({"prompt": judging}), how="cross"))
        result = xr.merge([_outcome(judged, settings), slope, trials.dataset()], compat="no_conflicts")
        result = result.assign_coords(naming(vectors)).assign_coords(
            prompt=np.array(prompts, object), held_out=("prompt", np.isin(prompts, judging))
        )
        result.attrs = {"generations": len(trials.used), "grid_generations": len(grid.generations)}
        used = settings.model_dump() | {
            "layers": grid.axes["layer"].tolist(),
            "contrast": contrast.model_dump(),
        }
        used["scorers"] = [scorer.name for scorer in loaded]
        result = stamp(result, "tune", vectors.attrs | model.provenance, tune=used)
        _warn_of_broken_text(result)
        _warn_of_no_gain(result)
        return store.finish(result, holds_all=len(trials.used) == len(trials.known))


def split(prompts: list[str], seed: int) -> tuple[list[str], list[str]]:
    """The prompts that choose, and the third that judge."""
    if len(prompts) < FEWEST_PROMPTS:
        raise EmosightError(
            f"Tuning needs at least {FEWEST_PROMPTS} distinct prompts, so that some can choose a setting and "
            f"others measure it, but got {len(prompts)}."
        )
    judging = held_out(prompts, max(len(prompts) // 3, FEWEST_PROMPTS // 2), seed)
    return [prompt for prompt in prompts if prompt not in judging], judging


def races_of(slopes: pd.Series, baselines: pd.Series, judging: int, settings: TuneSettings) -> list[Race]:
    """One for each sign, with what the budget leaves after the baselines and the held-out prompts."""
    alphas, signs = sorted(set(settings.alphas)), list(dict.fromkeys(settings.signs))
    prompts = len(baselines) + judging
    each = settings.budget * len(slopes) * len(alphas) * prompts - prompts / len(signs) - judging
    return [Race(sign, slopes, alphas, baselines, each) for sign in signs]


def _measuring(scorers: Any, concept: str) -> list[Scorer]:
    """The scorers, less those of another axis where that leaves any."""
    loaded = check_scorers(scorers, filter(None, [concept]))
    return [scorer for scorer in loaded if scorer.measures in (concept, "")] or loaded


def _slope(
    model: Model, vectors: xr.DataArray, prompts: list[str], settings: TuneSettings, store: Store
) -> xr.DataArray:
    """The scan, under names that leave `layer` to the answer."""
    names = {"layer": "scanned_layer", "prompt": "scanned_prompt"}
    wanted = {"scanned_layer": vectors["layer"].values.tolist(), "scanned_prompt": prompts}
    for part in store.parts():
        if "slope" in part and all(set(part[dim].values) >= set(wanted[dim]) for dim in wanted):
            return part["slope"].sel(wanted).reset_coords(drop=True)
    out = store.within("scan")
    found = scan(model, vectors, prompts, out=out, overwrite=True, **settings.shared_with(ScanSettings))
    return found["slope"].reset_coords(drop=True).rename(names)


def _outcome(judged: pd.DataFrame, settings: TuneSettings) -> xr.Dataset:
    judged = judged.assign(sign=np.sign(judged["dose"]).astype(int), alpha=judged["dose"].abs())
    scored = judged.set_index(["sign", "prompt"]).to_xarray().sel(sign=judged["sign"].unique())
    scored["baseline_score"] = scored["baseline_score"].isel(sign=0, drop=True)
    found = effects(scored, confidence=settings.confidence, seed=settings.seed)
    place = scored[["layer", "alpha"]].isel(prompt=0, drop=True)
    return place.assign(found[["effect", "low", "high", "coherence"]])


def _warn_of_broken_text(result: xr.Dataset) -> None:
    for sign, share in result["coherence"].to_series().items():
        if not coherent_enough(share):
            warnings.warn(
                f"The setting for sign {sign:+d} was coherent on the prompts that chose it, but on only {share:.0%} "
                f"of the held-out ones, under the {COHERENT:.0%} wanted. Tune on more prompts, or with smaller alphas.",
                stacklevel=1,
            )


def _warn_of_no_gain(result: xr.Dataset) -> None:
    for sign, effect in result["effect"].to_series().items():
        if sign * effect <= 0:
            warnings.warn(
                f"The setting for sign {sign:+d} did not move the held-out prompts that way: its effect on them "
                f"is {effect:+.2g}. Tune on more prompts, or on prompts whose unsteered text leaves room to move.",
                stacklevel=1,
            )
