"""One judged claim."""

import math
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["supported", "contradicted", "inconclusive"]


@dataclass(frozen=True)
class Verdict:
    claim: str
    """A short stable key, such as "valence_decodable"."""
    statement: str
    """The claim in plain words."""
    verdict: Outcome
    evidence: str
    """A sentence or two with the figure and its interval, or with what is missing."""
    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan
