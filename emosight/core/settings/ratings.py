"""Settings of the sheets that people rate generations on."""

from typing import Annotated

from pydantic import Field

from emosight.core.settings.base import Seed, Settings, Several
from emosight.core.settings.causal import EffectSettings
from emosight.core.settings.inputs import TableSettings
from emosight.core.settings.layers import Layers


class SheetSettings(Settings):
    pairs: int = Field(100, ge=1, le=100_000)
    """Steered texts to draw. Their baselines are added."""
    layers: Layers | None = None
    """Draw from these layers only. By default, all."""
    alphas: Several[Annotated[float, Field(gt=0)]] | None = None
    """Draw from these doses only. By default, all above 0."""
    points: int = Field(7, ge=2, le=101)
    """Ratings run from 1 to this."""
    low: str | None = None
    """What the low end is called. By default, negative, or calm for an arousal sweep."""
    high: str | None = None
    """What the high end is called. By default, positive, or excited for an arousal sweep."""
    seed: Seed = 0
    """Seed for the sample and its order."""


class RatingSettings(EffectSettings, TableSettings):
    """For reading filled sheets, and for the intervals on what they show."""
