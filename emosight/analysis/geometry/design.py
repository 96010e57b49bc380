"""Every mean difference that the geometry needs, as weights over the texts. They are the same at each layer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from emosight.analysis.fitting.contrasts import Contrast
from emosight.analysis.fitting.folds import assign_folds, generator, groups_of, require_groups, shuffles
from emosight.analysis.fitting.targets import cells, neutral_texts, read_targets
from emosight.analysis.geometry.plane import BLOCKS, block_weights
from emosight.core.settings.representation import GeometrySettings

HALVINGS = 20
FEWEST_BLOCKS = 4


@dataclass(frozen=True)
class Design:
    targets: list[str]
    groups: np.ndarray
    fold: np.ndarray
    classes: np.ndarray
    """(labelling, target, text): the real classes, and one shuffle of them."""
    whole: np.ndarray
    """(target, text)"""
    training: np.ndarray
    """(labelling, target, fold, text), with no weight on the fold's own texts."""
    halves: np.ndarray
    """(target, halving, half, text)"""
    null: np.ndarray
    """(axis, permutation, text) for the two axes of the plane."""
    blocks: np.ndarray
    """(vector, block, text) for the two axes and, if there are enough, neutral texts less the rest."""

    @classmethod
    def of(cls, stimuli: pd.DataFrame, settings: GeometrySettings) -> "Design":
        targets, groups = read_targets(stimuli, settings), groups_of(stimuli)
        for target in targets:
            require_groups(target.name, target.classes, groups, settings.folds)
        real = [Contrast.of(target, stimuli, settings) for target in targets]
        cell = cells([part for contrast in real for part in (contrast.classes, contrast.strata)], len(groups))
        rng = generator(settings.seed, "geometry")
        fold = assign_folds(cell, groups, settings.folds, rng)
        source = shuffles(cell, groups, 1, rng, fold)[0]
        labellings = [real, [contrast.relabelled(source) for contrast in real]]
        training = [1.0 * (fold != number) for number in range(settings.folds)]
        block = _deal(cell, groups, BLOCKS, rng)
        sides = [_deal(cell, groups, 2, rng) for _ in range(HALVINGS)]
        sources = shuffles(cell, groups, settings.permutations, rng)

        vectors = [contrast.weights for contrast in real[:2]]
        neutral = neutral_texts(targets[:2])
        if len(set(block[neutral])) >= FEWEST_BLOCKS:
            rest = np.any([np.abs(contrast.classes) == 1 for contrast in real[:2]], axis=0)
            vectors.append(neutral / neutral.sum() - rest / rest.sum())
        return cls(
            [target.name for target in targets],
            groups,
            fold,
            np.array([[contrast.classes for contrast in labelling] for labelling in labellings]),
            np.array([contrast.weights for contrast in real]),
            np.array(
                [[[c.counting(t).weights for t in training] for c in labelling] for labelling in labellings]
            ),
            np.array(
                [
                    [[c.counting(1.0 * (side == half)).weights for half in (0, 1)] for side in sides]
                    for c in real
                ]
            ),
            np.array(
                [np.reshape([c.relabelled(row).weights for row in sources], sources.shape) for c in real[:2]]
            ),
            np.array([block_weights(weights, cell, block) for weights in vectors]),
        )


def _deal(cell: np.ndarray, groups: np.ndarray, piles: int, rng: np.random.Generator) -> np.ndarray:
    """Each text's pile, with groups dealt like cards, those of one class in a run."""
    typical = np.bincount(groups, cell) / np.bincount(groups)
    order = np.lexsort((rng.random(len(typical)), typical))
    return (np.argsort(order) % piles)[groups]
