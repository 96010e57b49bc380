"""Score generations, and judge whether they are coherent."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from emosight.analysis.steering.coherence import coherence, prefixes
from emosight.core.errors import EmosightError
from emosight.core.inputs.prompts import as_texts
from emosight.core.provenance import recorded_model, require, require_same_model, settings_of, stamp
from emosight.core.settings.base import takes
from emosight.core.settings.scoring import ScoreSettings
from emosight.core.store import Store, model_identity
from emosight.core.vectors import concepts_of
from emosight.scoring.scorer import Scorer
from emosight.study.judging.measurements import Measurements, Pair, pairs_of
from emosight.study.judging.scorers import check_scorers

if TYPE_CHECKING:
    from emosight.engine.model import Model


def rate(texts: Any, scorer: Any) -> xr.DataArray:
    """One scorer's rating of any texts, between -1 and 1, along `item`."""
    # Generations may be blank, which `as_texts` refuses.
    plain = isinstance(texts, list | np.ndarray) and len(texts) and all(isinstance(t, str) for t in texts)
    items = [str(text) for text in texts] if plain else as_texts(texts)
    (loaded,) = check_scorers([scorer])
    scores = Measurements(Store(None, "scores", {})).scores(loaded, items)
    coords = {"text": ("item", np.array(items, object)), "scorer": loaded.name, "measures": loaded.measures}
    rated = xr.DataArray([scores[text] for text in items], coords, dims="item", name="score")
    return stamp(rated, "scores", {}, rate={"scorer": loaded.name, "scorer_version": loaded.version})


@takes(ScoreSettings)
def score(
    runs: xr.Dataset,
    *,
    scorers: Any = None,
    model: "Model | None" = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """`runs` with each text's `score` between -1 and 1, `coherent`, and the measures behind it.

    A scorer may also be a function from a list of texts to their scores. Perplexity is measured by `model`,
    or else by the model that `runs` names. With `out`, the same call again measures only new texts.
    """
    require(runs, "generations from sweep or generate", "text", "prompt")
    gate = ScoreSettings.parse(options)
    pairs = {prefix: pairs_of(runs, prefix) for prefix in prefixes(runs)}
    wanted = set().union(*pairs.values())
    if not wanted or not all(isinstance(part, str) for pair in wanted for part in pair):
        raise EmosightError("The generations need a string for every prompt and every text.")
    loaded = check_scorers(scorers, filter(None, concepts_of(runs)))
    model = _writer(runs, model, client)
    chat = _chat(runs)
    texts = {text for _, text in wanted}

    with Store(out, "scored", _identity(runs, model, loaded, gate), overwrite) as store:
        known = Measurements(store)
        scores = [known.scores(scorer, texts) for scorer in loaded]
        perplexities = known.perplexities(model, wanted, chat)
        scored = _with_measures(runs, pairs, scores, perplexities).assign_coords(
            scorer=[scorer.name for scorer in loaded],
            measures=("scorer", [scorer.measures for scorer in loaded]),
            scorer_version=("scorer", [scorer.version or "" for scorer in loaded]),
        )
        used = gate.model_dump() | {"scorers": [scorer.name for scorer in loaded]}
        scored = stamp(coherence(scored, gate), "scored", model.provenance | runs.attrs, score=used)
        return known.finish(scored)


def _chat(runs: xr.Dataset) -> bool | None:
    return (settings_of(runs, "sweep") or settings_of(runs, "generate")).get("chat")


def _writer(runs: xr.Dataset, given: Any, client: Any) -> "Model":
    from emosight.engine.model import load, require_model

    model = require_model(load(**recorded_model(runs.attrs)) if given is None else given).on(client)
    require_same_model("generations", runs.attrs, model.provenance)
    model.check()
    return model


def _identity(runs: xr.Dataset, model: "Model", scorers: list[Scorer], gate: ScoreSettings) -> dict[str, Any]:
    return (
        json.loads(runs.attrs.get("identity", "{}"))
        | {f"the perplexity's {key}": value for key, value in model_identity(model.provenance).items()}
        | {"chat": model.tokenizer.uses_chat(_chat(runs))}
        | {f"the fingerprint of scorer {scorer.name!r}": scorer.version for scorer in scorers}
        | gate.model_dump(exclude={"scorers"})
    )


def _with_measures(
    runs: xr.Dataset,
    pairs: dict[str, list[Pair]],
    scores: list[dict[str, float]],
    perplexities: dict[Pair, float],
) -> xr.Dataset:
    scored = runs.drop_vars(
        ["score", "baseline_score", "scorer", "measures", "scorer_version"], errors="ignore"
    )
    for prefix, own in pairs.items():
        dims, shape = runs[f"{prefix}text"].dims, runs[f"{prefix}text"].shape
        values = [[found[text] for _, text in own] for found in scores]
        scored[f"{prefix}score"] = ("scorer", *dims), np.reshape(values, (-1, *shape))
        scored[f"{prefix}perplexity"] = dims, np.reshape([perplexities[pair] for pair in own], shape)
    return scored
