"""Unit vectors that point from a target's low end to its high end, and the controls to judge them by."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.directions.methods import METHODS, Finder
from emosight.analysis.fitting.activations import layer_coords, read_layer, stimuli_of, threads_for, usable
from emosight.analysis.fitting.components import neutral_components, project_out, unit
from emosight.analysis.fitting.contrasts import Contrast
from emosight.analysis.fitting.folds import generator, resample
from emosight.analysis.fitting.targets import Target, neutral_texts, other_axes, read_targets
from emosight.core.errors import EmosightError, choose
from emosight.core.progress import progress
from emosight.core.provenance import stamp
from emosight.core.settings.base import takes
from emosight.core.settings.representation import DirectionSettings
from emosight.core.vectors import with_neutral


@takes(DirectionSettings)
def directions(acts: xr.Dataset, **options: Any) -> xr.DataArray:
    """Find each target's direction at each layer: unit vectors over (direction, layer, hidden).

    `target` names the target of each direction. `control` is "" for a real one, or else "shuffled", "random"
    or "resampled". `neutral_mean` is the neutral texts' mean activation, and `neutral` its component along each.
    """
    settings = DirectionSettings.parse(options)
    acts = usable(acts, settings.pooling)
    stimuli = stimuli_of(acts)
    families = [_Family.of(target, stimuli, settings) for target in read_targets(stimuli, settings)]
    vectors, neutral = [], []
    with threads_for(acts), progress("Directions", acts.sizes["layer"], "layers") as bar:
        for position, number in enumerate(acts.layer.values):
            layer = read_layer(acts, position).astype(np.float64)
            found = [family.vectors(layer, number) for family in families]
            vectors.append(np.concatenate(found, dtype=np.float32))
            neutral.append([family.origin @ layer for family in families])
            bar.update()

    names = pd.DataFrame(
        [(name, family.name, control) for family in families for name, control, _ in family.members],
        columns=["direction", "target", "control"],
    )
    coords = {column: ("direction", names[column].to_numpy(str)) for column in names}
    result = xr.DataArray(
        np.stack(vectors, axis=1),
        dims=("direction", "layer", "hidden"),
        coords={**coords, **layer_coords(acts)},
        name="vector",
    )
    means = xr.Variable(result.dims, np.stack(neutral, axis=1))
    # Targets mostly have the same neutral texts, and then any mixture of their directions has those too.
    shared = all(np.array_equal(family.origin, families[0].origin) for family in families)
    result = with_neutral(result, means[0] if shared else means[pd.factorize(names.target)[0]])
    real_first = result.isel(direction=np.argsort(names.control.to_numpy() != "", kind="stable"))
    return stamp(real_first, "directions", acts.attrs, directions=settings.model_dump())


def check_directions(stimuli: pd.DataFrame, settings: DirectionSettings) -> None:
    """Refuse now what `directions` would refuse once these stimuli had been through a model."""
    for target in read_targets(stimuli, settings):
        _Family.of(target, stimuli, settings.model_copy(update={"controls": 0, "resamples": 0}))


@dataclass(frozen=True)
class _Family:
    """One target's direction with its controls, which all go through the same steps."""

    name: str
    members: list[tuple[str, str, Finder]]
    """Each direction's name, its kind of control, and how to find it."""
    origin: np.ndarray
    """Weights of the texts whose mean is neutral."""
    removed: list[Finder]
    """How to find the axes that are projected out."""

    @classmethod
    def of(cls, target: Target, stimuli: pd.DataFrame, settings: DirectionSettings) -> "_Family":
        contrast = Contrast.of(target, stimuli, settings)
        others = other_axes(target, stimuli, settings)
        neutral = neutral_texts([target, *others])
        removed: list[Finder] = []
        if "neutral" in (settings.project_out or ()):
            if neutral.sum() < 2:
                raise EmosightError(
                    f"Neutral components need two or more neutral texts, not {neutral.sum()}."
                )
            removed.append(lambda layer: neutral_components(layer[neutral]))
        if "other" in (settings.project_out or ()):
            if not others:
                raise EmosightError(f"The stimuli have no other axis to project out of {target.name}.")
            removed += [
                _finder(Contrast.of(other, stimuli, settings), other.name, settings) for other in others
            ]
        # Without neutral texts, neutral lies halfway between the classes.
        origin = neutral / neutral.sum() if neutral.any() else np.abs(contrast.weights) / 2
        return cls(target.name, list(_members(target.name, contrast, settings)), origin, removed)

    def vectors(self, layer: np.ndarray, number: int) -> np.ndarray:
        vectors = np.array([find(layer) for _, _, find in self.members])
        if self.removed:
            vectors = project_out(vectors, np.vstack([unit(find(layer)) for find in self.removed]))
        if np.linalg.norm(vectors[0]) <= 1e-12 * np.abs(layer).max():
            raise EmosightError(
                f"{self.name} has no direction at layer {number}: its classes do not differ there."
            )
        return unit(vectors)


def _finder(contrast: Contrast, name: str, settings: DirectionSettings) -> Finder:
    return choose("method", settings.method, METHODS)(contrast, generator(settings.seed, name))


def _members(
    target: str, contrast: Contrast, settings: DirectionSettings
) -> Iterator[tuple[str, str, Finder]]:
    yield target, "", _finder(contrast, target, settings)
    counts = {"shuffled": settings.controls, "random": settings.controls, "resampled": settings.resamples}
    for control, count in counts.items():
        for name in (f"{target}-{control}-{number + 1}" for number in range(count)):
            if control == "random":
                yield name, control, _random(name, settings.seed)
            else:
                yield name, control, _finder(_redrawn(contrast, control, name, settings.seed), name, settings)


def _random(name: str, seed: int) -> Finder:
    """One vector for all layers: a real direction, too, changes little from one layer to the next."""
    return lambda layer: generator(seed, name).standard_normal(layer.shape[1:])


def _redrawn(contrast: Contrast, control: str, name: str, seed: int) -> Contrast:
    rng = generator(seed, name)
    while True:
        if control == "shuffled":
            drawn = contrast.shuffled(rng)
        else:
            drawn = contrast.counting(
                np.bincount(resample(contrast.groups, rng), minlength=len(contrast.groups))
            )
        if drawn.weights.any():
            return drawn
