"""A claim about steering on its way to a verdict, and how its figure is worded."""

from dataclasses import dataclass

import xarray as xr

from emosight.analysis.resampling import FEWEST_PROMPTS
from emosight.analysis.verdicts.verdict import Outcome, Verdict

TOO_FEW_PROMPTS = f"A verdict needs at least {FEWEST_PROMPTS} prompts."
NO_CONTROLS = "No control directions were run there, so any push might do the same."


def span(interval: xr.Dataset) -> str:
    return f"{float(interval.low):+.2f} to {float(interval.high):+.2f}"


def figure(interval: xr.Dataset) -> str:
    return f"{float(interval.estimate):+.2f} (95% interval {span(interval)})"


@dataclass(frozen=True)
class Claim:
    key: str
    statement: str

    def judged(self, outcome: Outcome, interval: xr.Dataset, *evidence: str) -> Verdict:
        numbers = (float(interval[name]) for name in ("estimate", "low", "high"))
        return Verdict(self.key, self.statement, outcome, " ".join(filter(None, evidence)), *numbers)

    def unmeasured(self, why: str) -> Verdict:
        return Verdict(self.key, self.statement, "inconclusive", why)
