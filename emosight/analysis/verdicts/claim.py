"""A claim about steering on its way to a verdict."""

from dataclasses import dataclass

import xarray as xr

from emosight.analysis.steering.resampling import FEWEST_PROMPTS
from emosight.analysis.verdicts.verdict import Outcome, Verdict
from emosight.analysis.verdicts.wording import bounds

TOO_FEW_PROMPTS = f"A verdict needs at least {FEWEST_PROMPTS} prompts."
NO_CONTROLS = "No control directions were run there, so any push might do the same."


@dataclass(frozen=True)
class Claim:
    key: str
    statement: str

    def judged(self, outcome: Outcome, interval: xr.Dataset, *evidence: str) -> Verdict:
        return Verdict(self.key, self.statement, outcome, " ".join(filter(None, evidence)), *bounds(interval))

    def unmeasured(self, why: str) -> Verdict:
        return Verdict(self.key, self.statement, "inconclusive", why)
