"""Linear models fitted to many sets of labels at once, which is what makes a permutation null cheap."""

from dataclasses import dataclass

import numpy as np

from emosight.analysis.fitting.components import spectrum

PENALTIES = 10.0 ** np.arange(-3, 1.1, 0.5)
"""Ridge penalties to choose from, as multiples of the number of features."""
TOLERANCE, MOST_STEPS = 1e-6, 500


@dataclass(frozen=True)
class Basis:
    """Training and held-out texts along the training texts' principal axes.

    An L2-penalised model is the same in any rotation, and there are never more axes than texts.
    """

    train: np.ndarray
    test: np.ndarray
    squares: np.ndarray
    """The training texts' sum of squares along each axis."""
    features: int

    @classmethod
    def of(cls, train: np.ndarray, test: np.ndarray) -> "Basis":
        """From features that are centred on the training texts."""
        wide = len(train) < train.shape[1]
        squares, vectors = spectrum(train @ train.T if wide else train.T @ train, floor=1e-7)
        if wide:
            lengths = np.sqrt(squares)
            return cls(vectors * lengths, test @ train.T @ (vectors / lengths), squares, train.shape[1])
        return cls(train @ vectors, test @ vectors, squares, train.shape[1])


def ridge(basis: Basis, values: np.ndarray) -> np.ndarray:
    """Predictions (set, held-out text) for `values` (set, training text), each set at its own best penalty."""
    train = basis.train.astype(np.float64)
    means = values.mean(axis=1, keepdims=True)
    products = (values - means) @ train
    shrinks = 1 / (basis.squares + basis.features * PENALTIES[:, None])
    leverages = shrinks @ (train**2).T + 1 / len(train)
    left_out_errors = [
        (((values - means - (products * shrink) @ train.T) / (1 - leverage)) ** 2).sum(axis=1)
        for shrink, leverage in zip(shrinks, leverages, strict=True)
    ]
    return (products * shrinks[np.argmin(left_out_errors, axis=0)]) @ basis.test.T + means


def logistic(basis: Basis, classes: np.ndarray, strength: float = 1.0) -> np.ndarray:
    """Log-odds (set, held-out text) for `classes` (set, training text) of -1 and +1.

    Minimises scikit-learn's objective, with C = `strength`, by nonlinear conjugate gradients. Along principal
    axes the Hessian is nearly diagonal, so its diagonal makes a good preconditioner and costs nothing.
    """
    design = np.c_[basis.train, np.ones(len(basis.train))].astype(np.float32)
    squares = np.r_[basis.squares, len(design)].astype(np.float32)
    penalty = np.r_[np.full(len(basis.squares), 1 / strength), 0].astype(np.float32)
    signs = classes.astype(np.float32)
    # Least squares is close to the answer when there are few texts, once scaled up to log-odds.
    weights = signs @ design / (squares + 16 * penalty)
    margins = signs * (weights @ design.T)
    fitted, active = np.empty_like(weights), np.arange(len(signs))
    step, previous, previous_size = (
        np.zeros_like(weights),
        np.zeros_like(weights),
        np.ones(len(signs), np.float32),
    )

    for _ in range(MOST_STEPS):
        wrong = 1 / (1 + np.exp(np.clip(margins, -30, 30)))
        curvature = wrong * (1 - wrong)
        descent = (signs * wrong) @ design - penalty * weights
        scaled = descent / (penalty + (curvature.mean(axis=1, keepdims=True) + 1e-9) * squares)
        size = np.vecdot(descent, scaled)
        fitted[active] = weights
        going = size > TOLERANCE * (wrong.sum(axis=1).clip(max=1) + 1e-6)
        if not going.any():
            break
        momentum = ((size - np.vecdot(previous, scaled)) / previous_size).clip(0)  # Polak-Ribière
        step = scaled + momentum[:, None] * step
        change = signs * (step @ design.T)
        bend = np.vecdot(curvature * change, change) + np.vecdot(penalty * step, step)
        # Newton's length along the step, cut short where the curvature will no longer hold.
        length = np.vecdot(descent, step) / (bend + 1e-30)
        reach = 4 / (np.abs(change).max(axis=1) + 1e-30)
        length = (going * np.clip(length, -reach, reach))[:, None]
        weights, margins = weights + length * step, margins + length * change
        previous, previous_size = descent, size + 1e-30
        if going.mean() < 0.7:
            state = (active, signs, weights, margins, step, previous, previous_size)
            active, signs, weights, margins, step, previous, previous_size = (part[going] for part in state)
    return fitted[:, :-1] @ basis.test.T + fitted[:, -1:]
