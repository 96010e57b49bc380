"""Settings of readouts, and of following one token by token."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from emosight.core.settings.base import Settings, as_mapping
from emosight.core.settings.engine import DecodingSettings
from emosight.core.settings.representation import TargetSettings

Threshold = Annotated[float | dict[str, float] | None, BeforeValidator(as_mapping)]


class ReadoutSettings(TargetSettings):
    folds: int = Field(5, ge=2)
    """Folds that choose the layer and the penalty. Texts of one group stay in one fold."""
    test_split: str = "test"
    """Texts with this word in a column `split` take no part in the fit or the choice, and test the result."""


class MonitorSettings(Settings):
    window: int | None = Field(None, ge=1)
    """The running value is the mean over this many latest tokens. By default, over all so far."""
    below: Threshold = None
    """Flag tokens whose running value is below this: valence=2.7, or one number for the first target."""
    above: Threshold = None
    """Flag tokens whose running value is above this, such as arousal=3.4."""
    min_tokens: int = Field(8, ge=1)
    """Flag nothing before this many tokens, since a mean of fewer is mostly noise."""


class TranscriptSettings(MonitorSettings):
    chat: bool | None = None
    """Wrap prompts in the chat template. By default, where the model has one."""


class GenerateSettings(MonitorSettings, DecodingSettings):
    stop: bool = False
    """End each text at its first flagged token."""

    @model_validator(mode="after")
    def _stops_at_something(self) -> Self:
        if self.stop and self.below is None and self.above is None:
            raise ValueError("stop needs a threshold: set below or above")
        return self
