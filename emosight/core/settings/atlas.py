"""Settings of the emotion atlas: its stories, vectors, logit lens and layer profile."""

from typing import Annotated

from pydantic import AfterValidator, Field

from emosight.core.settings.base import Seed, Settings, Several
from emosight.core.settings.engine import DecodingSettings
from emosight.core.settings.layers import Layers
from emosight.core.settings.scoring import ScoreSettings


def _has_slots(wording: str) -> str:
    if "{emotion}" not in wording or "{topic}" not in wording:
        raise ValueError(f"{wording!r} needs both {{emotion}} and {{topic}}")
    return wording


def _is_one(layers: tuple[str, ...]) -> tuple[str, ...]:
    if len(layers) > 1 or "-" in layers[0] or layers[0] == "all":
        raise ValueError("name one layer, such as 20 or 67%")
    return layers


class StorySettings(DecodingSettings):
    emotions: Several[str] | None = None
    """Nouns that follow "a character who feels". By default, the 171 bundled ones."""
    topics: int = Field(12, ge=2, le=24)
    """Stories for each emotion: one on each of this many bundled topics."""
    neutral: int = Field(48, ge=2, le=10_000)
    """Texts without feeling, on the bundled topics."""
    wording: Annotated[str, AfterValidator(_has_slots)] | None = None
    """The request for a story, with {emotion} and {topic} in it. By default, one that suits the model."""
    max_new_tokens: int = Field(96, ge=1)
    """The most tokens in a story."""
    temperature: float | None = Field(0.7, gt=0)
    """Sample at this temperature."""


class LensSettings(Settings):
    layers: Layers | None = None
    """Layers whose vectors to read, such as 8,12,16-20. By default, all that the directions have."""
    top: int = Field(8, ge=1, le=100)
    """Tokens to keep for each vector."""


class AtlasSettings(Settings):
    layers: Layers | None = None
    """Layers to find vectors at, such as 8,12,16-20 or 25%-75%. By default, all."""
    shown_layer: Annotated[Layers, AfterValidator(_is_one)] = ("67%",)
    """The layer of the map, similarities, logit lens and verdicts. It is added to the layers."""
    neutral_share: float = Field(0.5, ge=0, lt=1)
    """Project out the components that explain this share of the neutral texts' variance."""
    folds: int = Field(5, ge=2)
    """Folds for naming the emotion of held-out texts. Texts of one group stay in one fold."""
    permutations: int = Field(99, ge=19, le=10_000)
    """Label shuffles to compare that with."""
    top: int = Field(8, ge=1, le=100)
    """Tokens to keep for each emotion under the logit lens."""
    seed: Seed = 0
    """Seed for folds and shuffles."""


class ProfileSettings(ScoreSettings, DecodingSettings):
    emotions: Several[str] | None = None
    """Emotions to steer with. By default, the two that lie farthest along valence, one each way."""
    layers: Layers | None = None
    """Layers to steer, such as 8,12,16-20 or 25%-75%. By default, all that the atlas has."""
    alpha: float = Field(0.2, gt=0)
    """The relative dose, the same for every direction."""
