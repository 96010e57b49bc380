"""A recipe's [stories], [atlas] and [atlas_profile] steps."""

from pathlib import Path
from typing import Any

import xarray as xr

import emosight as es
from emosight.analysis.atlas import emotions_among
from emosight.core.errors import choose
from emosight.core.inputs.cells import tidy
from emosight.core.provenance import stamp
from emosight.study.atlas.emotion_atlas import atlas_layers, atlas_texts, checked_ratings, profile_sweep
from emosight.study.atlas.storytelling import story_emotions, story_work
from emosight.study.cost import Cost, cost_of
from emosight.study.extraction import plan_extract
from emosight.study.recipes.materials import Materials
from emosight.study.steering.sweeps import plan_sweep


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
    layers = given.layers_among(table.layers, kept, "atlas.layers")
    for name in table.emotions or ():
        choose("emotion", tidy(name), known)
    count = 1 + (len(table.emotions) if table.emotions else 2)
    return plan_sweep(given.model, given.prompts, count, **profile_sweep(table) | {"layers": layers})


def _own_texts(given: Materials) -> bool:
    return given.tables.table("stimuli").path is not None


def _own_ratings(given: Materials) -> Any:
    return given.word_ratings if given.tables.table("word_ratings").path else None


def _emotions(given: Materials) -> list[str]:
    if _own_texts(given):
        return emotions_among(atlas_texts(given.stimuli)["emotion"])
    return emotions_among(story_emotions(given.tables.table("stories")))
