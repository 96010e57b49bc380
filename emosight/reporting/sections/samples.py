"""A few generations to read without a click."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr

from emosight.core.folder import StudyFolder
from emosight.reporting.sections.blocks import Block, Table
from emosight.reporting.sweeps.featured import RULE
from emosight.reporting.sweeps.generations import generations

SHOWN = 4


def samples(folder: StudyFolder) -> Iterator[Block]:
    sweep = generations(folder)
    if sweep is None:
        return
    layer, dose = sweep.featured()
    data = sweep.data.isel(direction=0, layer=layer, item=slice(SHOWN))
    alpha = abs(data.dose[dose].item())

    def steered(dose: float) -> dict[str, list[str]]:
        name = f"Dose {dose:+g}".replace("-", "−")
        return {name: _marked(data.sel(dose=dose))} if dose in data.dose else {}

    baseline = {"Baseline": [text.strip() for text in data.baseline_text.to_numpy()]}
    rows = pd.DataFrame(
        {"Prompt": data["prompt"].to_numpy(), **steered(-alpha), **baseline, **steered(alpha)}
    )
    along = f" along {data.direction.item()}" if "direction" in data.coords else ""
    where = f"the featured cell. {RULE}" if "effect" in data else "the middle of an unscored sweep."
    yield Table(
        "sample_generations",
        f"Steering{along} at layer {data.layer.item()}",
        f"A sample: the first {len(rows)} of {sweep.data.sizes['item']:,} generations at each dose, from {where}",
        rows,
    )


def _marked(cell: xr.Dataset) -> list[str]:
    coherent = cell.coherent.to_numpy() if "coherent" in cell else [True] * cell.sizes["item"]
    pairs = zip(cell.text.to_numpy(), coherent, strict=True)
    return [text.strip() if readable else f"[incoherent] {text.strip()}" for text, readable in pairs]
