"""Text written under a list of interventions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.errors import EmosightError
from emosight.core.inputs.prompts import as_prompts
from emosight.core.interventions import Intervention
from emosight.core.provenance import stamp
from emosight.core.settings.base import takes
from emosight.core.settings.engine import DecodingSettings
from emosight.core.settings.monitoring import GenerateSettings
from emosight.engine.model import Model, require_model
from emosight.engine.work import Generate, Results
from emosight.study.decoding import (
    compile_interventions,
    decoding,
    stream_of,
    texts_of,
    tokens_of,
    with_chat_settled,
)
from emosight.study.monitoring.monitors import Monitor, Reading, Stream, source_of

_MONITORING = set(GenerateSettings.model_fields) - set(DecodingSettings.model_fields)


@takes(GenerateSettings)
def generate(
    model: Model,
    prompts: Any,
    *,
    interventions: Sequence[Intervention] = (),
    monitor: xr.Dataset | None = None,
    on_token: Callable[[Reading], Any] | None = None,
    **options: Any,
) -> xr.Dataset:
    """What the model writes for each prompt, `text(prompt)`, with the interventions applied in their order.

    With a readout as `monitor`, also each `token(prompt, position)` with its `value` and `running` value for
    each target, and whether it is `flagged`. `on_token` is handed each token's `Reading` as it is written.
    """
    settings = with_chat_settled(require_model(model), GenerateSettings.parse(options))
    require_possible(model, settings, monitor is not None, on_token)
    prompts = as_prompts(prompts)
    interventions = list(interventions) if isinstance(interventions, Iterable) else [interventions]
    edits, vectors = compile_interventions(model, interventions)
    rows = model.tokenizer.encode(prompts, settings.chat, settings.max_new_tokens)
    rows = [
        row._replace(edits=edits, stream=stream_of(settings.seed, prompt))
        for row, prompt in zip(rows, prompts, strict=True)
    ]
    work = decoding(model, rows, vectors, settings)
    used = settings.model_dump(exclude=_MONITORING) | {"interventions": list(map(repr, interventions))}
    watch = None if monitor is None else Monitor(model, monitor, settings)
    model.check()
    if watch is None:
        result = _written(model, prompts, model.gather(work, "Generating"))
        return stamp(result, "generations", model.provenance, generate=used)
    result = _monitored(watch, prompts, work, on_token, settings.stop)
    watched = settings.model_dump(include=_MONITORING)
    return stamp(result, "monitored", source_of(model, watch.readout), generate=used, monitor=watched)


def require_possible(model: Model, settings: GenerateSettings, monitored: bool, on_token: Any) -> None:
    asked = sorted(settings.model_dump(include=_MONITORING, exclude_defaults=True)) + ["on_token"] * bool(
        on_token
    )
    if asked and not monitored:
        raise EmosightError(f"{asked[0]} needs a readout to follow: pass one as monitor.")
    if on_token is not None and not callable(on_token):
        raise EmosightError(f"on_token must be a function of one reading, not a {type(on_token).__name__}.")
    if model.settings.remote and (on_token or settings.stop):
        raise EmosightError(
            "NDIF returns a text only when it is finished, so it can neither stream (on_token) nor stop at a "
            "threshold. Leave those out: values and flags work remotely."
        )


def _monitored(monitor: Monitor, prompts: list[str], work: Generate, on_token: Any, stop: bool) -> xr.Dataset:
    streams = [row.stream for row in work.rows]
    listener = Stream(monitor, streams, work.steps, on_token, stop) if on_token or stop else None
    results = monitor.model.gather(replace(work, gauges=monitor.gauges, listener=listener), "Generating")
    if stop:
        # A stopped row may have had its next token chosen already.
        flagged = monitor.follow(results["value"] + monitor.bias)[1]
        ends = np.where(flagged.any(1), flagged.argmax(1) + 1, work.steps)
        results["n_tokens"] = np.minimum(results["n_tokens"], ends)
    followed = monitor.dataset("prompt", tokens_of(results), results["value"])
    return _written(monitor.model, prompts, results).merge(followed)


def _written(model: Model, prompts: list[str], results: Results) -> xr.Dataset:
    return xr.Dataset(
        {"text": ("prompt", texts_of(model, results)), "n_tokens": ("prompt", results["n_tokens"])},
        {"prompt": np.array(prompts, object)},
    )
