"""Successive halving: many cells on a few prompts, then the better half on twice as many."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emosight.analysis.steering.changes import coherent_enough
from emosight.core.errors import EmosightError

FIRST_PROMPTS = 2
FINALISTS = 3
FEWEST_LAYERS = 2
SCAN_WEIGHT = 0.05
"""The share of the scores' range by which the scan may outweigh them, since a scorer at its limit ties."""
RISK_WEIGHT = 0.5
"""The share of that range that a dose loses if all of its texts break."""

CELL = ["layer", "dose"]
Measure = Callable[[pd.DataFrame], pd.DataFrame]
"""Adds `score`, `baseline_score` and `coherent` to rows of layer, signed dose and prompt."""


def schedule(cells: int, prompts: int) -> list[tuple[int, int]]:
    """For each round, how many cells run, and on how many prompts in all."""
    rounds, seen = [], FIRST_PROMPTS
    while 1.5 * seen <= prompts:
        rounds.append((cells, seen))
        cells, seen = min(cells, max((cells + 1) // 2, FINALISTS)), 2 * seen
    return [*rounds, (cells, prompts)]


def affordable_layers(layers: int, doses: int, prompts: int, allowance: float) -> int:
    """How many layers can enter, up to half of them, if one sign may take `allowance` generations."""

    def cost(count: int) -> int:
        cells, seen = np.transpose(schedule(count * doses, prompts))
        return cells @ np.diff(seen, prepend=0)

    affordable = (count for count in range(1, (layers + 1) // 2 + 1) if cost(count) <= allowance)
    return max(min(FEWEST_LAYERS, layers), *affordable, 1)


@dataclass
class Race:
    """The cells of one sign."""

    sign: int
    slopes: pd.Series
    """Of the layers that enter."""
    alphas: Sequence[float]
    baselines: pd.Series
    """The unsteered score of each prompt."""

    def entries(self, trials: pd.DataFrame, cells: int, prompts: int) -> pd.DataFrame:
        """The best `cells` of those that have come farthest, each on the first `prompts`."""
        standing = self.standing(trials)
        leaders = standing[standing["seen"] == standing["seen"].max()].head(cells)
        # A prompt that is at this end already cannot tell a strong cell from a weak one.
        order = (self.sign * self.baselines).sort_values(kind="stable").index[:prompts]
        return leaders[CELL].merge(pd.DataFrame({"prompt": order}), how="cross")

    def standing(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The cells that can still prove coherent, best first."""
        cells = pd.MultiIndex.from_product([self.slopes.index, self.sign * np.array(self.alphas)], names=CELL)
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
        # A few prompts say little about one cell's coherence, but a dose breaks most layers alike.
        at_dose = table.groupby("dose")[["broken", "seen"]].transform("sum")
        risk = at_dose["broken"] / at_dose["seen"].clip(lower=1)
        table["merit"] = table["gain"] + np.ptp(scores) * (SCAN_WEIGHT * promise - RISK_WEIGHT * risk)
        table = table[coherent_enough(1 - table["broken"] / len(self.baselines))]
        if table.empty:
            raise EmosightError(
                f"No dose keeps the text coherent toward sign {self.sign:+d}, at any layer that was tried. "
                f"Give alphas below {min(self.alphas):g}, or other prompts if the unsteered text breaks too."
            )
        return table.sort_values(["seen", "merit"], ascending=False, kind="stable")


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

    for cells, seen in schedule(len(races[0].slopes) * len(races[0].alphas), prompts):
        trials = run([race.entries(trials, cells, seen) for race in races])
    # Where every finalist broke, the best of those that were dropped get their turn.
    while open_races := [race for race in races if race.standing(trials)["seen"].max() < prompts]:
        trials = run([race.entries(trials, FINALISTS, prompts) for race in open_races])
    return pd.concat([race.standing(trials).head(1) for race in races], ignore_index=True)[CELL]
