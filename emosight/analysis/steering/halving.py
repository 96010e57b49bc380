"""Successive halving: many cells on one prompt, then the better ones on twice as many, and so on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emosight.analysis.steering.changes import coherent_enough
from emosight.core.errors import EmosightError

FINALISTS = 3
FEWEST_LAYERS = 2
RISK_WEIGHT, FINAL_RISK_WEIGHT = 0.25, 0.8
"""The share of the scores' range that a sure break costs a cell. The race is bold, and its last choice careful."""
SCAN_WEIGHT = 0.001
"""The scan only breaks ties: the steepest layer is often not the one that can be pushed farthest."""
NEARBY, NEARBY_TEXTS = 0.1, 10
"""Layers within about this share of the depth bear on a cell's risk, as much as this many of its own texts."""

CELL = ["layer", "dose"]
Measure = Callable[[pd.DataFrame], pd.DataFrame]
"""Adds `score`, `baseline_score` and `coherent` to rows of layer, signed dose and prompt."""


def rounds(prompts: int) -> list[int]:
    """How many prompts a cell has seen after each round."""
    return [*(2**power for power in range(prompts) if 1.5 * 2**power <= prompts), prompts]


@dataclass
class Race:
    """The cells of one sign."""

    sign: int
    slopes: pd.Series
    """Of all layers."""
    alphas: Sequence[float]
    baselines: pd.Series
    """The unsteered score of each prompt."""
    allowance: float
    """The generations that it may take."""

    @property
    def layers(self) -> pd.Index:
        """Those that enter: the steepest, for up to half of the allowance."""
        return self.slopes.nlargest(max(FEWEST_LAYERS, int(self.allowance / 2 / len(self.alphas)))).index

    def entries(self, trials: pd.DataFrame, prompts: int) -> pd.DataFrame:
        """The best of the cells that have come farthest, each on the first `prompts`.

        What is left of the allowance is spread evenly over the rounds to come.
        """
        standing = self.standing(trials)
        leaders = standing[standing["seen"] == (seen := standing["seen"].max())]
        if seen:
            left = self.allowance - (trials["dose"] * self.sign > 0).sum()
            to_come = sum(later >= prompts for later in rounds(len(self.baselines)))
            leaders = leaders.head(max(FINALISTS, int(left / to_come / max(prompts - seen, 1))))
        # A prompt that is at this end already cannot tell a strong cell from a weak one.
        order = (self.sign * self.baselines).sort_values(kind="stable").index[:prompts]
        return leaders[CELL].merge(pd.DataFrame({"prompt": order}), how="cross")

    def standing(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The cells that can still prove coherent, best first."""
        cells = pd.MultiIndex.from_product([self.layers, self.sign * np.array(self.alphas)], names=CELL)
        own = trials[trials["dose"] * self.sign > 0]
        gain = self.sign * (own["score"] - own["baseline_score"]).where(own["coherent"], 0)
        table = (
            own.assign(gain=gain, broken=~own["coherent"])
            .groupby(CELL)
            .agg(gain=("gain", "mean"), seen=("gain", "size"), broken=("broken", "sum"))
            .reindex(cells, fill_value=0)
            .reset_index()
        )
        scores = pd.concat([trials.loc[trials["coherent"], "score"], self.baselines])
        promise = table["layer"].map(self.slopes / (self.slopes.abs().max() or 1))
        caution = np.where(table["seen"] == len(self.baselines), FINAL_RISK_WEIGHT, RISK_WEIGHT)
        table["merit"] = table["gain"] + np.ptp(scores) * (
            SCAN_WEIGHT * promise - caution * self._risk(table)
        )
        table = table[coherent_enough(1 - table["broken"] / len(self.baselines))]
        if table.empty:
            raise EmosightError(
                f"No dose keeps the text coherent toward sign {self.sign:+d}, at any layer that was tried. "
                f"Give alphas below {min(self.alphas):g}, or other prompts if the unsteered text breaks too."
            )
        return table.sort_values(["seen", "merit"], ascending=False, kind="stable")

    def _risk(self, table: pd.DataFrame) -> np.ndarray:
        """Each cell's chance of a broken text. A few prompts say little, but a dose breaks nearby layers alike."""
        layers = self.layers.to_numpy(float)
        width = NEARBY * (np.ptp(self.slopes.index.to_numpy()) + 1)
        near = np.exp(-0.5 * ((layers[:, None] - layers) / width) ** 2)
        broken, seen = (table[name].to_numpy(float).reshape(len(layers), -1) for name in ("broken", "seen"))
        nearby = near @ broken / (near @ seen).clip(1e-9)
        return ((broken + NEARBY_TEXTS * nearby) / (seen + NEARBY_TEXTS)).ravel()


def winners(races: Sequence[Race], measure: Measure) -> pd.DataFrame:
    """For each race, the `layer` and `dose` of its best cell that is coherent over all the prompts."""
    prompts = len(races[0].baselines)
    trials = pd.DataFrame(columns=[*CELL, "prompt", "score", "baseline_score"], dtype=float).assign(
        coherent=True
    )

    def run(entries: Sequence[pd.DataFrame]) -> pd.DataFrame:
        found = measure(pd.concat(entries, ignore_index=True))
        return (
            pd.concat([trials, found], ignore_index=True).drop_duplicates([*CELL, "prompt"])
            if len(trials)
            else found
        )

    for seen in rounds(prompts):
        trials = run([race.entries(trials, seen) for race in races])
    # Where every finalist broke, the best of those that were dropped get their turn.
    while open_races := [race for race in races if race.standing(trials)["seen"].max() < prompts]:
        trials = run([race.entries(trials, prompts) for race in open_races])
    return pd.concat([race.standing(trials).head(1) for race in races], ignore_index=True)[CELL]
