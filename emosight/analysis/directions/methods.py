"""Ways to turn a contrast into a vector. Each returns a function of one layer's (text, hidden) activations."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from emosight.analysis.fitting.components import principal_axes
from emosight.analysis.fitting.contrasts import Contrast

Finder = Callable[[np.ndarray], np.ndarray]
Method = Callable[[Contrast, np.random.Generator], Finder]


def mean_difference(contrast: Contrast, rng: np.random.Generator) -> Finder:
    return contrast.weights.dot


def probe_weights(contrast: Contrast, rng: np.random.Generator) -> Finder:
    """The normal of a logistic probe's boundary.

    All features share one scale. Scaling each by its own spread would tilt the normal toward the quietest.
    """
    weights = contrast.weights
    rows = np.flatnonzero(weights)
    importance = np.abs(weights[rows]) * contrast.counts[rows].sum() / 2

    def find(layer: np.ndarray) -> np.ndarray:
        centred = layer[rows] - layer[rows].mean(axis=0)
        scaled = centred / (centred.std() or 1)
        probe = LogisticRegression(max_iter=1000).fit(scaled, weights[rows] > 0, sample_weight=importance)
        return probe.coef_[0]

    return find


def paired_pca(contrast: Contrast, rng: np.random.Generator) -> Finder:
    """The first axis of high-minus-low pairs. Centring them would remove the very difference."""
    high, low = _pairs(contrast, rng)

    def find(layer: np.ndarray) -> np.ndarray:
        differences = layer[high] - layer[low]
        axis = principal_axes(differences)[1][:1].sum(axis=0)  # zero if all the pairs are alike
        return axis if differences.mean(axis=0) @ axis >= 0 else -axis

    return find


def _pairs(contrast: Contrast, rng: np.random.Generator) -> np.ndarray:
    """Match high with low texts of one stratum: within a group where possible, the rest at random."""
    rows = rng.permutation(np.repeat(np.arange(len(contrast.counts)), contrast.counts.astype(int)))
    left = pd.DataFrame(
        {
            "row": rows,
            "side": contrast.classes[rows],
            "stratum": contrast.strata[rows],
            "group": contrast.groups[rows],
        }
    ).query("abs(side) == 1")
    pairs = []
    for keys in (["stratum", "group"], ["stratum"]):
        ranked = left.assign(rank=left.groupby(["side", *keys]).cumcount()).reset_index()
        matched = ranked[ranked.side == 1].merge(ranked[ranked.side == -1], on=[*keys, "rank"])
        pairs.append(matched[["row_x", "row_y"]].to_numpy(int))
        left = left.drop([*matched.index_x, *matched.index_y])
    return np.concatenate(pairs).T


METHODS: dict[str, Method] = {"mean_difference": mean_difference, "probe": probe_weights, "pca": paired_pca}
