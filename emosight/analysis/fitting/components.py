"""Principal components, and taking them out of vectors."""

import numpy as np
from scipy.linalg import orth


def principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sums of squares along the uncentred axes of `rows`, largest first, and the (axis, hidden) axes.

    Decomposes the smaller of the two Gram matrices, which is several times faster than an SVD.
    """
    rows = rows.astype(np.float64)
    wide = len(rows) < rows.shape[1]
    squares, vectors = spectrum(rows @ rows.T if wide else rows.T @ rows)
    return squares, (vectors / np.sqrt(squares)).T @ rows if wide else vectors.T


def spectrum(gram: np.ndarray, floor: float = 1e-10) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues above `floor` times the largest, falling, with their eigenvectors as columns."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > floor * max(values[-1], 0))[::-1]
    return values[kept], vectors[:, kept]


def neutral_components(neutral: np.ndarray, share: float = 0.5) -> np.ndarray:
    """The fewest principal axes that explain `share` of the variance of (text, hidden) activations."""
    squares, axes = principal_axes(neutral - neutral.mean(axis=0, dtype=np.float64))
    return axes[: np.searchsorted(np.cumsum(squares), share * squares.sum()) + 1]


def project_out(vectors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """`vectors` less their part in the span of the rows of `axes`, which need not be orthogonal."""
    basis = orth(axes.T)
    return vectors - vectors @ basis @ basis.T


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scaled to length 1 along the last axis. A zero vector stays zero."""
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(length > 0, length, 1)
