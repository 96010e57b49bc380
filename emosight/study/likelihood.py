"""How likely the studied model finds a text after its prompt."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.errors import EmosightError
from emosight.core.provenance import require_same_model
from emosight.engine.model import Model, load
from emosight.engine.work import Likelihood, Row


def continued(model: Model, prompts: Sequence[str], texts: Sequence[str], chat: bool | None) -> list[Row]:
    """One row for each prompt and the text that follows it."""
    distinct = list(dict.fromkeys(prompts))
    openings = dict(zip(distinct, model.tokenizer.encode(distinct, chat), strict=True))
    rows = []
    for prompt, tokens in zip(prompts, model.tokenizer.continuations(texts), strict=True):
        opening = openings[prompt].tokens
        rows.append(Row((*opening, *tokens), len(opening), len(opening) + len(tokens)))
    return rows


def perplexity(
    model: Model,
    prompts: Sequence[str],
    texts: Sequence[str],
    *,
    chat: bool | None = None,
    client: Any = None,
) -> np.ndarray:
    """Of each text after its prompt, with no steering. NaN for an empty text."""
    pairs = list(zip(map(str, prompts), map(str, texts), strict=True))
    distinct = [pair for pair in dict.fromkeys(pairs) if pair[1]]
    if not distinct:
        return np.full(len(pairs), np.nan)
    rows = continued(model, [prompt for prompt, _ in distinct], [text for _, text in distinct], chat)
    if context := model.architecture.context:
        # Read again, a text that filled the context can take a few more tokens than it was written in.
        rows = [row._replace(tokens=row.tokens[:context], stop=min(row.stop, context)) for row in rows]
    model.check()
    total = model.gather(Likelihood(rows=rows), "Measuring perplexity", client=client)["log_probability"]
    counts = np.array([row.stop - row.start or np.nan for row in rows])
    found = dict(zip(distinct, np.exp(-total / counts), strict=True))
    return np.array([found.get(pair, np.nan) for pair in pairs])


def model_of(runs: xr.Dataset) -> Model:
    """The model that wrote `runs`, where and as it ran then."""
    made_with: Mapping[Any, Any] = runs.attrs
    if "model" not in made_with:
        raise EmosightError(
            "These generations name no model, and perplexity needs it: pass model= (--model)."
        )
    remote = made_with.get("backend", "local") != "local"
    revision = made_with.get("model_revision") or None
    model = load(
        made_with["model"], remote=remote, revision=revision, dtype=None if remote else made_with.get("dtype")
    )
    require_same_model("generations", made_with, model.provenance)
    return model
