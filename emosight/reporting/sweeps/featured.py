"""The one cell of a sweep that charts, samples and the explorer show first."""

import pandas as pd

from emosight.analysis.steering.changes import coherent_enough

NEAR_TIE = 0.1
"""As a share of the strongest effect. A scorer that saturates puts many cells this close."""

RULE = (
    f"Of the coherent cells within {NEAR_TIE:.0%} of the strongest, it has the layer that does most over all "
    "doses, and there the lowest dose."
)


def featured_cell(rows: pd.DataFrame) -> tuple[int, float]:
    """Its layer and alpha, from rows of `layer`, `alpha`, `sign`, `effect` and `coherence`.

    Where no cell is coherent, the most coherent ones stand in.
    """
    steered = rows[rows.alpha > 0] if (rows.alpha > 0).any() else rows
    by_cell = steered.assign(strength=steered.effect.fillna(0) * steered.sign).groupby(["layer", "alpha"])
    coherence = by_cell.coherence.min()
    strength = by_cell.strength.mean()[coherent_enough(coherence) | (coherence == coherence.max())]
    near = strength[strength >= strength.max() - NEAR_TIE * abs(strength.max())]
    layer = strength.groupby("layer").sum().loc[near.index.unique("layer")].idxmax()
    return int(layer), float(near.loc[layer].index.min())
