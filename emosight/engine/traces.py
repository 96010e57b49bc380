"""Everything that runs inside an nnsight trace, here or in NDIF's sandbox.

The sandbox takes only tensors and builtins, so a job is a dict of those, and this module imports nothing of
emosight's. Devices and dtypes come from the activations. A *point* p is the residual stream after p blocks.
Tokens are numbered through the flattened batch.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

Job = dict[str, Any]


def intervene(hidden: Tensor, vectors: Tensor, edit: dict[str, Tensor]) -> Tensor:
    """h += (clip(h·u, low, high) − h·u + dose)·u at the edit's tokens: steering, clamping and ablation."""
    edit = {name: value.to(hidden.device) for name, value in edit.items()}
    flat = hidden.flatten(0, 1)
    unit = vectors.to(hidden.device).index_select(0, edit["vector"])
    amount = edit["dose"]
    if "low" in edit:
        along = (flat[edit["tokens"]].float() * unit).sum(-1)
        amount = along.clamp(edit["low"], edit["high"]) - along + amount
    return flat.index_add(0, edit["tokens"], (amount[:, None] * unit).to(hidden.dtype)).view_as(hidden)


def residual_stream(model: Any, job: Job) -> Iterator[tuple[int, Tensor]]:
    """Walk the blocks in order, apply the job's edits, and yield the stream at each of the job's points."""
    blocks, edits, forks = model.get(job["blocks"]), job["edits"], job.get("forks", {})
    angles = []
    if forks and job["rotary"]:
        # Every block is handed this one list, so the positions can grow with the tokens.
        angles = list(model.get(job["rotary"]).output)
        model.get(job["rotary"]).output = angles
    for point in sorted({*edits, *forks, *job.get("points", ())}):
        module, side = (
            (blocks[point - 1], "output") if point else (model.get(job["entry"][0]), job["entry"][1])
        )
        value = getattr(module, side)
        hidden = value if isinstance(value, Tensor) else value[0]
        if point in forks:
            hidden, *angles[:] = (torch.cat([x, x[forks[point].to(x.device)]]) for x in (hidden, *angles))
        if point in edits or point in forks:
            for edit in edits.get(point, ()):
                hidden = intervene(hidden, job["vectors"], edit)
            setattr(module, side, hidden if isinstance(value, Tensor) else (hidden, *value[1:]))
        if point in job.get("points", ()):
            yield point, hidden


def pool(model: Any, job: Job) -> dict[str, Tensor]:
    found: dict[str, list[Tensor]] = {name: [] for name in ("norm", "finite", *job["bags"])}
    for _, hidden in residual_stream(model, job):
        flat, device = hidden.detach().flatten(0, 1).float(), hidden.device
        norms = flat.norm(dim=-1)[job["index"].to(device)].cpu()
        found["finite"].append(norms.isfinite().all(1))
        found["norm"].append(norms.masked_fill(job["left_out"].cpu(), torch.nan).nanquantile(0.5, dim=1))
        for name, (tokens, offsets) in job["bags"].items():
            found[name].append(
                torch.nn.functional.embedding_bag(tokens.to(device), flat, offsets.to(device)).cpu()
            )
    return {name: torch.stack(values, 1) for name, values in found.items()}


def gauge(model: Any, job: Job) -> dict[str, Tensor]:
    """Each token's `value`, and nothing where the job has no points."""
    parts = [_gauged(job, point, hidden) for point, hidden in residual_stream(model, job)]
    return {"value": _total(parts)} if parts else {}


def track(model: Any, job: Job) -> dict[str, Tensor]:
    value = gauge(model, job)["value"].cpu()[job["index"].cpu()]
    return {"value": value, "finite": value.isfinite().flatten(1).all(1)}


def likelihood(model: Any, job: Job) -> dict[str, Tensor]:
    list(residual_stream(model, job))
    total = _log_probability(model, job).detach().cpu()
    return {"log_probability": total, "finite": total.isfinite()}


def slope(model: Any, job: Job) -> dict[str, Tensor]:
    stream = [hidden.requires_grad_() for _, hidden in residual_stream(model, job)]
    total = _log_probability(model, job)
    slopes = []
    with (total @ job["weight"].to(total.device)).backward():
        for i in reversed(range(len(stream))):
            gradient = stream[i].grad.flatten(0, 1).float()  # type: ignore[union-attr]
            slopes.append((gradient @ job["along"][i].to(gradient.device)).cpu())
    by_row = torch.zeros(job["rows"], len(stream)).index_add(
        0, job["owner"].cpu(), torch.stack(slopes[::-1], 1)
    )
    return {"slope": by_row, "finite": by_row.isfinite().all(1)}


