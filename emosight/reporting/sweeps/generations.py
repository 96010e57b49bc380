"""A sweep's generations in one fixed layout, for the explorer and for the table of samples."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from emosight.core.folder import StudyFolder
from emosight.core.provenance import settings_of
from emosight.reporting.sweeps.featured import featured_cell
from emosight.reporting.sweeps.stored import current_effects, sweep_file
from emosight.reporting.tables import tidy

_SCORED = ("score", "baseline_score", "coherent", "baseline_coherent")
_STATISTICS = ("effect", "low", "high", "significant", "coherence")
_UNITS = {"relative": "× the layer's residual norm", "raw": "raw multiples of the unit vector"}


@dataclass(frozen=True)
class Generations:
    label: str
    file: str
    unit: str
    interval: str
    own_scorers: list[int]
    """For each direction, the index of the scorer that measures it, or else of the first."""
    data: xr.Dataset
    """Over `scorer`, `direction`, `layer`, signed `dose` (descending) and `item`: a prompt's sample."""

    def featured(self) -> tuple[int, int]:
        """Where to start reading, as indices of layer and dose. With no scores, it is the middle of the grid."""
        data = self.data.isel(direction=0, scorer=self.own_scorers[0], missing_dims="ignore")
        if "effect" not in data:
            return data.sizes["layer"] // 2, 0
        rows = tidy(data[["effect", "coherence"]])
        layer, alpha = featured_cell(rows.assign(alpha=abs(rows.dose), sign=np.sign(rows.dose)))
        return data.layer.data.tolist().index(layer), abs(data.dose).data.tolist().index(alpha)


def generations(folder: StudyFolder) -> Generations | None:
    """The folder's scored sweep, or else its unscored one, if it has either."""
    name = sweep_file(folder)
    if name is None:
        return None
    runs = folder.get(name)
    arrays = {key: runs[key] for key in ("text", "baseline_text", *_SCORED) if key in runs}
    confidence = None
    if "score" in runs and (statistics := current_effects(folder)) is not None:
        arrays |= {key: statistics[key] for key in _STATISTICS if key in statistics}
        confidence = settings_of(statistics, "effects").get("confidence")
    data = xr.Dataset({key: _laid_out(array) for key, array in arrays.items()})
    data["changed"] = (data.text != data.baseline_text).mean("item")
    measures = np.ravel(runs.coords.get("measures", [])).tolist()
    return Generations(
        label=folder.label,
        file=f"{folder.label}/{name}.nc".lstrip("/"),
        unit=_UNITS.get(settings_of(runs, "sweep").get("unit", ""), "alpha"),
        interval=f"{confidence * 100:g}% interval" if confidence else "interval",
        own_scorers=[measures.index(name) if name in measures else 0 for name in data.direction.to_numpy()],
        data=data,
    )


def _laid_out(array: xr.DataArray) -> xr.DataArray:
    """Give `array` each dimension that its kind can have, and drop every other coordinate."""
    name = str(array.name)
    dims = ["scorer"] if name.endswith("score") or name in _STATISTICS[:-1] else []
    dims += [] if name.startswith("baseline") else ["direction", "layer", "alpha", "sign"]
    dims += [] if name in _STATISTICS else ["sample", "prompt"]
    array = array.isel({dim: 0 for dim in array.dims if dim not in dims})
    array = array.expand_dims([dim for dim in dims if dim not in array.dims])
    array = array.reset_coords(drop=True).transpose(*dims)
    if "alpha" in dims:
        array = array.stack(dose=("alpha", "sign"), create_index=False).sortby("layer")
        dose = (array.alpha * array.sign).to_numpy().astype(float).round(9) + 0.0
        array = array.drop_vars(["alpha", "sign"]).assign_coords(dose=dose)
        array = array.drop_duplicates("dose").sortby("dose", ascending=False)
    return array.stack(item=("sample", "prompt"), create_index=False) if "prompt" in dims else array
