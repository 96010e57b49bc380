"""A sweep's grid of cells, and the generations that fill it."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.core.interventions import Edit, point_of
from emosight.core.limits import MAX_GENERATIONS, require_within
from emosight.core.settings.engine import SweepSettings
from emosight.core.vectors import dose_scales, names_of, naming
from emosight.engine.work import Row
from emosight.study.generation import stream_of

DIMS = ("direction", "layer", "prompt", "alpha", "sign", "sample")
KEY = ["direction", "layer", "dose", "prompt", "sample"]
"""Names a generation. The dose is signed, and the baseline has direction "", layer -1 and dose 0."""
VALUES = ["text", "n_tokens"]
_BASELINE_AXES = {"direction": [""], "layer": [-1], "alpha": [0.0], "sign": [1]}


class Grid:
    def __init__(self, vectors: xr.DataArray, prompts: list[str], settings: SweepSettings) -> None:
        """`vectors` are the unit vectors at the layers to steer."""
        self.vectors, self.settings = vectors, settings
        self.axes: dict[str, Any] = {
            "direction": np.array(names_of(vectors), object),
            "layer": vectors["layer"].values,
            "prompt": np.array(prompts, object),
            "alpha": np.array([*dict.fromkeys(settings.alphas)], float),
            "sign": np.array([*dict.fromkeys(settings.signs)]),
            "sample": range(settings.samples or 1),
        }
        self.shape = tuple(map(len, self.axes.values()))
        require_within(MAX_GENERATIONS, math.prod(self.shape), "The sweep's grid", "generations")
        self.table = vectors.values.reshape(-1, vectors.sizes["hidden"])
        self._scales = dose_scales(vectors, settings.unit).ravel()
        places = ((name, layer) for name in self.axes["direction"] for layer in self.axes["layer"].tolist())
        self._numbers = {place: number for number, place in enumerate(places)}
        self.cells = _keys(self.axes)
        self.baselines = _keys(self.axes | _BASELINE_AXES)

    @property
    def generations(self) -> pd.DataFrame:
        """Each one once: all cells of dose 0 are the baseline."""
        return pd.concat([self.baselines, self.cells[self.cells["dose"] != 0]], ignore_index=True)

    def rows(self, keys: pd.DataFrame, prompts: list[Row]) -> list[Row]:
        settings = self.settings
        unsteered = {
            (text, sample): row._replace(stream=stream_of(settings.seed, text, sample))
            for text, row in zip(self.axes["prompt"], prompts, strict=True)
            for sample in self.axes["sample"]
        }
        edits: dict[tuple[Any, ...], tuple[Edit, ...]] = {("", -1, 0.0): ()}
        for name, layer, dose in (
            keys.loc[keys["dose"] != 0, KEY[:3]].drop_duplicates().itertuples(index=False)
        ):
            number, point = self._numbers[name, layer], point_of(layer, settings.site)
            edits[name, layer, dose] = (
                Edit(point, number, dose * self._scales[number], tokens=settings.tokens),
            )
        return [
            unsteered[key[3:]]._replace(edits=edits[key[:3]])
            for key in keys.itertuples(index=False, name=None)
        ]

    def dataset(self, done: pd.DataFrame) -> xr.Dataset:
        """The grid, filled from a table of generations."""
        cells, baselines = (keys.merge(done, how="left", on=KEY) for keys in (self.cells, self.baselines))
        variables: dict[str, Any] = {}
        for name, dtype in zip(VALUES, (object, np.int64), strict=True):
            variables[name] = (DIMS, cells[name].to_numpy(dtype).reshape(self.shape))
            baseline = baselines[name].to_numpy(dtype).reshape(len(self.axes["prompt"]), -1)
            variables[f"baseline_{name}"] = (("prompt", "sample"), baseline)
        result = xr.Dataset(variables, {dim: self.axes[dim] for dim in DIMS[1:]})
        if "direction" not in self.vectors.dims:
            result = result.squeeze("direction")
        if self.settings.samples is None:
            result = result.squeeze("sample", drop=True)
        return result.assign_coords(naming(self.vectors))


def generations_in(part: xr.Dataset) -> pd.DataFrame:
    """The table of generations in a stored batch or an earlier result."""
    if "row" in part.dims:
        return _frame({name: part[name].values for name in KEY + VALUES})
    axes = {
        "direction": names_of(part),
        **{dim: np.atleast_1d(part.get(dim, 0)) for dim in DIMS[1:]},
    }
    # A user may have selected from the result, or transposed it, and written it back.
    part = part.transpose(*DIMS, ..., missing_dims="ignore")
    tables = [
        _keys(these).join(_frame({name: part[prefix + name].values.ravel() for name in VALUES}))
        for these, prefix in ((axes, ""), (axes | _BASELINE_AXES, "baseline_"))
    ]
    return pd.concat(tables)


def _keys(axes: dict[str, Any]) -> pd.DataFrame:
    """The key of every cell, in the order of the flattened grid."""
    places = np.indices([len(axis) for axis in axes.values()]).reshape(len(axes), -1)
    direction, layer, prompt, alpha, sign, sample = (
        np.array(axis, object if dim in ("direction", "prompt") else None)[place]
        for (dim, axis), place in zip(axes.items(), places, strict=True)
    )
    steered = alpha != 0
    columns = [
        np.where(steered, x, blank) for x, blank in ((direction, ""), (layer, -1), (alpha * sign, 0.0))
    ]
    return _frame(dict(zip(KEY, [*columns, prompt, sample], strict=True)))


def _frame(columns: dict[str, np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()})
