"""How close does tune come to the best coherent cell of the full grid, and with what share of its generations?

python benchmarks/tune.py FOLDER

It runs tune itself with its default doses, and replays its search on stored grids for many splits of the prompts.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from reference_grids import DEVELOPMENT_PROMPTS, MODELS, SCORERS, directions_of, scored_grid, story_prompts

import emosight as es
from emosight.analysis.steering import changes
from emosight.analysis.steering.cells import largest
from emosight.analysis.steering.halving import winners
from emosight.core.settings.search import TuneSettings
from emosight.study.search.tuning import races_of, split

ALPHAS = list(TuneSettings().alphas)
PROMPTS = story_prompts(8, DEVELOPMENT_PROMPTS)
DEVELOPMENT_ALPHAS = [0.2, 0.3, 0.45]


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
    places = {sign: largest(effect.sel(sign=sign), usable.sel(sign=sign)) for sign in (-1, 1)}
    return pd.DataFrame([{"layer": at["layer"], "dose": sign * at["alpha"]} for sign, at in places.items()])


def replay(grid: xr.Dataset, slope: xr.DataArray, seed: int) -> pd.DataFrame:
    choosing, judging = split(grid.prompt.values.tolist(), seed)
    table = grid[["score", "baseline_score", "coherent"]].to_dataframe().reset_index()
    table, asked = table.assign(dose=table.sign * table.alpha), set()

    def measure(rows):
        asked.update(rows.itertuples(index=False))
        return rows.merge(table, on=list(rows))

    slopes, baselines = slope.sel(prompt=choosing).mean("prompt"), grid.baseline_score.sel(prompt=choosing)
    settings = TuneSettings(alphas=grid.alpha.values.tolist())
    races = races_of(slopes.to_series(), baselines.to_series(), len(judging), settings)
    chosen = winners(races, measure)
    found = graded(grid, chosen, len(asked) + grid.sizes["prompt"] + len(chosen) * len(judging))
    return found.assign(by_sweeping=graded(grid, exhaustive(grid.sel(prompt=choosing)), 0).of_best)


def replays(grid: xr.Dataset, slope: xr.DataArray, splits: int) -> None:
    runs = pd.concat([replay(grid, slope, seed) for seed in range(splits)])
    runs["met"] = runs.coherent & (runs.of_best >= 0.9)
    figures = {"of_best": ["median", "min"], "coherent": "mean", "met": "mean", "of_generations": "max"}
    figures["by_sweeping"] = "median"
    print(f"\n{grid.sizes['prompt']} prompts and {grid.sizes['alpha']} doses, replayed on {splits} splits:")
    print(runs.groupby(np.sign(runs.dose)).agg(figures).round(3))


def main(folder: Path, splits: int) -> None:
    model, folder = es.load(MODELS["135M"]), folder / "135M"
    direction = directions_of(model, folder).sel(direction="valence")
    grid = scored_grid(model, direction, PROMPTS, ALPHAS, folder).squeeze("scorer")
    tuned = es.tune(model, direction, PROMPTS, scorers=SCORERS["valence"], out=folder / "tune.nc")
    rows = tuned[["layer", "alpha", "effect", "low", "high", "coherence"]].to_dataframe().reset_index()
    print(f"{len(PROMPTS)} prompts, {tuned.generations} of {tuned.grid_generations} generations")
    print(graded(grid, rows.assign(dose=rows.sign * rows.alpha), tuned.generations).round(3).to_string())
    replays(grid, es.scan(model, direction, PROMPTS).slope, splits)

    prompts = story_prompts(DEVELOPMENT_PROMPTS)
    grid = scored_grid(model, direction, prompts, DEVELOPMENT_ALPHAS, folder / "development").squeeze(
        "scorer"
    )
    slope = es.scan(model, direction, prompts).slope
    for part in (prompts[8:], prompts):
        replays(grid.sel(prompt=part), slope, splits)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the full sweeps are kept")
    parser.add_argument("--splits", type=int, default=30)
    main(**vars(parser.parse_args()))
