"""How often the statistics of a sweep are wrong on simulated models.

python benchmarks/effects.py alarms | coverage | verdicts
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import emosight as es

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated import ARTEFACTS, MEANINGLESS, PLANTED, World, bimodal, judged, nothing

SCORERS = {"graded": np.tanh, "two-class": bimodal}
PROMPTS = (8, 16, 100)


def table(measure):
    worlds = {name: World(scorer=scorer, baseline=-0.15) for name, scorer in SCORERS.items()}
    rows = {(name, n): measure(replace(world, prompts=n)) for name, world in worlds.items() for n in PROMPTS}
    return pd.DataFrame(rows).T


def alarms(sweeps=300):
    """The share of sweeps without any effect that have a significant cell."""

    def measure(world):
        found = [es.effects(replace(world, response=nothing).sweep(seed)) for seed in range(sweeps)]
        return {
            name: np.mean([one[name].any() for one in found]) for name in ("significant", "odd_significant")
        }

    return table(measure)


def coverage(sweeps=100):
    """The share of 95% intervals that hold the value that 40,000 prompts give."""

    def covered(step, world, ends):
        truth = step(replace(world, prompts=40_000).sweep(sweeps), resamples=100)
        found = xr.concat([step(world.sweep(seed)) for seed in range(sweeps)], "sweep")
        inside = {
            name: (found[f"{end}low"] <= truth[name]) & (truth[name] <= found[f"{end}high"])
            for name, end in ends.items()
        }
        return {name: float(hit.where(found[name].notnull()).mean()) for name, hit in inside.items()}

    def measure(world):
        parts, edges = (
            {name: f"{name}_" for name in names} for names in (("odd", "even"), ("start", "end", "width"))
        )
        return covered(es.effects, world, {"effect": ""} | parts) | covered(es.windows, world, edges)

    return table(measure)


def verdicts(studies=40):
    """How often each claim is supported."""
    rows = {}
    for name, world in (PLANTED | ARTEFACTS | MEANINGLESS).items():
        runs = [
            {c: v.verdict == "supported" for c, v in judged(world, seed).items()} for seed in range(studies)
        ]
        rows[name] = pd.DataFrame(runs).mean()
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parts = {part.__name__: part for part in (alarms, coverage, verdicts)}
    for name in sys.argv[1:] or parts:
        print(parts[name]().round(3).to_string(), flush=True)
