"""Writes the controls' texts, or takes them from an earlier run of the same work."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from emosight.analysis.steering.cells import labelled
from emosight.analysis.steering.profiles import with_axes
from emosight.core.provenance import digest
from emosight.core.store import Store
from emosight.core.stored_rows import StoredRows, Tables, side_by_side
from emosight.core.vectors import fingerprints
from emosight.study.steering.sweeps import sweep


class Arms(StoredRows):
    """Each method gives `text(arm, prompt, sign)`. An arm's `job` is a digest of all that it was made from."""

    def __init__(self, model: Any, prompts: list[str], sweeping: Mapping[str, Any], store: Store) -> None:
        super().__init__(store, _recall)
        self.model, self.prompts, self.sweeping = model, prompts, dict(sweeping)

    def steered(self, vectors: xr.DataArray, kinds: list[str], layer: int, alpha: float) -> xr.Dataset:
        def arrange(runs: xr.Dataset) -> xr.DataArray:
            cell = with_axes(runs[["text"]], "direction").text.isel(layer=0, alpha=0)
            return cell.sel(direction=vectors.direction.data).drop_vars("direction").rename(direction="arm")

        return self._written(vectors, self.prompts, kinds, {"layer": layer, "alpha": alpha}, arrange)

    def asked(self, vector: xr.DataArray, layer: int, requests: Mapping[int, str]) -> xr.Dataset:
        """Each sign's request goes before the prompt. Their texts are the baselines of a sweep at dose 0."""
        signs = self.sweeping["signs"]
        asks = xr.DataArray(
            [[f"{requests[sign]} {prompt}" for sign in signs] for prompt in self.prompts],
            coords={"prompt": self.prompts, "sign": signs},
        )

        def arrange(runs: xr.Dataset) -> xr.DataArray:
            return runs.baseline_text.rename(prompt="ask").sel(ask=asks).expand_dims("arm")

        prompts = list(dict.fromkeys(asks.data.ravel().tolist()))
        return self._written(vector, prompts, ["prompting"], {"layer": layer, "alpha": 0.0}, arrange)

    def _written(
        self,
        vectors: xr.DataArray,
        prompts: list[str],
        kinds: list[str],
        place: Mapping[str, Any],
        arrange: Callable[[xr.Dataset], xr.DataArray],
    ) -> xr.Dataset:
        vectors = vectors.sel(layer=[place["layer"]])
        options: dict[str, Any] = self.sweeping | {"layers": [place["layer"]], "alphas": [place["alpha"]]}
        pushes = fingerprints(vectors, "raw"), vectors.norm.data.tolist()
        job = digest(sorted(options.items()), prompts, kinds, pushes)
        axes = {"prompt": np.array(self.prompts, object), "sign": options["signs"]}
        axes |= {"sample": range(options["samples"])} if options.get("samples") else {}
        blank = np.empty((len(kinds), *map(len, axes.values())), object)
        names = {"kind": ("arm", kinds), "member": ("arm", vectors.direction.data)}
        arms = labelled(xr.Dataset({"text": (("arm", *axes), blank)}, names | axes), job=job, **place)

        def write(_: list[Any]) -> Iterator[dict[Any, str]]:
            runs = sweep(self.model, vectors, prompts, out=self.store.within(f"sweep-{job}"), **options)
            yield _texts(arms.assign(text=arrange(runs).variable))

        arms.text.data.flat = self.get("texts", list(_texts(arms)), write)
        return arms


def _texts(arms: xr.Dataset) -> dict[tuple[Any, ...], str]:
    names = arms.job, arms.member, arms.prompt, arms.sign, arms.get("sample", xr.DataArray(0))
    return {row[:-1]: row[-1] for row in side_by_side(*names, arms.text)}


def _recall(controls: xr.Dataset) -> Tables:
    """The direction's own arms are the sweep's."""
    yield "texts", _texts(controls.isel(arm=controls.kind != "own")).items()
