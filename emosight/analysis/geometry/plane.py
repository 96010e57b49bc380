"""The angle between two axes, and the neutral texts' distance from their plane, free of sampling noise.

A mean difference in thousands of dimensions is partly noise. That noise lengthens each vector, which pulls
every cosine toward 0 and lifts every point off every plane. Products of estimates from different texts have
no such bias, so lengths and angles here come from those alone.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats

from emosight.core.settings.base import CONFIDENCE

BLOCKS = 24
"""Groups are dealt into at most this many blocks, whose estimates are independent."""


def block_weights(weights: np.ndarray, cells: np.ndarray, block: np.ndarray) -> np.ndarray:
    """(block, text) weights of each block's own estimate of the contrast `weights`; their mean is `weights`.

    A block need not hold every class: it adds only how its texts differ from the others of their cell.
    """
    count = block.max() + 1
    inside = block == np.arange(count)[:, None]
    shares = np.array([np.bincount(cells, row) for row in inside]) / np.bincount(cells)
    # A cell that lies in few blocks shows less of its noise in them.
    unseen = np.maximum(1 - (shares**2).sum(axis=0), 1e-9) * count / (count - 1)
    return weights * (1 + count * (inside - shares[:, cells]) / np.sqrt(unseen[cells]))


def jackknife(estimates: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`statistic` of the vectors' unbiased Gram matrix, with its interval, from (vector, block, hidden)."""
    count = estimates.shape[1]
    total = estimates.sum(axis=1)
    own = np.einsum("ijh,kjh->jik", estimates, estimates)
    shared = np.einsum("ijh,kh->jik", estimates, total)
    across = total @ total.T - own.sum(axis=0)
    without = across - shared - shared.transpose(0, 2, 1) + 2 * own
    with np.errstate(invalid="ignore", divide="ignore"):
        value = statistic(across / (count * (count - 1)))
        error = np.sqrt(count - 1) * statistic(without / ((count - 1) * (count - 2))).std()
    return value + np.array([0, -1, 1]) * stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * error


def cosine(gram: np.ndarray) -> np.ndarray:
    """Of the first two vectors. NaN if either has no length beyond its noise."""
    return gram[..., 0, 1] / np.sqrt(gram[..., 0, 0]) / np.sqrt(gram[..., 1, 1])


def squared_offset(gram: np.ndarray) -> np.ndarray:
    """The third vector's squared distance from the plane of the first two, in units of half their length."""
    aa, bb, ab, ac, bc = (gram[..., i, j] for i, j in ((0, 0), (1, 1), (0, 1), (0, 2), (1, 2)))
    area = np.where((aa > 0) & (aa * bb > ab**2), aa * bb - ab**2, np.nan)
    in_plane = (bb * ac**2 - 2 * ab * ac * bc + aa * bc**2) / area
    return (gram[..., 2, 2] - in_plane) / ((aa + bb) / 8)
