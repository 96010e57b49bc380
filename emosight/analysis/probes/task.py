"""What one probe has to predict, in which folds, and how it is scored."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from emosight.analysis.fitting.folds import assign_folds, generator, groups_of, require_groups, shuffles
from emosight.analysis.fitting.held_out import Estimate, accuracy, correlation, hits, standardised
from emosight.analysis.fitting.targets import Target
from emosight.analysis.probes.kinds import Kind, Split
from emosight.core.errors import EmosightError
from emosight.core.settings.representation import ProbeSettings

FOLD_CELLS = 2_000_000
"""Sets of labels are fitted in batches of about this many labels, which bounds memory."""


@dataclass(frozen=True)
class Task:
    rated: bool
    rows: np.ndarray
    """The stimuli that take part. The arrays below run over these."""
    labels: np.ndarray
    groups: np.ndarray
    fold: np.ndarray
    shuffled: np.ndarray
    """(permutation, text) labels under the null."""
    seed: int

    @classmethod
    def of(cls, target: Target, rated: bool, stimuli: pd.DataFrame, settings: ProbeSettings) -> "Task":
        values = target.values if rated else target.classes
        rows = np.flatnonzero(np.isfinite(values) if rated else np.abs(values) == 1)
        labels, groups = values[rows], groups_of(stimuli)[rows]
        if np.ptp(labels) == 0:
            raise EmosightError(
                f"Every text has the same {target.name}, {labels[0]:g}: there is nothing to learn."
            )
        halves = np.where(labels > labels.mean(), 1, -1)
        require_groups(target.name, halves, groups, settings.folds)
        rng = generator(settings.seed, target.name)
        fold = assign_folds(halves, groups, settings.folds, rng)
        shuffled = labels[shuffles(labels, groups, settings.permutations, rng, fold)]
        return cls(rated, rows, labels, groups, fold, shuffled, settings.seed)

    @property
    def held_out(self) -> list[np.ndarray]:
        return [self.fold == number for number in np.unique(self.fold)]

    @property
    def chance(self) -> float:
        """The score of a probe that reads nothing."""
        return 0.0 if self.rated else float(max(np.mean(self.labels > 0), np.mean(self.labels < 0)))

    def predict(self, layer: np.ndarray, kinds: dict[str, Kind]) -> dict[str, np.ndarray]:
        """Each kind's held-out predictions (set, text): for the true labels, then for each shuffle."""
        every = np.vstack([self.labels, self.shuffled])
        predicted = {
            name: np.empty(every.shape if kind.refits else every[:1].shape) for name, kind in kinds.items()
        }
        batch = max(FOLD_CELLS // len(self.rows), 1)
        for test in self.held_out:
            split = Split(layer[self.rows[~test]], layer[self.rows[test]], self.seed)
            for name, into in predicted.items():
                for start in range(0, len(into), batch):
                    sets = slice(start, min(start + batch, len(into)))
                    into[sets, test] = kinds[name].predict(split, every[sets, ~test])
        return predicted

    def scores(self, predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Along the last axis. Accuracies are exact ratios, so that equal ones tie."""
        if self.rated:
            return (standardised(predicted) * standardised(labels)).mean(axis=-1)
        return hits(predicted, labels).mean(axis=-1, dtype=float)


def estimate(predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray, rated: bool) -> Estimate:
    return (correlation if rated else accuracy)(predicted, labels, groups)


def with_interval(found: Estimate, rated: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (found.value, *(found.correlation_interval() if rated else found.share_interval()))
