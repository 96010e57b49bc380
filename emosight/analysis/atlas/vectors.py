"""Emotion vectors at one layer, and how well they name the emotion of texts that they were not made from."""

import numpy as np
from scipy import sparse

from emosight.analysis.fitting.components import neutral_components, project_out, unit


def denoised(texts: np.ndarray, neutral: np.ndarray, share: float) -> tuple[np.ndarray, int]:
    """`texts` without the neutral texts' main components, and the number of those."""
    axes = neutral_components(neutral, share) if share else neutral[:0]
    return project_out(texts, axes) if len(axes) else texts, len(axes)


def centred_means(texts: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels that occur, each one's mean less the centre, and the centre, in which all count equally."""
    present, row, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means = sparse.csr_array((1 / counts[row], (row, np.arange(len(row))))) @ texts
    return present, means - means.mean(axis=0), means.mean(axis=0)


def held_out_recall(texts: np.ndarray, labels: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """For each label, the share of its texts whose nearest vector, by cosine and from other folds, is its own."""
    right = np.zeros(len(labels))
    for number in np.unique(fold) if fold.any() else ():
        held = fold == number
        present, vectors, centre = centred_means(texts[~held], labels[~held])
        right[held] = present[((texts[held] - centre) @ unit(vectors).T).argmax(axis=1)] == labels[held]
    _, row, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return np.bincount(row, right) / counts