def lens(model: Any, job: Job) -> dict[str, Tensor]:
    last = model.get(job["blocks"])[job["depth"] - 1]
    value = last.output
    read = job["read"].to(value if isinstance(value, Tensor) else value[0])[:, None]
    last.output = read if isinstance(value, Tensor) else (read, *value[1:])
    logit, token = _logits(model, job).detach().topk(job["top"])
    return {"token": token.cpu(), "logit": logit.float().cpu(), "finite": logit.isfinite().all(1).cpu()}


def next_token(model: Any, job: Job) -> dict[str, Tensor]:
    """One pass of the fast loop."""
    read = gauge(model, job)
    scores = _perturb(_logits(model, job), job["temperature"], job["streams"], job["step"])
    # Two short searches, since argmax over the whole vocabulary is ten times slower than amax.
    size = scores.shape[-1]
    groups = scores.unflatten(-1, (-1, min(size & -size, 512)))
    best, group = groups.amax(-1).max(-1)
    within = groups[torch.arange(len(group), device=group.device), group].argmax(-1)
    return read | {"token": group * groups.shape[-1] + within, "finite": best.isfinite()}


def steer_generation(model: Any, tracer: Any, job: Job, found: dict[str, list[Tensor]]) -> None:
    """Every pass of transformers' greedy `generate`. If all rows stop early, this never returns."""
    for step in tracer.iter[: job["steps"]]:
        edits = job["generated_edits"] if step else job["edits"]
        gauged, parts = job["points"] if step else [], []
        for point, hidden in residual_stream(
            model, job | {"edits": edits, "points": [*gauged, job["depth"]]}
        ):
            if point in gauged:
                parts.append(_gauged(job, point, hidden))
        found["finite"].append(hidden[:, -1].isfinite().all(-1).cpu())
        if parts:
            found["value"].append(_total(parts).cpu())
            if "tap" in job:
                job["tap"](found["value"][-1])
        if not step:
            # Given a slice of the prompts, a frozen head would read or copy its weights once for each row.
            head = model.get(job["head"])
            head.input = head.input.contiguous()
        if job["temperature"]:
            output = _logit_source(model, job).output
            logits = output if job["plain_head"] else output.logits
            scores = _perturb(logits[:, -1], job["temperature"], job["streams"], step)[:, None]
            if not job["plain_head"]:
                output.logits = scores
            _logit_source(model, job).output = scores if job["plain_head"] else output


def gumbel_noise(streams: Tensor, step: int, size: int) -> Tensor:
    """Noise that depends on stream, step and token alone, on any device: SplitMix64 as a counter."""
    counter = torch.arange(step * size, (step + 1) * size, device=streams.device)
    bits = streams[:, None] + counter * -0x61C8864680B583EB
    for shift, factor in ((30, -0x40A7B892E31B1A47), (27, -0x6B2FB644ECCEEE15)):
        bits ^= (bits >> shift) & ((1 << (64 - shift)) - 1)
        bits *= factor
    uniform = (((bits >> 41) & (2**23 - 1)).float() + 0.5) / 2**23
    return uniform.log_().neg_().log_().neg_()


def _gauged(job: Job, point: int, hidden: Tensor) -> Tensor:
    """(token, target). No matrix product, which a server's autocast would round."""
    return (hidden.detach().flatten(0, 1).float()[:, None] * job["gauges"][point].to(hidden.device)).sum(-1)


def _total(parts: list[Tensor]) -> Tensor:
    return torch.stack([part.to(parts[-1].device) for part in parts]).sum(0)


def _perturb(logits: Tensor, temperature: float | None, streams: Tensor, step: int) -> Tensor:
    """Scores whose largest is the greedy token, or a draw at this temperature."""
    if not temperature:
        return logits
    distinct, which = streams.to(logits.device).unique(return_inverse=True)
    return gumbel_noise(distinct, step, logits.shape[-1])[which].add_(logits, alpha=1 / temperature)


def _logit_source(model: Any, job: Job) -> Any:
    # The whole model's output holds the cache, which a sandbox would have to ship.
    return model.get(job["head"]) if job["plain_head"] else model


def _logits(model: Any, job: Job) -> Tensor:
    """Logits of the `wanted` tokens, the only ones that go through the head."""
    if "wanted" in job:
        head = model.get(job["head"])
        hidden = head.input
        head.input = hidden.flatten(0, 1)[job["wanted"].to(hidden.device)][None]
    output = _logit_source(model, job).output
    return (output if job["plain_head"] else output.logits).flatten(0, 1)


def _log_probability(model: Any, job: Job) -> Tensor:
    logits = _logits(model, job)
    source, target, row = (job[name].to(logits.device) for name in ("source", "target", "row"))
    # In pieces, so that the float32 copy stays small.
    pieces = logits.split(32 if logits.device.type == "cpu" else 1024)
    normaliser = torch.cat([piece.float().logsumexp(-1) for piece in pieces])
    each = logits[source, target].float() - normaliser[source]
    return each.new_zeros(job["rows"]).index_add(0, row, each)
