"""High texts against low ones, with the other axis held fixed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from emosight.analysis.fitting.folds import groups_of, shuffles
from emosight.analysis.fitting.targets import Target, cells, other_axes
from emosight.core.errors import EmosightError
from emosight.core.settings.representation import ContrastSettings


@dataclass(frozen=True)
class Contrast:
    classes: np.ndarray
    """+1 and -1 for the texts to compare; any other text takes no part."""
    strata: np.ndarray
    """Only texts of one stratum are compared with each other."""
    groups: np.ndarray
    counts: np.ndarray
    """How often each text counts: 0 if held out, more than 1 if drawn again in a resample."""

    @classmethod
    def of(cls, target: Target, stimuli: pd.DataFrame, settings: ContrastSettings) -> "Contrast":
        others = other_axes(target, stimuli, settings) if settings.balance else []
        strata = cells([other.sides for other in others], len(stimuli))
        contrast = cls(target.classes, strata, groups_of(stimuli), np.ones(len(stimuli)))
        if not set(strata[contrast.classes == 1]) & set(strata[contrast.classes == -1]):
            names = " and ".join(other.name for other in others)
            raise EmosightError(
                f"These stimuli cannot tell {target.name} from {names}: no high and low texts agree on {names}. "
                "Add some that do, or turn balance off to accept a direction that mixes them."
            )
        return contrast

    def counting(self, counts: np.ndarray) -> "Contrast":
        return Contrast(self.classes, self.strata, self.groups, counts)

    def relabelled(self, source: np.ndarray) -> "Contrast":
        """With each text's labels taken from the text that `source` names."""
        return Contrast(self.classes[source], self.strata[source], self.groups, self.counts)

    def shuffled(self, rng: np.random.Generator) -> "Contrast":
        source = np.arange(len(self.classes))
        rows = source[np.abs(self.classes) == 1]
        source[rows] = rows[shuffles(self.classes[rows], self.groups[rows], 1, rng)[0]]
        return self.relabelled(source)

    @property
    def weights(self) -> np.ndarray:
        """Weights that turn texts' activations into the mean of the strata's high-minus-low differences.

        Each stratum counts by the precision of its difference. The weights sum to +1 over the high texts and
        -1 over the low; they are all 0 if no stratum has both.
        """
        high, low = (self.counts * (self.classes == side) for side in (1, -1))
        highs, lows = (np.bincount(self.strata, side)[self.strata] for side in (high, low))
        weights = (high * lows - low * highs) / np.maximum(highs + lows, 1)
        return weights / (weights.clip(0).sum() or 1)
