"""What the page's explorer holds of each sweep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from emosight.analysis.steering.changes import COHERENT
from emosight.core.text import printable
from emosight.reporting.sweeps.generations import Generations

BUDGET_BYTES = 4_000_000
"""Of generations in one page, so that it can be mailed and opens at once."""
_BYTES_PER_NUMBER = 7


def payloads(sweeps: Sequence[Generations]) -> list[dict[str, Any]]:
    """Every cell of every sweep. Past the budget, each cell keeps the same first prompts."""
    costs = [_cumulative_bytes(sweep.data) for sweep in sweeps]
    share = BUDGET_BYTES / sum(cost[-1] for cost in costs) if costs else 1
    return [
        _payload(sweep, max(1, int((cost <= share * cost[-1]).sum())))
        for sweep, cost in zip(sweeps, costs, strict=True)
    ]


def _cumulative_bytes(data: xr.Dataset) -> np.ndarray:
    texts = data.text.to_numpy().reshape(-1, data.sizes["item"])
    numbers = len(texts) * (data.sizes.get("scorer", 0) + 1) * _BYTES_PER_NUMBER
    return np.cumsum([len("".join(column).encode("unicode_escape")) + numbers for column in texts.T])


def _payload(sweep: Generations, items: int) -> dict[str, Any]:
    data = sweep.data.isel(item=slice(items))
    return {str(name): _plain(array) for name, array in data.data_vars.items()} | {
        "label": sweep.label,
        "file": sweep.file,
        "unit": sweep.unit,
        "interval": sweep.interval,
        "usable": COHERENT,
        "own_scorers": sweep.own_scorers,
        "start": sweep.featured(),
        "total": sweep.data.sizes["item"],
        "layers": _plain(data.layer),
        "doses": [float(f"{dose:.6g}") for dose in data.dose.to_numpy()],
        "directions": _plain(data.direction) if "direction" in data.coords else [""],
        "scorers": _plain(data.scorer) if "scorer" in data.dims else [],
        "prompts": _plain(data["prompt"]),
        "samples": _plain(data["sample"]) if "sample" in data.coords else None,
    }


def _plain(array: xr.DataArray) -> list[Any]:
    """Nested lists for JSON, which has no NaN."""
    values = array.to_numpy()
    if values.dtype.kind == "f":
        return np.where(np.isfinite(values), values.astype(float).round(4), np.array(None)).tolist()
    return (values if values.dtype.kind in "biu" else np.frompyfunc(printable, 1, 1)(values)).tolist()
