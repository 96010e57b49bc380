"""A recipe's [suppression] and [behaviour] steps."""

from typing import Any

import numpy as np
import xarray as xr

import emosight as es
from emosight.core.settings.suppression import BehaviourSettings
from emosight.study.cost import Cost, cost_of
from emosight.study.recipes.materials import Materials
from emosight.study.steering.questioning import behaviour_work
from emosight.study.steering.suppressing import Family, suppression_work


def suppression(given: Materials, directions: xr.DataArray, direction: str, **options: Any) -> xr.Dataset:
    family, scorers = (
        directions.isel(direction=directions.target == direction),
        given.scorers_of("suppression"),
    )
    return es.suppression(given.model, family, given.signed_prompts, **options | {"scorers": scorers})


def check_suppression(given: Materials, table: Any) -> Cost:
    blank = _stand_ins(given, [table.direction], table.ranges).isel(direction=0)
    controls = [blank.assign_coords(control="random")] * 2 * given.tables.table("directions").controls
    _, *works = suppression_work(
        given.model, Family(blank, controls), given.signed_prompts.text.tolist(), table
    )
    return sum((cost_of(given.model, work) for work in works), Cost())


def behaviour(given: Materials, directions: xr.DataArray, direction: Any, **options: Any) -> xr.Dataset:
    own = {
        key: value
        for key, value in options.items()
        if key in (*BehaviourSettings.model_fields, "out", "overwrite")
    }
    return es.behaviour(given.model, directions.sel(direction=list(direction)), given.questions, **own)


def check_behaviour(given: Materials, table: Any) -> Cost:
    blank = _stand_ins(given, table.direction, table.layers)
    return cost_of(given.model, behaviour_work(given.model, blank, given.questions, table)[0])


def _stand_ins(given: Materials, names: Any, wanted: Any) -> xr.DataArray:
    """Vectors in the shape of those that the recipe will find, if it will."""
    given.directions(names)
    layers = given.extracted_layers(wanted)
    ones = np.ones((len(names), len(layers), given.model.hidden), np.float32)
    coords = {"layer": layers} | dict.fromkeys(("norm", "neutral"), ("layer", np.ones(len(layers))))
    return xr.DataArray(ones, coords, dims=("direction", "layer", "hidden"))
