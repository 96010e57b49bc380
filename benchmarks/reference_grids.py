"""The full sweeps that scan.py and tune.py are judged against. They are stored, so a second run is quick."""

from pathlib import Path

import xarray as xr

import emosight as es
from emosight.engine.model import Model

MODELS = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")}
SCORERS = {"valence": "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "arousal": "arousal"}
DEVELOPMENT_PROMPTS = 16
"""The contrasts were chosen on this many of the bundled prompts, the first."""


def story_prompts(count: int, start: int = 0) -> list[str]:
    return [
        f"Continue this story in two sentences: {opening}"
        for opening in es.read_prompts()[start : start + count]
    ]


def directions_of(model: Model, folder: Path) -> xr.DataArray:
    folder.mkdir(parents=True, exist_ok=True)
    if not (file := folder / "directions.nc").exists():
        es.write(es.directions(es.extract(model, es.read_stimuli(), pooling="mean")), file)
    return es.read(file)


def scored_grid(
    model: Model,
    direction: xr.DataArray,
    prompts: list[str],
    alphas: list[float],
    folder: Path,
    signs=(-1, 1),
) -> xr.Dataset:
    """Every layer."""
    axis = direction["direction"].item()
    stem = f"{axis}-{alphas[0]}"
    runs = es.sweep(model, direction, prompts, alphas=alphas, signs=signs, out=folder / f"{stem}.nc")
    return es.score(runs, scorers=SCORERS[axis], model=model, out=folder / f"{stem}-scored.nc")
