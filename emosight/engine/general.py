"""The general path: padded batches through the model's own forward pass and `generate`.

It serves any decoder, and NDIF.
"""

import warnings
from collections.abc import Callable
from typing import Any

import nnsight
import numpy as np
import torch

from emosight.engine import traces
from emosight.engine.architecture import Architecture
from emosight.engine.jobs import base_job, compile_edits, streams
from emosight.engine.work import Forward, Generate, Results

Inputs = dict[str, Any]


def prepare_forward(architecture: Architecture, work: Forward) -> tuple[Inputs, traces.Job]:
    """Padding goes on the right, where no real token of a causal model can see it."""
    lengths = np.array([len(row.tokens) for row in work.rows])[:, None]
    width = int(lengths.max())
    position, number = np.arange(width), np.arange(len(work.rows))[:, None]
    tokens = torch.tensor([row.tokens + row.tokens[-1:] * (width - len(row.tokens)) for row in work.rows])
    generated = position >= np.array([row.start for row in work.rows])[:, None]
    edits = compile_edits(work.rows, np.where(position < lengths, number, -1).ravel(), generated.ravel())
    job = work.job(number * width + np.minimum(position, lengths - 1), number.repeat(width))
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), "use_cache": False}
    return inputs, base_job(architecture, work) | job | {"edits": edits}


def prepare_generation(architecture: Architecture, work: Generate) -> tuple[Inputs, traces.Job]:
    width = max(len(row.tokens) for row in work.rows)
    real = np.arange(width) >= np.array([width - len(row.tokens) for row in work.rows])[:, None]
    number = np.arange(len(work.rows))
    inputs = {
        "input_ids": torch.tensor(
            [row.tokens[:1] * (width - len(row.tokens)) + row.tokens for row in work.rows]
        ),
        "attention_mask": torch.from_numpy(real).long(),
        "max_new_tokens": work.steps,
        "eos_token_id": list(work.stop_tokens) or None,
        "pad_token_id": work.stop_tokens[0] if work.stop_tokens else 0,
        "do_sample": False,
        "use_cache": True,
    }
    return inputs, base_job(architecture, work) | {
        "edits": compile_edits(work.rows, np.where(real, number[:, None], -1).ravel(), False),
        "generated_edits": compile_edits(work.rows, number, True),
        "steps": work.steps,
        "temperature": work.temperature,
        "streams": streams(work.rows),
    }


def trace_forward(
    model: Any, body: Callable[..., Any], inputs: Inputs, job: traces.Job, backend: Any = None
) -> dict[str, torch.Tensor]:
    """One pass, which ends as soon as `body` has what it needs."""
    with model.trace(**inputs, backend=backend) as tracer:
        result = nnsight.save(body(model, job))
        tracer.stop()
    return result


def trace_generation(model: Any, inputs: Inputs, job: traces.Job, backend: Any = None) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* was never reached")  # every row stopped early
        with model.trace(fn="generate", backend=backend) as tracer:
            result = nnsight.save({"finite": []})
            with tracer.invoke(**inputs):
                traces.steer_generation(model, tracer, job, result["finite"])
            with tracer.invoke():
                result["tokens"] = tracer.result[:, inputs["input_ids"].shape[1] :].cpu().clone()
    return result


def generation_results(work: Generate, traced: dict[str, Any]) -> Results:
    written = traced["tokens"].numpy()
    ended = np.isin(written, work.stop_tokens).cumsum(1) > 0
    n_tokens = (~ended).sum(1)
    finite = torch.stack(traced["finite"], 1).numpy()[:, : written.shape[1]]
    return {
        "tokens": np.pad(written, ((0, 0), (0, work.steps - written.shape[1]))),
        "n_tokens": n_tokens,
        "finite": finite | (np.arange(written.shape[1]) > n_tokens[:, None]),
    }
