"""How well each layer's activations predict a target on held-out texts, and what else could explain that."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.fitting.activations import layer_coords, read_layer, stimuli_of, threads_for, usable
from emosight.analysis.fitting.folds import groups_of
from emosight.analysis.fitting.targets import other_axes, read_targets
from emosight.analysis.probes.fit import CELL, Fit
from emosight.analysis.probes.kinds import KINDS, LINEAR, Kind
from emosight.analysis.probes.surface import SURFACES, baselines, transfer, types_of
from emosight.analysis.probes.task import Task, estimate
from emosight.core.errors import choose
from emosight.core.progress import progress
from emosight.core.provenance import stamp
from emosight.core.settings.base import takes
from emosight.core.settings.representation import ProbeSettings


@takes(ProbeSettings)
def probe(acts: xr.Dataset, **options: Any) -> xr.Dataset:
    """Decode each target from each layer, on held-out groups of texts.

    `score` is accuracy, or Pearson's r for ridge, over (target, kind, pooling, layer), with its 95% interval
    `low` to `high`. `p_value` is corrected over layers and poolings. Beside them are `chance`, `null`,
    `baseline` scores of surface features, `transfer` to unseen types, and nonlinear kinds' `gain`.
    """
    settings = ProbeSettings.parse(options)
    acts = usable(acts)
    stimuli = stimuli_of(acts)
    kinds = _kinds(settings)
    targets = read_targets(stimuli, settings)
    tasks = _tasks(stimuli, settings)
    fits = _fit(acts, tasks, kinds)

    grid = []
    for target in targets:
        others = other_axes(target, stimuli, settings)
        surface = {
            rated: baselines(task, stimuli, others)
            for (name, rated), task in tasks.items()
            if name == target.name
        }
        row = []
        for name in dict.fromkeys(settings.kinds):
            fit = fits[target.name, name]
            parts = [fit.summary(len(stimuli)), _beside_surface(fit, surface[fit.task.rated], len(stimuli))]
            if any(kind.nonlinear for kind in kinds.values()):
                parts.append(fit.gain_over(fits[target.name, LINEAR], len(stimuli)))
            if types_of(stimuli):
                parts.append(_transfer(fit, acts, stimuli))
            row.append(xr.merge(parts).expand_dims(target=[target.name], kind=[name]))
        grid.append(row)
    result = xr.combine_nested(grid, concat_dim=["target", "kind"], data_vars="all", join="exact")
    result = result.assign_coords(
        pooling=acts.pooling.values, group=("stimulus", groups_of(stimuli)), **layer_coords(acts)
    )
    result["side"] = ("target", "stimulus"), np.array([target.sides for target in targets])
    return stamp(result, "probes", acts.attrs, probe=settings.model_dump())


def check_probes(stimuli: pd.DataFrame, settings: ProbeSettings) -> None:
    """Refuse now what `probe` would refuse once these stimuli had been through a model."""
    _tasks(stimuli, settings.model_copy(update={"permutations": 0}))
    for target in read_targets(stimuli, settings):
        other_axes(target, stimuli, settings)


def _kinds(settings: ProbeSettings) -> dict[str, Kind]:
    """Those asked for, and the linear probe if a gain over it is needed."""
    kinds = {name: choose("kind of probe", name, KINDS) for name in settings.kinds}
    return kinds | {LINEAR: KINDS[LINEAR]} if any(kind.nonlinear for kind in kinds.values()) else kinds


def _tasks(stimuli: pd.DataFrame, settings: ProbeSettings) -> dict[tuple[str, bool], Task]:
    wanted = product(
        read_targets(stimuli, settings), sorted({kind.rated for kind in _kinds(settings).values()})
    )
    return {(target.name, rated): Task.of(target, rated, stimuli, settings) for target, rated in wanted}


def _fit(
    acts: xr.Dataset, tasks: dict[tuple[str, bool], Task], kinds: dict[str, Kind]
) -> dict[tuple[str, str], Fit]:
    shape = tuple(acts.sizes[dim] for dim in CELL)
    suited = {
        rated: {name: kind for name, kind in kinds.items() if kind.rated == rated} for rated in (False, True)
    }
    fits = {
        (target, name): Fit(task, kind, shape)
        for (target, rated), task in tasks.items()
        for name, kind in suited[rated].items()
    }
    with threads_for(acts), progress("Probes", int(np.prod(shape)), "layers") as bar:
        for pooling, position in np.ndindex(shape):
            layer = read_layer(acts, position, pooling)
            for (target, rated), task in tasks.items():
                for name, predicted in task.predict(layer, suited[rated]).items():
                    fits[target, name].record((pooling, position), predicted)
            bar.update()
    return fits


def _beside_surface(fit: Fit, predicted: np.ndarray, texts: int) -> xr.Dataset:
    task = fit.task
    scores = estimate(predicted, task.labels, task.groups, task.rated).value
    return xr.Dataset(
        {
            "baseline": ("surface", np.where(np.isnan(predicted[:, 0]), np.nan, scores)),
            "baseline_prediction": (("surface", "stimulus"), fit.over_stimuli(predicted, texts)),
        },
        coords={"surface": list(SURFACES)},
    )


def _transfer(fit: Fit, acts: xr.Dataset, stimuli: pd.DataFrame) -> xr.Dataset:
    """At each pooling's best layer."""
    best = fit.estimate.value.argmax(axis=1)
    found = [
        transfer(fit.task, fit.kind, read_layer(acts, layer, at), stimuli) for at, layer in enumerate(best)
    ]
    names = ("transfer", "transfer_low", "transfer_high")
    scores = {
        name: (("pooling", "type"), part) for name, part in zip(names, np.stack(found, axis=1), strict=True)
    }
    return xr.Dataset(
        {**scores, "transfer_layer": ("pooling", acts.layer.values[best])}, {"type": types_of(stimuli)}
    )
