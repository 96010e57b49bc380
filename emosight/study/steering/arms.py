"""Writes the controls' texts, or takes them from an earlier run of the same work."""

import json
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any

import xarray as xr

from emosight.analysis.steering.cells import labelled
from emosight.analysis.steering.profiles import with_axes
from emosight.core.store import Store
from emosight.study.steering.sweeps import sweep


class Arms:
    """Each method gives `text(arm, prompt, sign)`. An arm's `job` is a digest of all that it was made from."""

    def __init__(
        self, model: Any, prompts: list[str], sweeping: Mapping[str, Any], store: Store, client: Any
    ) -> None:
        self.model, self.prompts, self.store, self.client = model, prompts, store, client
        self.sweeping = dict(sweeping)
        self.stored: dict[str, xr.Dataset] = {}
        for part in store.parts():
            for _, arms in part[["text"]].drop_vars(["target", "cell"], errors="ignore").groupby("job"):
                # Two cells can lie in one place, and then a whole result holds their job twice.
                self.stored[str(arms.job.data[0])] = arms.isel(arm=arms.member.to_index().duplicated() == 0)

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
        described = json.dumps([options, prompts, kinds, vectors.norm.data.tolist()], sort_keys=True)
        job = sha256(described.encode() + vectors.to_numpy().tobytes()).hexdigest()[:16]
        if job not in self.stored:
            out = self.store.within(f"sweep-{job}")
            runs = sweep(self.model, vectors, prompts, out=out, client=self.client, **options)
            arms = arrange(runs).reset_coords(drop=True).to_dataset(name="text")
            arms = arms.assign_coords(kind=("arm", kinds), member=("arm", vectors.direction.data))
            self.stored[job] = labelled(arms, job=job, **place)
            self.store.add(self.stored[job])
        return self.stored[job]
