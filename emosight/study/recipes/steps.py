"""The steps that a recipe can name. A new one is an entry in STEPS and a table in `recipe.Tables`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import xarray as xr

import emosight as es
from emosight.analysis.directions import check_directions
from emosight.analysis.geometry import check_geometry
from emosight.analysis.probes import check_probes
from emosight.analysis.steering.cells import held_out
from emosight.core.errors import EmosightError
from emosight.study.cost import Cost
from emosight.study.extraction import plan_extract
from emosight.study.recipes import atlas_steps, readout_steps, suppression_steps
from emosight.study.recipes.materials import Materials
from emosight.study.steering.sweeps import plan_sweep


@dataclass(frozen=True)
class Step:
    table: str
    """The recipe's table that asks for the step and holds its settings."""
    result: str
    """The name of its file, less `.nc`."""
    make: Callable[..., Any]
    """Takes the materials, the results that it `needs`, and its table as keywords."""
    needs: tuple[str, ...] = ()
    """The tables of the steps whose results it reads."""
    uses: tuple[str, ...] = ()
    """The materials that its result depends on."""
    check: Callable[[Materials, Any], Cost | None] = lambda given, table: None
    """Refuses now, without weights, what would fail later."""
    resumable: bool = False
    """`make` also takes `out` and `overwrite`, and stores its own work as it goes."""


def _sweep(given: Materials, directions: xr.DataArray, direction: Any, **options: Any) -> xr.Dataset:
    steered = given.steered if given.steered[1:] else given.steered[0]
    return es.sweep(given.model, directions.sel(direction=steered), given.prompts, **options)


def _score(given: Materials, runs: xr.Dataset, **options: Any) -> xr.Dataset:
    return es.score(runs, model=given.model, **options | {"scorers": given.scorers})


def _controls(given: Materials, acts: xr.Dataset, scored: xr.Dataset, **options: Any) -> xr.Dataset:
    return es.controls(given.model, acts, scored, scorers=given.scorers, **options)


def _check_directions(given: Materials, table: Any) -> None:
    given.require_pooling(table.pooling)
    check_directions(given.stimuli, table)


def _check_geometry(given: Materials, table: Any) -> None:
    given.require_pooling(table.pooling)
    check_geometry(given.stimuli, table)


def _check_sweep(given: Materials, table: Any) -> Cost:
    options = table.model_dump(exclude={"direction"}) | {"layers": given.extracted_layers(table.layers)}
    return plan_sweep(given.model, given.prompts, len(given.steered), **options)


def _check_controls(given: Materials, table: Any) -> Cost:
    """At most: a cell may be chosen twice, or not at all."""
    sweep = given.tables.table("sweep")
    if not any(sweep.alphas):
        raise EmosightError("It needs a sweep with a dose above 0.")
    arms = table.directions * len(table.cells) + table.resamples + table.noise_floor + table.prompting
    prompts = held_out(given.prompts, table.held_out, table.seed)
    cell = sweep.model_dump(exclude={"direction"}) | {"layers": [0], "alphas": [max(sweep.alphas)]}
    return plan_sweep(given.model, prompts, max(arms, 1) * len(given.steered), **cell)


# In the order in which they run.
STEPS = [
    Step("concept", "scorer_check", lambda given, **_: given.scorer_check, uses=("stimuli", "scorers")),
    Step(
        "extract",
        "activations",
        lambda given, **options: es.extract(given.model, given.stimuli, **options),
        uses=("model", "stimuli"),
        check=lambda given, table: plan_extract(given.model, given.stimuli, **table.model_dump()),
        resumable=True,
    ),
    Step(
        "probe",
        "probes",
        lambda _, acts, **options: es.probe(acts, **options),
        needs=("extract",),
        check=lambda given, table: check_probes(given.stimuli, table),
    ),
    Step(
        "directions",
        "directions",
        lambda _, acts, **options: es.directions(acts, **options),
        needs=("extract",),
        check=_check_directions,
    ),
    Step(
        "geometry",
        "geometry",
        lambda _, acts, **options: es.geometry(acts, **options),
        needs=("extract",),
        check=_check_geometry,
    ),
    Step("readout", "readout", readout_steps.fit, needs=("extract",), check=readout_steps.check_fit),
    Step(
        "monitor",
        "monitored",
        readout_steps.monitor,
        needs=("readout",),
        uses=("prompts",),
        check=readout_steps.check_monitor,
    ),
    Step(
        "sweep", "sweep", _sweep, needs=("directions",), uses=("prompts",), check=_check_sweep, resumable=True
    ),
    Step("score", "scored", _score, needs=("sweep",), uses=("scorers",), resumable=True),
    Step("effects", "effects", lambda _, scored, **options: es.effects(scored, **options), needs=("score",)),
    Step("windows", "windows", lambda _, scored, **options: es.windows(scored, **options), needs=("score",)),
    Step(
        "controls",
        "controls",
        _controls,
        needs=("extract", "score"),
        check=_check_controls,
        resumable=True,
    ),
    Step(
        "stories",
        "stories",
        atlas_steps.stories,
        uses=("model", "stimuli"),
        check=atlas_steps.check_stories,
        resumable=True,
    ),
    Step(
        "atlas",
        "atlas",
        atlas_steps.atlas,
        needs=("stories",),
        uses=("word_ratings",),
        check=atlas_steps.check_atlas,
        resumable=True,
    ),
    Step(
        "atlas_profile",
        "atlas_profile",
        atlas_steps.profile,
        needs=("atlas",),
        uses=("prompts", "atlas_profile.scorers"),
        check=atlas_steps.check_profile,
        resumable=True,
    ),
    Step(
        "suppression",
        "suppression",
        suppression_steps.suppression,
        needs=("directions",),
        uses=("signed_prompts", "suppression.scorers"),
        check=suppression_steps.check_suppression,
        resumable=True,
    ),
    Step(
        "behaviour",
        "behaviour",
        suppression_steps.behaviour,
        needs=("directions",),
        uses=("questions",),
        check=suppression_steps.check_behaviour,
        resumable=True,
    ),
]
