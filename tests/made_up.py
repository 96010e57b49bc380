"""Sweeps whose every text names its own cell, so that a page can be checked against what it should show."""

import numpy as np
import xarray as xr

from emosight.core.provenance import stamp
from emosight.core.settings.engine import SweepSettings
from emosight.core.settings.scoring import ScoreSettings

MODEL = {"model": "made/up", "model_commit": "0123456789abcdef", "model_depth": 12, "dtype": "float32"}


def sweep(layers=(2, 5, 8), alphas=(0.1, 0.4), prompts=8, filler="", model=MODEL, **extra):
    """`extra` adds dimensions, such as direction=["valence", "arousal"] or sample=[0, 1]."""
    names = [f"prompt {i}" for i in range(prompts)] if isinstance(prompts, int) else prompts
    grid = xr.Dataset(
        coords={"layer": list(layers), "prompt": names, "alpha": list(alphas), "sign": [-1, 1]} | extra
    )
    runs = grid.assign(
        text=_naming("steered", grid, list(grid.dims), filler),
        baseline_text=_naming(
            "plain", grid, [dim for dim in grid.dims if dim in ("prompt", "sample")], filler
        ),
    )
    runs = runs if "direction" in extra else runs.assign_coords(direction="valence")
    settings = SweepSettings(alphas=alphas, max_new_tokens=37, chat=True)
    return stamp(runs, "sweep", model, sweep=settings.model_dump())


def scored(runs):
    """Steering works best at layer 5. Positive doses of 0.4 and more at the last layer are gibberish."""
    rng = np.random.default_rng(0)
    push = 2 * runs.sign * runs.alpha / (1 + abs(runs.layer - 5))
    baseline = runs.baseline_text.copy(data=rng.normal(0, 0.05, runs.baseline_text.shape))
    score = (runs.text.copy(data=rng.normal(0, 0.05, runs.text.shape)) + push).clip(-1, 1)
    broken = (runs.layer == runs.layer.max()) & (runs.alpha * runs.sign >= 0.4)
    result = runs.assign(
        score=score.expand_dims(scorer=["sentiment"]),
        baseline_score=baseline.expand_dims(scorer=["sentiment"]),
        coherent=(~broken).broadcast_like(runs.text),
    )
    return stamp(result, "scored", runs.attrs, score=ScoreSettings(scorers="sentiment").model_dump())


def _naming(kind, grid, dims, filler):
    def name(*values):
        return " ".join([kind, *(f"{dim}={value}" for dim, value in zip(dims, values, strict=True)), filler])

    return xr.apply_ufunc(np.vectorize(name, otypes=[object]), *(grid[dim] for dim in dims))
