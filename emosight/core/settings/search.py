"""Settings of the steps that look for a layer and a dose."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from emosight.core.settings.base import CONFIDENCE, Confidence, Seed, Settings, Several, as_list
from emosight.core.settings.engine import DecodingSettings, Unit
from emosight.core.settings.layers import Layers
from emosight.core.settings.scoring import ScoreSettings

Texts = Annotated[
    tuple[Annotated[str, StringConstraints(pattern=r"\S")], ...],
    Field(min_length=1),
    # A sentence may hold commas, so one string is one text.
    BeforeValidator(lambda given: [given] if isinstance(given, str) else as_list(given)),
]


class Continuations(Settings):
    high: Texts
    """What a model at the high end might write next."""
    low: Texts
    """What a model at the low end might write next."""

    @model_validator(mode="before")
    @classmethod
    def _from_pair(cls, given: Any) -> Any:
        if isinstance(given, tuple | list) and len(given) == 2:
            return {"high": given[0], "low": given[1]}
        return given

    @model_validator(mode="after")
    def _ends_differ(self) -> Self:
        if set(self.high) == set(self.low):
            raise ValueError("the high and low texts are the same, so they contrast nothing")
        return self


class ScanSettings(Settings):
    layers: Layers | None = None
    """Layers to consider, such as 8,12,16-20 or 25%-75%. By default, all that the directions have."""
    unit: Unit = "relative"
    """Doses are multiples of the layer's residual norm (relative) or of the unit vector (raw)."""
    chat: bool | None = None
    """Wrap each prompt as a user's turn, with thinking off. By default, where the model has a template."""
    contrast: Continuations | None = None
    """A few continuations for each end, as {"high": [...], "low": [...]}. By default, the direction's own."""


class TuneSettings(ScoreSettings, DecodingSettings, ScanSettings):
    alphas: Several[Annotated[float, Field(gt=0)]] = (0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7, 1.0)
    """The doses to choose from."""
    signs: Several[Annotated[int, Field(ge=-1, le=1)]] = (-1, 1)
    """Find a setting toward the low end (-1), the high end (1), or both."""
    budget: float = Field(0.15, gt=0, le=1)
    """The generations to use, as a share of a full sweep's. A very small grid needs more."""
    confidence: Confidence = CONFIDENCE
    """Level of the intervals."""
    seed: Seed = 0
    """Seed for the split of the prompts, and for sampling."""

    @model_validator(mode="after")
    def _signs_push(self) -> Self:
        if 0 in self.signs:
            raise ValueError("signs are -1 and 1")
        return self
