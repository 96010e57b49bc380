"""How a recipe makes and checks the atlas, suppression and behaviour."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import emosight as es
from emosight.analysis.atlas import emotions_among
from emosight.analysis.targets import read_targets
from emosight.core.errors import EmosightError, choose
from emosight.core.inputs.cells import tidy
from emosight.core.provenance import stamp
from emosight.core.settings.layers import resolve_layers
from emosight.core.settings.suppression import BehaviourSettings
from emosight.study.cost import Cost
from emosight.study.emotion_atlas import atlas_layers, atlas_texts, checked_ratings, profile_sweep
from emosight.study.extraction import plan_extract
from emosight.study.materials import Materials
from emosight.study.questioning import behaviour_work
from emosight.study.stored_rows import cost_of
from emosight.study.storytelling import story_emotions, story_work
from emosight.study.suppressing import Family, suppression_work
from emosight.study.sweeps import plan_sweep


def stories(given: Materials, out: Path, **options: Any) -> None:
    """Stimuli of the user's own take the place of the model's stories."""
    if not _own_texts(given):
        es.stories(given.model, out=out, **options)
        return
    columns = {
        name: ("story", column.to_numpy(object)) for name, column in atlas_texts(given.stimuli).items()
    }
    es.write(stamp(xr.Dataset(columns).set_coords(["emotion", "group"]), "stories", {}), out)


def check_stories(given: Materials, table: Any) -> Cost | None:
    _emotions(given)
    return None if _own_texts(given) else cost_of(given.model, story_work(given.model, table)[1])


def atlas(given: Materials, texts: xr.Dataset, **options: Any) -> xr.Dataset:
    return es.atlas(given.model, texts, ratings=_own_ratings(given), **options)


def check_atlas(given: Materials, table: Any) -> Cost:
    checked_ratings(_own_ratings(given), _emotions(given))
    kept: dict[str, Any] = {"pooling": "mean", "layers": atlas_layers(given.model, table)[1]}
    axes = plan_extract(given.model, es.read_stimuli(), **kept)
    if _own_texts(given):
        return axes + plan_extract(given.model, atlas_texts(given.stimuli), **kept)
    _, work = story_work(given.model, given.tables.table("stories"))
    return axes + Cost(tokens=len(work.rows) * work.steps, requests=axes.requests)


def profile(given: Materials, found: xr.Dataset, **options: Any) -> xr.Dataset:
    scorers = given.scorers_of("atlas_profile")
    return es.atlas_profile(given.model, found, given.prompts, **options | {"scorers": scorers})


def check_profile(given: Materials, table: Any) -> Cost:
    kept, known = atlas_layers(given.model, given.tables.table("atlas"))[1], dict.fromkeys(_emotions(given))
    layers = _among(given, table.layers or kept, kept, "atlas.layers")
    for name in table.emotions or ():
        choose("emotion", tidy(name), known)
    count = 1 + (len(table.emotions) if table.emotions else 2)
    return plan_sweep(given.model, given.prompts, count, **profile_sweep(table) | {"layers": layers})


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


def _own_texts(given: Materials) -> bool:
    return given.tables.table("stimuli").path is not None


def _own_ratings(given: Materials) -> Any:
    return given.word_ratings if given.tables.table("word_ratings").path else None


def _emotions(given: Materials) -> list[str]:
    if _own_texts(given):
        return emotions_among(atlas_texts(given.stimuli)["emotion"])
    return emotions_among(story_emotions(given.tables.table("stories")))


def _among(given: Materials, wanted: Any, kept: Any, setting: str) -> list[int]:
    layers, kept = (resolve_layers(named, given.model.depth) for named in (wanted, kept))
    if missing := set(layers) - set(kept):
        raise EmosightError(f"It needs layer {min(missing)}, which {setting} leaves out.")
    return layers


def _stand_ins(given: Materials, names: Any, wanted: Any) -> xr.DataArray:
    """Vectors in the shape of those that the recipe will find, if it will."""
    known = dict.fromkeys(
        target.name for target in read_targets(given.stimuli, given.tables.table("directions"))
    )
    for name in names:
        choose("direction", name, known)
    layers = _among(given, wanted, given.tables.table("extract").layers or "all", "extract.layers")
    ones = np.ones((len(names), len(layers), given.model.hidden), np.float32)
    coords = {"layer": layers} | dict.fromkeys(("norm", "neutral"), ("layer", np.ones(len(layers))))
    return xr.DataArray(ones, coords, dims=("direction", "layer", "hidden"))
