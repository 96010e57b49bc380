"""Settings of the steps that damp a direction, and that ask whether behaviour follows it."""

from typing import Annotated, Literal

from pydantic import Field

from emosight.core.settings.base import Seed, Settings, Several
from emosight.core.settings.engine import DecodingSettings, Tokens
from emosight.core.settings.layers import Layers
from emosight.core.settings.scoring import ScoreSettings


class SuppressionSettings(ScoreSettings, DecodingSettings):
    ranges: Layers = ("0%-31%", "35%-65%", "69%-100%", "35%-100%")
    """Ranges of layers, such as 0-9,10-19 or 25%-75%. Each is suppressed by itself."""
    within: float = Field(0.0, ge=0)
    """Clamp the component to this relative dose either side of neutral. 0 ablates it."""
    tokens: Tokens = "all"
    """Suppress at every position but the first, in the prompt's pass only, or in every later pass."""
    ordinary: int = Field(40, ge=2, le=100)
    """Bundled everyday sentences to measure the suppressed model's perplexity on."""


class BehaviourSettings(Settings):
    layers: Layers = ("67%",)
    """Layers to steer, one at a time, such as 12,16-20 or 67%."""
    alphas: Several[Annotated[float, Field(gt=0)]] = (0.1, 0.2)
    """Relative doses, each with both signs."""
    controls: int = Field(19, ge=0, le=10_000)
    """Random directions to steer with at the largest dose. A verdict needs 19."""
    answer: Literal["letter", "text"] = "letter"
    """Measure the probability of each answer's letter, or of its own words."""
    chat: bool | None = None
    """Ask each question as a user's turn, with thinking off. By default, where the model has a template."""
    seed: Seed = 0
    """Seed for the random directions."""
