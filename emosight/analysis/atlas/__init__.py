"""One vector for each emotion at each layer, and the shape that they make together."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.atlas.ratings import correlations, ratings_of
from emosight.analysis.atlas.vectors import centred_means, denoised, held_out_recall
from emosight.analysis.fitting.activations import layer_coords, read_layer, stimuli_of, threads_for, usable
from emosight.analysis.fitting.components import principal_axes, unit
from emosight.analysis.fitting.folds import assign_folds, generator, groups_of, shuffles
from emosight.analysis.intervals import named
from emosight.analysis.steering.profiles import RULES
from emosight.analysis.steering.resampling import SHARE, mean_interval
from emosight.core.errors import EmosightError
from emosight.core.progress import progress
from emosight.core.settings.atlas import AtlasSettings
from emosight.core.vectors import with_neutral

NEUTRAL = "neutral"
FEWEST_EMOTIONS = 3
"""Fewer, once centred, span no plane."""


def emotions_among(labels: Iterable[str]) -> list[str]:
    emotions = sorted(set(labels) - {NEUTRAL, ""})
    if len(emotions) < FEWEST_EMOTIONS:
        raise EmosightError(
            f"An atlas needs texts of {FEWEST_EMOTIONS} emotions or more besides neutral, each of more than "
            f"one token, but there are {len(emotions)}."
        )
    return emotions


def emotion_vectors(
    acts: xr.Dataset, axes: xr.DataArray, ratings: pd.DataFrame, shown: int, settings: AtlasSettings
) -> xr.Dataset:
    """The atlas, but for its logit lens. `axes` are valence and arousal at the layers of `acts`."""
    acts = usable(acts, "mean")
    stimuli = stimuli_of(acts)
    emotions, neutral = emotions_among(stimuli["emotion"]), (stimuli["emotion"] == NEUTRAL).to_numpy()
    if neutral.sum() < 2:
        raise EmosightError("An atlas needs two neutral texts of more than one token.")
    labels, groups = (
        pd.Index(emotions).get_indexer(stimuli["emotion"][~neutral]),
        groups_of(stimuli[~neutral]),
    )
    rng, folds = generator(settings.seed, "atlas"), min(settings.folds, groups.max() + 1)
    fold = assign_folds(labels, groups, folds, rng) if folds > 1 else np.zeros_like(labels)
    layers = []
    with threads_for(acts), progress("Emotion vectors", acts.sizes["layer"], "layers") as bar:
        for position, number in enumerate(acts.layer.values):
            layer = read_layer(acts, position).astype(np.float64)
            texts, removed = denoised(layer[~neutral], layer[neutral], settings.neutral_share)
            found = _shape(centred_means(texts, labels)[1], axes.sel(layer=number).values, number)
            found["vector"] = with_neutral(found.vector, xr.Variable("hidden", layer[neutral].mean(axis=0)))
            layers.append(
                found.assign(removed=removed, recall=("direction", held_out_recall(texts, labels, fold)))
            )
            if number == shown:
                orders = shuffles(labels, groups, settings.permutations, rng, fold)
                shuffled = [held_out_recall(texts, labels[order], fold).mean() for order in orders]
            bar.update()

    names = np.array(emotions, object)
    atlas = xr.concat(layers, "layer", coords="all").transpose("direction", "layer", ...)
    atlas = atlas.assign_coords(layer_coords(acts)).assign_coords(
        direction=names, other=names, component=[1, 2], axis=axes.direction.values
    )
    vectors = atlas.vector.sel(layer=shown).values
    atlas = atlas.assign(
        n_texts=("direction", np.bincount(labels)),
        similarity=(("direction", "other"), vectors @ vectors.T),
        axis_vector=(("axis", "layer", "hidden"), axes.values),
        shuffled_accuracy=("shuffle", shuffled),
        rating=ratings_of(emotions, ratings),
    )
    accuracy = mean_interval(atlas.recall.rename(direction="prompt"), RULES.confidence, SHARE)
    atlas = atlas.assign(named(accuracy, "accuracy")).assign(correlations(atlas))
    return atlas.assign_attrs(
        shown_layer=shown, neutral_texts=int(neutral.sum()), groups=int(groups.max() + 1)
    )


def _shape(centred: np.ndarray, axes: np.ndarray, layer: int) -> xr.Dataset:
    """The map is of unit vectors: a rare emotion's is long with noise, and would take a component to itself."""
    vectors = unit(centred)
    spread = vectors - vectors.mean(axis=0)
    squares, components = principal_axes(spread)
    if len(squares) < 2:
        raise EmosightError(f"The emotions' texts hardly differ at layer {layer}, so they make no map.")
    position, alignment = spread @ components[:2].T, vectors @ axes.T
    # A component has no sign of its own. The first is turned toward valence, and the second toward arousal.
    position *= np.where((position * alignment).sum(axis=0) < 0, -1, 1)
    return xr.Dataset(
        {
            "vector": (("direction", "hidden"), vectors.astype(np.float32)),
            "length": ("direction", np.linalg.norm(centred, axis=1)),
            "position": (("direction", "component"), position),
            "explained": ("component", squares[:2] / squares.sum()),
            "alignment": (("direction", "axis"), alignment),
        }
    )
