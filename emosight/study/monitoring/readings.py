"""A readout applied to texts that exist: one value for each text, or for each token."""

from typing import Any

import numpy as np
import xarray as xr

from emosight.core.errors import EmosightError
from emosight.core.inputs.prompts import as_texts
from emosight.core.interventions import point_of
from emosight.core.provenance import settings_of, stamp
from emosight.core.settings.base import takes
from emosight.core.settings.monitoring import TranscriptSettings
from emosight.engine.model import Model, require_model
from emosight.engine.work import Pool, Row, Track
from emosight.study.decoding import with_chat_settled
from emosight.study.likelihood import continued
from emosight.study.monitoring.monitors import Monitor, checked_readout, source_of


def readout(model: Model, readout: xr.Dataset, texts: Any) -> xr.Dataset:
    """Each text's `value(target, item)`, on the scale of the ratings that the readout was fitted to."""
    readout, texts = checked_readout(require_model(model), readout), as_texts(texts)
    layers, place = np.unique(readout["layer"].values, return_inverse=True)
    rows = _alone(model, readout, texts)
    # Position 0 is an outlier that no fit has seen, so a lone token is read after a line break.
    opening = tuple(model.tokenizer.continuations(["\n"])[0])
    rows = [
        Row((*opening, *row.tokens), len(opening), len(opening) + 1) if len(row.tokens) == 1 else row
        for row in rows
    ]
    model.check()
    values = np.empty((len(place), len(texts)))
    work = Pool(rows=rows, points=tuple(map(point_of, layers)), poolings=("mean",))
    for numbers, found in model.run(work, "Reading"):
        values[:, numbers] = np.vecdot(found["mean"][:, place], readout["weight"].values.astype(float)).T
    result = xr.Dataset(
        {"value": (("target", "item"), values + readout["bias"].values[:, None])},
        {"target": readout["target"].values, "text": ("item", np.array(texts, object))},
    )
    return stamp(result, "readings", source_of(model, readout))


@takes(TranscriptSettings)
def monitor(
    model: Model, readout: xr.Dataset, texts: Any, *, prompts: Any = None, **options: Any
) -> xr.Dataset:
    """Each token's `value` and `running` value over (target, item, position), in texts that are written already.

    With `prompts`, one for each text or one for all, each text is read as the model's reply.
    """
    settings = TranscriptSettings.parse(options)
    watch, texts = Monitor(require_model(model), readout, settings), as_texts(texts)
    coords = {}
    if prompts is None:
        if settings.chat:
            raise EmosightError("chat wraps the prompts that the texts answer, but none were given.")
        rows = _alone(model, readout, texts)
    else:
        prompts = as_texts(prompts, "prompts")
        prompts = prompts if prompts[1:] else prompts * len(texts)
        if len(prompts) != len(texts):
            raise EmosightError(
                f"There are {len(texts)} texts but {len(prompts)} prompts. Give one for each."
            )
        settings = with_chat_settled(model, settings)
        rows = continued(model, prompts, texts, settings.chat)
        coords["prompt"] = ("item", np.array(prompts, object))
        for text, row in zip(texts, rows, strict=True):
            model.tokenizer.require_fit(text, len(row.tokens), 0)
    model.check()
    tokens = [row.tokens[row.start : row.stop] for row in rows]
    work = Track(rows=rows, gauges=watch.gauges, length=max(map(len, tokens)))
    gauged = model.gather(work, "Reading")["value"]
    gauged[[row.start == 0 for row in rows], 0] = np.nan
    result = xr.Dataset(
        {"text": ("item", np.array(texts, object)), "n_tokens": ("item", list(map(len, tokens)))}, coords
    ).merge(watch.dataset("item", tokens, gauged))
    return stamp(result, "monitored", source_of(model, readout), monitor=settings.model_dump())


def _alone(model: Model, readout: xr.Dataset, texts: list[str]) -> list[Row]:
    """Set as the rated texts were."""
    return model.tokenizer.encode(texts, settings_of(readout, "extract").get("chat", False))
