"""The kinds of probe. Each predicts held-out texts from training texts, for several sets of labels."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.neural_network import MLPClassifier

from emosight.analysis.probes.linear import Basis, logistic, ridge

LINEAR = "logistic"
"""The probe that nonlinear ones are compared with."""
LANDMARKS = 1000
"""The RBF kernel is exact up to this many training texts, and a Nyström approximation beyond."""


class Split:
    """One fold of one layer, standardised by its training texts alone."""

    def __init__(self, train: np.ndarray, test: np.ndarray, seed: int) -> None:
        mean = train.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = np.subtract(train, mean, dtype=np.float32)
        spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(train))
        spread[spread == 0] = 1
        self.train, self.test, self.seed = centred / spread, (test - mean) / spread, seed % 2**32

    @cached_property
    def basis(self) -> Basis:
        return Basis.of(self.train, self.test)


@dataclass(frozen=True)
class Kind:
    predict: Callable[[Split, np.ndarray], np.ndarray]
    """(set, training text) labels to (set, held-out text) predictions; above 0 means the high class."""
    rated: bool = False
    """Predicts ratings, scored by Pearson's r, and not classes, scored by accuracy."""
    nonlinear: bool = False
    refits: bool = True
    """Cheap enough to fit again for every shuffle of the labels."""


def _rbf(split: Split, classes: np.ndarray) -> np.ndarray:
    """Kernel logistic regression: the linear probe's loss, so that any gain is the kernel's."""
    texts, features = split.train.shape
    kernel = Nystroem(gamma=1 / features, n_components=min(texts, LANDMARKS), random_state=split.seed)
    train, test = kernel.fit_transform(split.train), kernel.transform(split.test)
    centre = train.mean(axis=0)
    return logistic(Basis.of(train - centre, test - centre), classes, strength=100)


def _mlp(split: Split, classes: np.ndarray) -> np.ndarray:
    network = MLPClassifier((32,), solver="lbfgs", alpha=1.0, max_iter=100, random_state=split.seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it stops early on purpose
        return np.array(
            [network.fit(split.train, row).predict_proba(split.test)[:, 1] - 0.5 for row in classes]
        )


KINDS = {
    LINEAR: Kind(lambda split, classes: logistic(split.basis, classes)),
    "ridge": Kind(lambda split, values: ridge(split.basis, values), rated=True),
    "rbf": Kind(_rbf, nonlinear=True),
    "mlp": Kind(_mlp, nonlinear=True, refits=False),
}
