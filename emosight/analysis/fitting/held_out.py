"""Held-out scores with their uncertainty. The group of texts, never the text, is the unit of evidence."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse, stats

from emosight.core.settings.base import CONFIDENCE

# Folds are not independent: each pair of texts meets twice, with either one held out. Near chance that can
# double the variance of a correlation. An accuracy sees only each prediction's sign, and so 2/π of the excess.
CORRELATION_INFLATION, INFLATION = 2.0, 1 + 2 / np.pi
DRAWS = 2000


@dataclass(frozen=True)
class Estimate:
    """Scores of any shape, and how much each group of texts moves each of them."""

    value: np.ndarray
    influence: np.ndarray
    """(..., group). Its sum of squares is the variance, were the held-out predictions independent."""
    texts: float
    inflation: float = INFLATION

    def __getitem__(self, index: Any) -> "Estimate":
        return replace(self, value=self.value[index], influence=self.influence[index])

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference from a score on the same groups."""
        return replace(self, value=self.value - other.value, influence=self.influence - other.influence)

    def mean(self) -> "Estimate":
        influence = self.influence.reshape(-1, self.influence.shape[-1])
        return replace(self, value=np.asarray(self.value.mean()), influence=influence.mean(axis=0))

    @property
    def _groups(self) -> int:
        return self.influence.shape[-1]

    @property
    def _variance(self) -> np.ndarray:
        return self.inflation * (self.influence**2).sum(axis=-1) * self._groups / max(self._groups - 1, 1)

    def draws(self) -> np.ndarray:
        """(..., draw) errors that these scores could have, correlated as they are."""
        multipliers = np.random.default_rng(0).standard_normal((self._groups, DRAWS))
        return (
            np.sqrt(self.inflation * self._groups / max(self._groups - 1, 1)) * self.influence @ multipliers
        )

    def _critical(self, jointly: bool) -> float:
        """Standard errors to each side. `jointly` covers all the scores at once, and so the best of them."""
        tail = (1 - CONFIDENCE) / 2
        if jointly:
            spread = np.sqrt(self._variance)[..., None]
            largest = np.abs(self.draws() / np.where(spread > 0, spread, 1)).reshape(-1, DRAWS).max(axis=0)
            tail = min(tail, stats.norm.sf(np.quantile(largest, CONFIDENCE)))
        return stats.t.isf(tail, max(self._groups - 1, 1))

    def interval(self, jointly: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """For a difference. Two probes that happened to agree on every text still get some width."""
        half = self._critical(jointly) * np.sqrt(self._variance + self.inflation / self.texts**2)
        return self.value - half, self.value + half

    def share_interval(self, jointly: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """For an accuracy: Wilson's interval, at the number of independent texts that the variance implies."""
        binomial = self.value * (1 - self.value)
        weight = self._critical(jointly) ** 2 * self._per_text(binomial)
        centre, half = self.value + weight / 2, np.sqrt(weight * binomial + weight**2 / 4)
        low, high = (centre - half) / (1 + weight), (centre + half) / (1 + weight)
        return np.clip(low, 0, self.value), np.clip(high, self.value, 1)

    def correlation_interval(self) -> tuple[np.ndarray, np.ndarray]:
        """For Pearson's r, on Fisher's scale."""
        half = self._critical(False) * np.sqrt(self._per_text((1 - self.value**2) ** 2))
        with np.errstate(divide="ignore"):
            centre = np.arctanh(self.value)
        return np.tanh(centre - half), np.tanh(centre + half)

    def _per_text(self, variance: np.ndarray) -> np.ndarray:
        """One over the effective number of texts, given the `variance` of one. Groups never add evidence."""
        return np.maximum(
            self._variance / np.where(variance > 0, variance, np.inf), self.inflation / self.texts
        )


def mean_of(values: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None) -> Estimate:
    """The weighted mean over the last axis, texts. Texts of weight 0 keep their groups' place."""
    weights = np.ones(len(groups)) if weights is None else weights
    weights = weights / weights.sum()
    value = np.round(values @ weights, 12)  # so that equal accuracies tie
    return Estimate(value, _by_group((values - value[..., None]) * weights, groups), 1 / (weights @ weights))


def accuracy(predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Estimate:
    return mean_of(hits(predicted, labels), groups)


def hits(predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return ((predicted > 0) == (labels > 0)).astype(np.float32)


def correlation(predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Estimate:
    x, y = standardised(predicted.astype(float)), standardised(labels)
    r = np.clip((x * y).mean(axis=-1), -1, 1)
    influence = (x * y - r[..., None] * (x**2 + y**2) / 2) / len(groups)
    return Estimate(r, _by_group(influence, groups), len(groups), CORRELATION_INFLATION)


def standardised(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=-1, keepdims=True)
    return (values - values.mean(axis=-1, keepdims=True)) / np.where(spread > 0, spread, 1)


def _by_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    group = np.unique(groups, return_inverse=True)[1]
    membership = sparse.csr_array((np.ones(len(group)), (np.arange(len(group)), group)))
    return (values.reshape(-1, len(group)) @ membership).reshape(*values.shape[:-1], -1)
