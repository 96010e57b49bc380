"""Reading activations, one layer at a time, so that they need not fit in memory."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from emosight.core.errors import EmosightError
from emosight.core.provenance import require

DIMS = ("pooling", "layer", "stimulus", "hidden")
FEW_TEXTS = 1000


def usable(acts: xr.Dataset, pooling: str | None = None) -> xr.Dataset:
    """The activations that fits may use. A one-token text has only the outlier first position."""
    require(acts, "activations", "activation")
    if set(acts.activation.dims) != set(DIMS):
        raise EmosightError(
            f"Activations need the dimensions {DIMS}, not {acts.activation.dims}. "
            "Select with a list, as in .sel(layer=[8]), to keep a dimension."
        )
    if pooling is not None:
        if pooling not in acts.pooling:
            have = ", ".join(acts.pooling.values)
            raise EmosightError(f"These activations have no {pooling!r} pooling. They have: {have}.")
        acts = acts.sel(pooling=[pooling])
    if "n_tokens" in acts.variables and (acts.n_tokens == 1).any():
        return acts.isel(stimulus=acts.n_tokens.values > 1)
    return acts


def stimuli_of(acts: xr.Dataset) -> pd.DataFrame:
    """The table that the activations were read from."""
    columns = {name: column.values for name, column in acts.variables.items() if column.dims == ("stimulus",)}
    stimuli = pd.DataFrame(columns, index=range(acts.sizes["stimulus"]))
    stimuli.attrs = dict(acts.attrs)
    return stimuli


def read_layer(acts: xr.Dataset, layer: int, pooling: int = 0) -> np.ndarray:
    """The (stimulus, hidden) matrix at these positions along `layer` and `pooling`."""
    cell = acts.activation.isel(pooling=pooling, layer=layer)
    values = cell.transpose("stimulus", "hidden").values
    if not np.isfinite(values).all():
        raise EmosightError(f"The activations of layer {cell.layer.item()} hold NaN or infinite values.")
    return values


def threads_for(acts: xr.Dataset) -> threadpool_limits:
    """For a `with` block. On small matrices, NumPy's and SciPy's thread pools only get in each other's way."""
    return threadpool_limits(1 if acts.sizes["stimulus"] < FEW_TEXTS else None, user_api="blas")


def layer_coords(acts: xr.Dataset) -> dict[str, Any]:
    """What results keep along `layer`."""
    norm = {"norm": ("layer", acts["norm"].values)} if "norm" in acts.variables else {}
    return {"layer": ("layer", acts.layer.values), **norm}
