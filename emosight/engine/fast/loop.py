"""The fast loop: one trace for each forward pass."""

from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from emosight.engine import traces
from emosight.engine.architecture import Architecture
from emosight.engine.batching import by_new_tokens
from emosight.engine.fast.cache import Cache
from emosight.engine.fast.tree import TokenTree
from emosight.engine.fast.twins import Twins
from emosight.engine.general import trace_forward
from emosight.engine.jobs import base_job, compile_edits, streams
from emosight.engine.work import Forward, Generate, Results, gauge_job


def forward(model: Any, architecture: Architecture, work: Forward) -> dict[str, torch.Tensor]:
    tree = TokenTree(work.rows, model.device, prompts=False, by_stream=work.gradients)
    job = base_job(architecture, work) | tree.job | work.job(tree.index, tree.owner)
    return trace_forward(model, work.body, tree.inputs, _on(model.device, job))


def generate(model: Any, architecture: Architecture, work: Generate, pass_tokens: int) -> Results:
    """Rows come in ascending length."""
    lengths = np.array([len(row.tokens) for row in work.rows])
    # Only gauges use the last slot. It is always there, or they would change how attention rounds.
    cache = Cache(lengths.tolist(), work.steps, model.device)
    job = _on(model.device, base_job(architecture, work) | {"temperature": work.temperature})
    tokens = np.zeros((len(lengths), work.steps), np.int64)
    n_tokens = np.zeros(len(lengths), np.int64)
    alive, finite = np.ones(len(lengths), bool), np.ones(len(lengths), bool)
    values = work.blank_values()

    rows, edits, twins = cache.rows, None, Twins(work.rows, architecture.depth)
    chosen = _read_prompts(model, work, job, cache, pass_tokens)
    job |= _on(model.device, gauge_job(work.gauges))
    for step in range(work.steps):
        tokens[rows, step] = chosen["token"].cpu().numpy()
        finite[rows] &= chosen["finite"].cpu().numpy() | ~alive[rows]
        alive[rows] &= ~np.isin(tokens[rows, step], work.stop_tokens)
        n_tokens += alive
        last = step + 1 == work.steps
        if (last and not work.gauges) or not alive.any() or not finite.all():
            break
        # Each new batch size costs a moment of kernel set-up, so finished rows leave in groups.
        if edits is None or alive.sum() < len(rows) * 15 / 16:
            cache.retain(alive)
            rows = cache.rows
            batch = [work.rows[i] for i in rows]
            edits = {"edits": compile_edits(batch, np.arange(len(rows)), True), "streams": streams(batch)}
            edits = _on(model.device, edits)
        for shelf in cache.shelves:
            shelf.advance()
        twins.write(tokens[:, step])
        # A gauge reads every row at its own point.
        shared = None if work.gauges else twins.shared_pass(rows, cache, model.device)
        entering = rows[shared.entering] if shared else rows
        inputs = {
            "input_ids": torch.from_numpy(tokens[entering, step, None]),
            "position_ids": torch.from_numpy(lengths[entering, None] + step),
            "use_cache": False,
            "context": shared or cache,
        }
        body, this_job = traces.gauge if last else traces.next_token, job | edits | {"step": step + 1}
        chosen = trace_forward(model, body, inputs, shared.job(this_job) if shared else this_job)
        if work.gauges:
            values[rows, step] = chosen["value"].cpu().numpy()
            finite &= np.isfinite(values[:, step]).all(1) | ~alive
            work.announce(alive, step, tokens[:, step], values[:, step])
    return {"tokens": tokens, "n_tokens": n_tokens, "value": values, "finite": finite}


def _read_prompts(
    model: Any, work: Generate, job: traces.Job, cache: Cache, pass_tokens: int
) -> dict[str, torch.Tensor]:
    """Fill the cache, and choose each row's first token."""
    passes = []
    for shelf in cache.shelves:
        rows = [work.rows[i] for i in shelf.rows]
        for span in by_new_tokens(rows, pass_tokens):
            tree = TokenTree(rows[span], model.device, prompts=True)
            tree.keep = shelf.keeper(span, torch.from_numpy(tree.index).to(model.device))
            ends = {"wanted": torch.from_numpy(tree.index[:, -1]), "streams": streams(rows[span]), "step": 0}
            passes.append(
                trace_forward(model, traces.next_token, tree.inputs, job | _on(model.device, tree.job | ends))
            )
    return {name: torch.cat([chosen[name] for chosen in passes]) for name in passes[0]}


def _on(device: torch.device, job: traces.Job) -> traces.Job:
    return job if device.type == "cpu" else tree_map_only(torch.Tensor, lambda x: x.to(device), job)
