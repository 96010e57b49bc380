"""A sweep's grid of cells, and the generations that fill it."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.interventions import Edit, point_of
from emosight.core.limits import MAX_GENERATIONS, require_within
from emosight.core.settings.engine import SweepSettings
from emosight.core.stored_rows import side_by_side
from emosight.core.vectors import dose_scales, name_array, names_of, naming
from emosight.engine.model import Model
from emosight.engine.work import Generate, Row
from emosight.study.decoding import decoding, stream_of

DIMS = ("direction", "layer", "prompt", "alpha", "sign", "sample")

Key = tuple[str, int, float, str, int]
"""Names a generation: its direction, layer, signed dose, prompt and sample."""
Written = tuple[str, int]
"""A text and its number of tokens."""


def key_of(direction: str, layer: int, dose: float, prompt: str, sample: int = 0) -> Key:
    """All cells of dose 0 are one generation, the baseline."""
    return (direction, layer, dose, prompt, sample) if dose else ("", -1, 0.0, prompt, sample)


class Grid:
    def __init__(self, vectors: xr.DataArray, prompts: list[str], settings: SweepSettings) -> None:
        """`vectors` are the unit vectors at the layers to steer."""
        self.vectors, self.settings = vectors, settings
        self.axes: dict[str, np.ndarray] = {
            "direction": np.array(names_of(vectors), object),
            "layer": vectors["layer"].values,
            "prompt": np.array(prompts, object),
            "alpha": np.array([*dict.fromkeys(settings.alphas)], float),
            "sign": np.array([*dict.fromkeys(settings.signs)]),
            "sample": np.arange(settings.samples or 1),
        }
        self.shape = tuple(map(len, self.axes.values()))
        require_within(MAX_GENERATIONS, math.prod(self.shape), "The sweep's grid", "generations")
        self._scales = dose_scales(vectors, settings.unit).ravel()

    @cached_property
    def cells(self) -> list[Key]:
        """In the order of the flattened grid."""
        return [
            key_of(direction, layer, alpha * sign, prompt, sample)
            for direction, layer, prompt, alpha, sign, sample in self._places(*DIMS)
        ]

    @cached_property
    def baselines(self) -> list[Key]:
        return [key_of("", -1, 0, *place) for place in self._places("prompt", "sample")]

    @cached_property
    def generations(self) -> list[Key]:
        """Each one once."""
        return list(dict.fromkeys([*self.baselines, *self.cells]))

    def work(self, model: Model, keys: Sequence[Key], encoded: list[Row]) -> Generate:
        """The work of writing these generations. `encoded` are the grid's prompts."""
        settings, prompts = self.settings, dict(zip(self.axes["prompt"], encoded, strict=True))
        numbers = {place: number for number, place in enumerate(self._places("direction", "layer"))}

        @cache
        def unsteered(prompt: str, sample: int) -> Row:
            return prompts[prompt]._replace(stream=stream_of(settings.seed, prompt, sample))

        @cache
        def edits(direction: str, layer: int, dose: float) -> tuple[Edit, ...]:
            if not dose:
                return ()
            number, point = numbers[direction, layer], point_of(layer, settings.site)
            return (Edit(point, number, dose * self._scales[number], tokens=settings.tokens),)

        rows = [unsteered(*key[3:])._replace(edits=edits(*key[:3])) for key in keys]
        return decoding(model, rows, self.vectors.values.reshape(-1, model.hidden), settings)

    def dataset(self, written: dict[Key, Written]) -> xr.Dataset:
        variables: dict[str, Any] = {}
        for prefix, keys, dims in (
            ("", self.cells, DIMS),
            ("baseline_", self.baselines, ("prompt", "sample")),
        ):
            shape = [len(self.axes[dim]) for dim in dims]
            texts, n_tokens = zip(*(written[key] for key in keys), strict=True)
            variables[f"{prefix}text"] = dims, np.array(texts, object).reshape(shape)
            variables[f"{prefix}n_tokens"] = dims, np.array(n_tokens, np.int64).reshape(shape)
        result = xr.Dataset(variables, {dim: self.axes[dim] for dim in DIMS[1:]})
        if "direction" not in self.vectors.dims:
            result = result.squeeze("direction")
        if self.settings.samples is None:
            result = result.squeeze("sample", drop=True)
        return result.assign_coords(naming(self.vectors))

    def _places(self, *dims: str) -> Iterator[tuple[Any, ...]]:
        return product(*(self.axes[dim].tolist() for dim in dims))


def generations_in(runs: xr.Dataset) -> Iterator[tuple[Key, Written]]:
    """The reverse of `Grid.dataset`."""
    asked = runs["prompt"], runs.get("sample", xr.DataArray(0))
    cells = side_by_side(
        name_array(runs), runs["layer"], runs["alpha"] * runs["sign"], *asked, runs["n_tokens"], runs["text"]
    )
    for direction, layer, dose, prompt, sample, n_tokens, text in cells:
        yield key_of(direction, layer, dose, prompt, sample), (text, n_tokens)
    for prompt, sample, n_tokens, text in side_by_side(
        *asked, runs["baseline_n_tokens"], runs["baseline_text"]
    ):
        yield key_of("", -1, 0, prompt, sample), (text, n_tokens)
