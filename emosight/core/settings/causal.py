"""Settings of the steps that weigh a sweep: its effects, windows and controls."""

from typing import Literal

from pydantic import Field

from emosight.core.settings.base import CONFIDENCE, Confidence, Seed, Settings, Several

Cell = Literal["peak", "uneven", "late"]


class EffectSettings(Settings):
    confidence: Confidence = CONFIDENCE
    """Level of the intervals. Significance is judged at 1 minus this."""
    resamples: int = Field(2000, ge=100, le=100_000)
    """How often to resample the prompts, or to flip their signs."""
    seed: Seed = 0
    """Seed for resampling."""


class ControlSettings(Settings):
    directions: int = Field(20, ge=0)
    """Control directions to steer with, half random and half from shuffled labels. A verdict needs 19."""
    cells: Several[Cell] = ("peak", "uneven", "late")
    """Where to run them: the strongest cell, the one where the signs differ most, and any late inversion."""
    held_out: int = Field(24, ge=1)
    """The most prompts to judge on, up to half of the sweep's. The others choose the cells."""
    resamples: int = Field(5, ge=0)
    """Directions from resampled stimuli to steer the strongest cell with."""
    noise_floor: bool = True
    """Steer the strongest cell with a negligible dose too."""
    prompting: bool = True
    """Ask for each end in the prompt too, without steering."""
    ask_low: str | None = None
    """The sentence that asks for the low end. By default, one made from the direction's name."""
    ask_high: str | None = None
    """The sentence that asks for the high end. By default, one made from the direction's name."""
    seed: Seed = 0
    """Seed for the split of the prompts."""
