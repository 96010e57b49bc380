"""How close does tune come to the best coherent cell of the full grid, and with what share of its generations?

python benchmarks/tune.py FOLDER

It stores a full grid of the default doses, runs tune once, and replays its search on random sets of the grid's prompts.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from reference_grids import MODELS, SCORERS, directions_of, scored_grid, story_prompts

import emosight as es
from emosight.analysis.steering import changes
from emosight.analysis.steering.cells import largest
from emosight.analysis.steering.halving import winners
from emosight.core.settings.search import TuneSettings
from emosight.study.search.tuning import SCANNED_PROMPTS, races_of, split

ALPHAS = list(TuneSettings().alphas)
GRIDS = [  # The search was developed on the first two.
    ("135M", "valence", -1, story_prompts(32, 16)),
    ("135M", "arousal", 1, story_prompts(24, 48)),
    ("360M", "valence", -1, story_prompts(16, 48)),
]


def graded(grid: xr.Dataset, chosen: pd.DataFrame, generations: int) -> pd.DataFrame:
    """Each chosen cell's effect over all the prompts, as a share of the best coherent cell's."""
    effect, usable = grid.sign * changes.change(grid).mean("prompt"), changes.usable(grid)
    share = effect / effect.where(usable).max(["layer", "alpha"])
    places = [dict(layer=c.layer, alpha=abs(c.dose), sign=np.sign(c.dose)) for c in chosen.itertuples()]
    return chosen.assign(
        of_best=[share.sel(place).item() for place in places],
        coherent=[usable.sel(place).item() for place in places],
        of_generations=generations / (grid.score.size + grid.baseline_score.size),
    )


def exhaustive(grid: xr.Dataset) -> pd.DataFrame:
    """The cells that a full sweep of these prompts would choose."""
    effect, usable = grid.sign * changes.change(grid).mean("prompt"), changes.usable(grid)
    places = {sign: largest(effect.sel(sign=sign), usable.sel(sign=sign)) for sign in grid.sign.values}
    return pd.DataFrame([{"layer": at["layer"], "dose": sign * at["alpha"]} for sign, at in places.items()])


def replay(grid: xr.Dataset, slope: xr.DataArray, prompts: int, seed: int) -> pd.DataFrame:
    grid = grid.isel(prompt=np.random.default_rng(seed).permutation(grid.sizes["prompt"])[:prompts])
    choosing, judging = split(grid.prompt.values.tolist(), seed)
    table = grid[["score", "baseline_score", "coherent"]].to_dataframe().reset_index()
    table, asked = table.assign(dose=table.sign * table.alpha), set()

    def measure(rows):
        asked.update(rows.itertuples(index=False))
        return rows.merge(table, on=list(rows))

    slopes, baselines = (
        slope.sel(prompt=choosing[:SCANNED_PROMPTS]).mean("prompt"),
        grid.baseline_score.sel(prompt=choosing),
    )
    settings = TuneSettings(signs=grid.sign.values.tolist())
    races = races_of(slopes.to_series(), baselines.to_series(), len(judging), settings)
    chosen = winners(races, measure)
    found = graded(grid, chosen, len(asked) + grid.sizes["prompt"] + len(chosen) * len(judging))
    swept = graded(grid, exhaustive(grid.sel(prompt=choosing)), 0)
    return found.assign(prompts=prompts, met=meets(found), met_by_sweeping=meets(swept))


def meets(runs: pd.DataFrame) -> pd.Series:
    return runs.coherent & (runs.of_best >= 0.9)


def main(folder: Path, splits: int) -> None:
    for size, axis, sign, prompts in GRIDS:
        model = es.load(MODELS[size])
        direction = directions_of(model, folder / size).sel(direction=axis)
        grid = scored_grid(model, direction, prompts, ALPHAS, folder / size, [sign]).squeeze("scorer")
        out = folder / size / f"{axis}-tune.nc"
        tuned = es.tune(model, direction, prompts[:16], signs=sign, scorers=SCORERS[axis], out=out)
        rows = tuned[["layer", "alpha", "effect", "low", "high", "coherence"]].to_dataframe().reset_index()
        once = graded(grid.sel(prompt=prompts[:16]), rows.assign(dose=sign * rows.alpha), tuned.generations)
        print(f"\n{size} {axis}, on 16 prompts:\n{once.round(3).to_string()}")

        slope = es.scan(model, direction, prompts).slope
        sizes = range(8, min(len(prompts), 24) + 1, 8)
        runs = pd.concat(replay(grid, slope, n, seed) for n in sizes for seed in range(splits))
        shares = dict.fromkeys(["coherent", "met", "met_by_sweeping"], "mean")
        figures = {"of_best": ["median", "min"], **shares, "of_generations": "max"}
        print(runs.groupby("prompts").agg(figures).round(3).to_string(), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the full sweeps are kept")
    parser.add_argument("--splits", type=int, default=60)
    main(**vars(parser.parse_args()))
