"""The general path: padded batches through the model's own forward pass and `generate`.

It serves any decoder, and NDIF.
"""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import nnsight
import numpy as np
import torch

from emosight.engine import traces
from emosight.engine.architecture import Architecture
from emosight.engine.jobs import base_job, compile_edits, streams
from emosight.engine.work import Forward, Generate, Results, gauge_job

Inputs = dict[str, Any]


def prepare_forward(architecture: Architecture, work: Forward) -> tuple[Inputs, traces.Job]:
    """Padding goes on the right, where no real token of a causal model can see it."""
    lengths = np.array([len(row.tokens) for row in work.rows])[:, None]
    width = int(lengths.max())
    position, number = np.arange(width), np.arange(len(work.rows))[:, None]
    tokens = torch.tensor([row.tokens + row.tokens[-1:] * (width - len(row.tokens)) for row in work.rows])
    generated = position >= np.array([row.start for row in work.rows])[:, None]
    owner = np.where(position < lengths, number, -1).ravel()
    edits = compile_edits(work.rows, owner, generated.ravel(), np.tile(position == 0, len(work.rows)))
    job = work.job(number * width + np.minimum(position, lengths - 1), number.repeat(width))
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), "use_cache": False}
    return inputs, base_job(architecture, work) | job | {"edits": edits}


def prepare_generation(architecture: Architecture, work: Generate) -> tuple[Inputs, traces.Job]:
    width = max(len(row.tokens) for row in work.rows)
    real = np.arange(width) >= np.array([width - len(row.tokens) for row in work.rows])[:, None]
    number = np.arange(len(work.rows))
    passes = work.steps + bool(work.gauges)
    inputs: Inputs = {
        "input_ids": torch.tensor(
            [row.tokens[:1] * (width - len(row.tokens)) + row.tokens for row in work.rows]
        ),
        "attention_mask": torch.from_numpy(real).long(),
        "max_new_tokens": passes,
        "eos_token_id": list(work.stop_tokens) or None,
        "pad_token_id": work.stop_tokens[0] if work.stop_tokens else 0,
        "do_sample": False,
        "use_cache": True,
    }
    job = base_job(architecture, work) | gauge_job(work.gauges)
    if work.listener:
        job["tap"], inputs["stopping_criteria"] = _listening(work, width)
    owner, first = np.where(real, number[:, None], -1), real.cumsum(1) == 1
    return inputs, job | {
        "edits": compile_edits(work.rows, owner.ravel(), False, first.ravel()),
        "generated_edits": compile_edits(work.rows, number, True),
        "steps": passes,
        "temperature": work.temperature,
        "streams": streams(work.rows),
    }


def _listening(work: Generate, width: int) -> tuple[Callable[[torch.Tensor], None], list[Callable[..., Any]]]:
    """Where the trace leaves each pass's values, and the stopping criterion that hands them to the listener."""
    values: list[torch.Tensor] = []
    alive = np.ones(len(work.rows), bool)

    def ended(sequences: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        if values:
            read = sequences[:, -2].cpu().numpy()
            alive[np.isin(read, work.stop_tokens)] = False
            work.announce(alive, sequences.shape[1] - width - 2, read, values.pop().numpy())
        return torch.from_numpy(~alive).to(sequences.device)

    return values.append, [ended]


@contextmanager
def freeing() -> Iterator[None]:
    """Frees a trace's logits and cache as it ends: nnsight leaves the frames that hold them in reference cycles.

    While the collector waits, those cycles stay in its youngest generation, which it clears in microseconds.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(0)
        if was_enabled:
            gc.enable()


@freeing()
def trace_forward(
    model: Any, body: Callable[..., Any], inputs: Inputs, job: traces.Job
) -> dict[str, torch.Tensor]:
    """One pass, which ends as soon as `body` has what it needs."""
    with model.trace(**inputs) as tracer:
        result = nnsight.save(body(model, job))
        tracer.stop()
    return result


def trace_generation(model: Any, inputs: Inputs, job: traces.Job) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* was never reached")  # every row stopped early
        with model.trace(fn="generate") as tracer:
            result = nnsight.save({"finite": [], "value": []})
            with tracer.invoke(**inputs):
                traces.steer_generation(model, tracer, job, result)
            with tracer.invoke():
                result["tokens"] = tracer.result[:, inputs["input_ids"].shape[1] :].cpu().clone()
    return result


def generation_results(work: Generate, traced: dict[str, Any]) -> Results:
    written, passes = traced["tokens"].numpy()[:, : work.steps], traced["tokens"].shape[1]
    ended = np.isin(written, work.stop_tokens).cumsum(1) > 0
    n_tokens = (~ended).sum(1)
    finite = torch.stack(traced["finite"], 1).numpy()[:, :passes]
    values = work.blank_values()
    for step, value in enumerate(traced["value"][: work.steps]):
        values[:, step] = value.numpy()
    return {
        "tokens": np.pad(written, ((0, 0), (0, work.steps - written.shape[1]))),
        "n_tokens": n_tokens,
        "value": values,
        "finite": finite | (np.arange(passes) > n_tokens[:, None]),
    }
