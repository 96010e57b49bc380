"""From texts that are labelled with emotions to the atlas, and its layer profile beside the mean difference's."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.atlas import NEUTRAL, emotion_vectors, emotions_among
from emosight.analysis.atlas.profile import MEAN_DIFFERENCE
from emosight.analysis.atlas.ratings import FEWEST_WORDS, ratings_of
from emosight.analysis.directions import directions
from emosight.core.errors import EmosightError, choose
from emosight.core.inputs.cells import tidy
from emosight.core.inputs.labelled import read_word_ratings
from emosight.core.inputs.prompts import as_prompts
from emosight.core.inputs.stimuli import as_stimuli, read_stimuli
from emosight.core.provenance import digest, require, require_same_model, stamp
from emosight.core.settings.atlas import AtlasSettings, ProfileSettings
from emosight.core.settings.base import takes
from emosight.core.settings.engine import DecodingSettings
from emosight.core.settings.layers import resolve_layers
from emosight.core.settings.scoring import ScoreSettings
from emosight.core.store import Store, model_identity
from emosight.engine.model import Model, require_model
from emosight.study.atlas.logit_lens import lens
from emosight.study.extraction import extract
from emosight.study.judging.scorers import check_scorers
from emosight.study.judging.scores import score
from emosight.study.steering.sweeps import sweep


@takes(AtlasSettings)
def atlas(
    model: Model,
    texts: Any,
    *,
    ratings: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """A unit `vector(direction, layer, hidden)` for each emotion, and their map, alignment and top tokens.

    `texts` is the result of `stories`, or any table with `text` and `emotion`. `ratings` is a table or file
    of words and their ratings; by default, the bundled vocabulary's model-labelled classes. Wherever a
    direction is wanted, pass `result.sel(direction="joy")`.
    """
    model, settings = require_model(model).on(client), AtlasSettings.parse(options)
    table, (shown, layers) = atlas_texts(texts), atlas_layers(model, settings)
    rated = checked_ratings(ratings, emotions_among(table["emotion"]))
    model.check()
    identity = model_identity(model.provenance) | settings.model_dump() | {"layers": layers}
    for name, frame in {"texts": table, "ratings": rated}.items():
        identity[f"the checksum of the {name}"] = digest(frame.to_dict("list"))
    with Store(out, "atlas", identity, overwrite) as store:
        for finished in store.parts():
            return store.finish(finished, holds_all=True)
        acts, stimuli = (
            extract(model, given, pooling="mean", layers=layers, **_within(store, name))
            for name, given in {"texts": table, "stimuli": read_stimuli()}.items()
        )
        result = emotion_vectors(acts, directions(stimuli), rated, shown, settings)
        result = result.assign_attrs(ratings="bundled" if ratings is None else "given", naming=_naming(table))
        read = lens(model, result, layers=shown, top=settings.top).isel(layer=0, drop=True)
        result = result.assign(read[["token", "logit"]])
        used = settings.model_dump() | {"layers": layers}
        return store.finish(stamp(result, "atlas", model.provenance, atlas=used), holds_all=True)


def atlas_texts(given: Any) -> pd.DataFrame:
    """The labelled `text`, `emotion` and `group`. A table without neutral texts gets the bundled ones."""
    if isinstance(given, xr.Dataset):
        require(given, "stories", "text", "emotion", "group")
        given = pd.DataFrame(
            {name: given[name].values for name in ("text", "emotion", "group")}, dtype=object
        )
        given = given[given["text"].str.strip() != ""]
    table = as_stimuli(given)
    if "emotion" not in table:
        raise EmosightError(f"An atlas needs a column 'emotion', but the texts have: {', '.join(table)}.")
    table = table.loc[table["emotion"] != "", ["text", "emotion", "group"]]
    if (table["emotion"] == NEUTRAL).sum() < 2:
        neutral = read_stimuli().query("valence == 0")[["text"]].assign(emotion=NEUTRAL, group="")
        table = pd.concat([table, neutral])
    return table.reset_index(drop=True)


def atlas_layers(model: Model, settings: AtlasSettings) -> tuple[int, list[int]]:
    """The shown layer, and all."""
    (shown,) = resolve_layers(settings.shown_layer, model.depth)
    return shown, sorted({shown, *resolve_layers(settings.layers or "all", model.depth)})


def checked_ratings(given: Any, emotions: list[str]) -> pd.DataFrame:
    rated = read_word_ratings(given)
    found = int(ratings_of(emotions, rated).count("direction").max())
    if given is not None and found < FEWEST_WORDS:
        raise EmosightError(
            f"The word ratings cover {found} of the {len(emotions)} emotions ({', '.join(emotions[:3])}, ...), "
            f"and a correlation needs {FEWEST_WORDS}."
        )
    return rated


@takes(ProfileSettings)
def atlas_profile(
    model: Model,
    atlas: xr.Dataset,
    prompts: Any,
    *,
    scorers: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """A scored sweep of some emotions and of the mean-difference valence direction, with equal doses.

    `toward(direction)` is the sign of each one's alignment with valence. `effects` accepts the result.
    """
    model, settings = require_model(model).on(client), ProfileSettings.parse(options)
    require(atlas, "an atlas", "vector", "axis_vector", "alignment")
    require_same_model("atlas's vectors", atlas.attrs, model.provenance)
    vectors, prompts = _beside_mean_difference(atlas, settings), as_prompts(prompts)
    loaded, sweeping = check_scorers(scorers, ["valence"]), profile_sweep(settings)
    identity = model_identity(model.provenance) | sweeping
    identity["the checksum of the vectors and prompts"] = digest(vectors.values.tobytes(), prompts)
    with Store(out, "atlas_profile", identity, overwrite) as store:
        runs = next(store.parts(), None) or sweep(
            model, vectors, prompts, **sweeping, **_within(store, "sweep")
        )
        gate = settings.shared_with(ScoreSettings, "scorers")
        scored = score(runs, scorers=loaded, model=model, **gate, **_within(store, "scored"))
        return store.finish(scored, holds_all=True)


def profile_sweep(settings: ProfileSettings) -> dict[str, Any]:
    return settings.model_dump(include={"layers", *DecodingSettings.model_fields}) | {
        "alphas": [settings.alpha]
    }


def _beside_mean_difference(atlas: xr.Dataset, settings: ProfileSettings) -> xr.DataArray:
    along = atlas.alignment.sel(axis="valence", layer=atlas.attrs["shown_layer"]).to_series()
    names = list(dict.fromkeys(map(tidy, settings.emotions or (along.idxmax(), along.idxmin()))))
    toward = [1 if choose("emotion", name, along.to_dict()) >= 0 else -1 for name in names]
    values = np.concatenate([atlas.axis_vector.sel(axis=["valence"]), atlas.vector.sel(direction=names)])
    coords = {"direction": [MEAN_DIFFERENCE, *names], "toward": ("direction", [1, *toward])}
    return xr.DataArray(
        values,
        coords | {"layer": atlas.layer.values, "norm": atlas["norm"].variable},
        dims=("direction", "layer", "hidden"),
        attrs=atlas.attrs,
    )


def _within(store: Store, name: str) -> dict[str, Any]:
    return {"out": store.within(name), "overwrite": store.overwrite}


def _naming(table: pd.DataFrame) -> float:
    """The share of emotional texts that hold their own label, which makes them easy to tell apart."""
    rows = table[table["emotion"] != NEUTRAL]
    return float(
        np.mean([name in text.lower() for name, text in zip(rows["emotion"], rows["text"], strict=True)])
    )
