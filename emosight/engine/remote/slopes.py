"""Slopes by central differences, because no gradient crosses NDIF's sandbox."""

from collections.abc import Iterator

import numpy as np

from emosight.core.interventions import Edit
from emosight.engine.work import Likelihood, Pool, Results, Slope

# The step as a share of the residual norm. Curvature spoils a long step, and rounding a short one.
FINE_STEP, COARSE_STEP = 0.002, 0.03


def norms_work(work: Slope) -> Pool:
    """A few rows are enough to find how long the steps should be."""
    return Pool(rows=work.rows[:: max(len(work.rows) // 8, 1)], points=work.points)


def step_sizes(work: Slope, norms: np.ndarray, dtype: str) -> np.ndarray:
    """Powers of two, so that a resumed scan, which measures other rows, knows its earlier jobs."""
    share = FINE_STEP if dtype == "float32" else COARSE_STEP
    return np.exp2(np.log2(share * np.median(norms, axis=0) / np.linalg.norm(work.vectors, axis=1)).round())


def stepped(work: Slope, steps: np.ndarray) -> Likelihood:
    """Each row once for each point and sign, in that order."""
    edits = [Edit(p, i, sign * float(steps[i])) for i, p in enumerate(work.points) for sign in (1, -1)]
    rows = [row._replace(edits=(*row.edits, edit)) for row in work.rows for edit in edits]
    return Likelihood(rows=rows, vectors=work.vectors)


def differences(
    work: Slope, steps: np.ndarray, batches: Iterator[tuple[list[int], Results]]
) -> Iterator[tuple[list[int], Results]]:
    """Turn the results of `stepped` into those of `work`, each row as soon as it has them all."""
    totals = np.zeros((len(work.rows), len(steps), 2))
    lacking = np.full(len(work.rows), totals[0].size)
    weights = np.array([row.weight for row in work.rows])
    for rows, results in batches:
        totals.flat[rows] = results["log_probability"]
        owners, counts = np.unique(np.array(rows) // totals[0].size, return_counts=True)
        lacking[owners] -= counts
        if len(whole := owners[lacking[owners] == 0]):
            rise = weights[whole, None] * (totals[whole, :, 0] - totals[whole, :, 1])
            slope = (rise / (2 * steps)).astype(np.float32)
            yield whole.tolist(), {"slope": slope, "finite": np.isfinite(slope).all(1)}
