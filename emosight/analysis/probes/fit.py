"""One kind of probe for one target, over all layers: its scores, null and gain."""

from functools import cached_property

import numpy as np
import xarray as xr

from emosight.analysis.fitting.held_out import Estimate, hits, mean_of
from emosight.analysis.probes.kinds import Kind
from emosight.analysis.probes.task import Task, estimate, with_interval
from emosight.core.settings.base import CONFIDENCE

CELL = ("pooling", "layer")


class Fit:
    def __init__(self, task: Task, kind: Kind, shape: tuple[int, ...]) -> None:
        self.task, self.kind = task, kind
        self.predicted = np.empty((*shape, len(task.rows)))
        # Without refitting, shuffles are valid only on texts that the probe never saw: each fold by itself.
        self._parts = [np.ones(len(task.rows), bool)] if kind.refits else task.held_out
        self._best_by_luck = np.full((len(self._parts), len(task.shuffled)), -np.inf)

    def record(self, cell: tuple[int, int], predicted: np.ndarray) -> None:
        """Take one layer's predictions from `Task.predict`."""
        self.predicted[cell] = predicted[0]
        null = predicted[1:] if self.kind.refits else predicted
        scores = [self.task.scores(null[:, part], self.task.shuffled[:, part]) for part in self._parts]
        self._best_by_luck = np.maximum(self._best_by_luck, scores)

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.predicted, self.task.labels, self.task.groups, self.task.rated)

    def summary(self, texts: int) -> xr.Dataset:
        score, low, high = with_interval(self.estimate, self.task.rated)
        has_null = self.kind.refits and self._best_by_luck.size
        return xr.Dataset(
            {
                "score": (CELL, score),
                "low": (CELL, low),
                "high": (CELL, high),
                "p_value": (CELL, self.p_values()),
                "chance": self.task.chance,
                "null": np.quantile(self._best_by_luck, CONFIDENCE, method="higher") if has_null else np.nan,
                "prediction": (
                    (*CELL, "stimulus"),
                    self.over_stimuli(self.predicted, texts).astype(np.float32),
                ),
                "label": ("stimulus", self.over_stimuli(self.task.labels, texts)),
            }
        )

    def gain_over(self, linear: "Fit", texts: int) -> xr.Dataset:
        """NaN for a linear kind. `gained` is +1 for a text that only this probe gets right, -1 for one it loses."""
        gained = np.full(self.predicted.shape, np.nan)
        if self.kind.nonlinear:
            gained = hits(self.predicted, self.task.labels) - hits(linear.predicted, self.task.labels)
        gain = mean_of(gained, self.task.groups)
        low, high = gain.interval()
        return xr.Dataset(
            {
                "gain": (CELL, gain.value),
                "gain_low": (CELL, low),
                "gain_high": (CELL, high),
                "gained": ((*CELL, "stimulus"), self.over_stimuli(gained, texts).astype(np.float32)),
            }
        )

    def over_stimuli(self, values: np.ndarray, texts: int) -> np.ndarray:
        """Spread along all the stimuli, with NaN for those that took no part."""
        spread = np.full((*values.shape[:-1], texts), np.nan)
        spread[..., self.task.rows] = values
        return spread

    def p_values(self) -> np.ndarray:
        """How often the best layer of a shuffle does as well. Twice the mean of dependent p-values is one too."""
        if not self._best_by_luck.size:
            return np.full(self.predicted.shape[:-1], np.nan)
        each = []
        for part, null in zip(self._parts, self._best_by_luck, strict=True):
            score = self.task.scores(self.predicted[..., part], self.task.labels[part])
            each.append((1 + (null >= score[..., None] - 1e-6).sum(axis=-1)) / (1 + len(null)))
        return each[0] if self.kind.refits else np.minimum(2 * np.mean(each, axis=0), 1)
