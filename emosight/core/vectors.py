"""Checks the directions that a user passes, and gives their unit vectors, scales and names."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.errors import EmosightError
from emosight.core.provenance import digest, require_same_model
from emosight.core.settings.layers import resolve_layers

_PER_LAYER = ("norm", "neutral", "neutral_as_found", "neutral_mean")


def as_directions(given: Any) -> xr.DataArray:
    """`given` as vectors over `layer` and `hidden`, and perhaps `direction`."""
    if isinstance(given, xr.Dataset) and "vector" in given:
        given = given["vector"].assign_attrs(given.attrs)
    if not isinstance(given, xr.DataArray) or "hidden" not in given.dims:
        kind = getattr(given, "attrs", {}).get("emosight_kind", type(given).__name__)
        raise EmosightError(f"Expected directions, a DataArray over layer and hidden, but got {kind}.")
    if extra := set(given.dims) - {"direction", "layer", "hidden"}:
        raise EmosightError(f"The directions also run over {extra.pop()!r}: select one value of it first.")
    if "layer" in given.coords and "layer" not in given.dims:
        per_layer = [name for name in _PER_LAYER if name in given.coords]
        given = given.expand_dims("layer").assign_coords(
            {n: given[n].expand_dims("layer").variable for n in per_layer}
        )
    for dim in given.indexes:
        if not given.indexes[dim].is_unique:
            raise EmosightError(f"The directions name a {dim} twice.")
    return given


def one_direction(given: Any) -> xr.DataArray:
    directions = as_directions(given)
    if directions.sizes.get("direction", 1) > 1:
        names = ", ".join(map(str, directions["direction"].values[:5]))
        raise EmosightError(
            f"Expected one direction, but got several ({names}). Choose with .sel(direction=...)."
        )
    return directions.squeeze("direction") if "direction" in directions.dims else directions


def unit_vectors(given: Any, layers: Any, model: Mapping[str, Any], hidden: int) -> xr.DataArray:
    """The directions at `layers` (by default, at all of theirs), each of length 1, if they suit the model."""
    directions = as_directions(given)
    require_same_model("directions", directions.attrs, model)
    if directions.sizes["hidden"] != hidden:
        raise EmosightError(
            f"The directions come from another model: they have {directions.sizes['hidden']} dimensions, "
            f"and {model['model']} has {hidden}."
        )
    own = directions["layer"].values.tolist() if "layer" in directions.dims else None
    if own is None and layers is None:
        raise EmosightError("The direction belongs to no layer, so the layers must be named.")
    wanted = resolve_layers(own if layers is None else layers, model["model_depth"])
    if own is None:
        directions = directions.expand_dims(layer=wanted)
    elif missing := sorted(set(wanted) - set(own)):
        raise EmosightError(f"The directions have no vector for layer {missing[0]}, only for {_listed(own)}.")
    chosen = (
        directions.assign_coords(layer=directions["layer"])
        .sel(layer=wanted)
        .transpose(..., "layer", "hidden")
    )
    lengths = np.linalg.norm(chosen.values.astype(np.float64), axis=-1, keepdims=True)
    if not (usable := np.isfinite(lengths) & (lengths > 0)).all():
        layer = wanted[np.argwhere(~usable)[0][-2]]
        raise EmosightError(f"The direction at layer {layer} is zero or not finite, so it points nowhere.")
    return chosen.copy(data=(chosen.values / lengths).astype(np.float32))


def _layer_values(directions: xr.DataArray, name: str, needed_for: str) -> np.ndarray:
    """The coordinate `name`, with one value for each vector."""
    if name not in directions.coords or not np.isfinite(directions[name]).all():
        raise EmosightError(
            f"The directions have no {name!r} coordinate with a value at each layer. {needed_for}"
        )
    template = directions.isel(hidden=0)
    return directions[name].broadcast_like(template).transpose(*template.dims).values.astype(np.float64)


def dose_scales(directions: xr.DataArray, unit: str) -> np.ndarray:
    """The length that a dose of 1 adds, for each vector."""
    if unit == "raw":
        return np.ones(directions.shape[:-1])
    return _layer_values(directions, "norm", "Relative doses need it; raw ones (unit 'raw') do not.")


def with_neutral(vectors: xr.DataArray, mean: xr.Variable) -> xr.DataArray:
    """Unit `vectors` with the neutral texts' `mean` activation, and its component along each of them."""
    level = (vectors.variable * mean).sum("hidden", dtype=np.float64)
    return vectors.assign_coords(neutral=level, neutral_as_found=level, neutral_mean=mean.astype(np.float32))


def neutral_levels(vectors: xr.DataArray) -> np.ndarray:
    """The neutral texts' mean component along each of these unit vectors.

    Arithmetic on a direction leaves its `neutral` as it was. So that counts only where a user has set it.
    """
    coords = vectors.coords
    as_found = "neutral_as_found" in coords and np.array_equal(
        coords.get("neutral", np.nan), coords["neutral_as_found"]
    )
    if as_found or "neutral" not in coords:
        vectors = vectors.drop_vars("neutral", errors="ignore")
        if "neutral_mean" in coords and "layer" in coords["neutral_mean"].dims:
            vectors = with_neutral(vectors, coords["neutral_mean"].variable)
    return _layer_values(vectors, "neutral", "It comes from neutral texts among the stimuli.")


def _listed(layers: Sequence[int]) -> str:
    return ", ".join(map(str, layers))


def names_of(data: xr.DataArray | xr.Dataset) -> list[str]:
    """The name of each direction, which is empty for a lone one that has none."""
    named = "direction" in data.coords or "direction" in data.dims
    return [str(name) for name in np.ravel(data["direction"])] if named else [""]


def name_array(data: xr.Dataset) -> xr.DataArray:
    """The same, along `direction` where the data has that dimension."""
    names = xr.DataArray(np.array(names_of(data), object), dims="direction")
    return names if "direction" in data.dims else names[0]


def concepts_of(data: xr.DataArray | xr.Dataset) -> list[str]:
    """What each direction stands for. A control stands for its target, and one without a name for nothing."""
    names = data.coords.get("target", data.coords.get("direction", ""))
    return [str(name) for name in np.broadcast_to(names, np.shape(names) or data.sizes.get("direction", 1))]


def naming(vectors: xr.DataArray) -> dict[Any, xr.Variable]:
    """The coordinates that say which directions these are."""
    return {
        name: coord.variable for name, coord in vectors.coords.items() if set(coord.dims) <= {"direction"}
    }


def fingerprints(vectors: xr.DataArray, unit: str) -> dict[str, str]:
    """Of what a dose of 1 adds, for each direction and layer of `unit_vectors`."""
    places = product(names_of(vectors), vectors["layer"].values.tolist())
    table, scales = vectors.values.reshape(-1, vectors.sizes["hidden"]), dose_scales(vectors, unit).ravel()
    return {
        f"the fingerprint of direction {name!r} at layer {layer}": digest(vector.tobytes(), float(scale))
        for (name, layer), vector, scale in zip(places, table, scales, strict=True)
    }
