"""Settings of the steps that run the studied model."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from emosight.core.settings.base import Seed, Settings, Several
from emosight.core.settings.layers import Layers

Pooling = Literal["last", "mean"]
Unit = Literal["relative", "raw"]
Site = Literal["output", "input"]
Tokens = Literal["all", "prompt", "generated"]

GRID_SETTINGS = {"layers", "alphas", "signs", "samples"}
"""These choose a sweep's cells, and change nothing in any of them."""


class LoadSettings(Settings):
    remote: bool = False
    """Run on NDIF, without local weights."""
    revision: str | None = None
    """A branch, tag or commit of the model's repository."""
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    """Precision of the weights. By default, the fastest that is safe on the device and fits."""
    device: str | None = None
    """cpu, mps, cuda, cuda:N, or auto to spread over all GPUs. By default, the best single device."""
    trust_remote_code: bool = False
    """Let the model's repository run its own Python code."""


class ExtractSettings(Settings):
    pooling: Several[Pooling] = ("last", "mean")
    """Keep the last token, the mean over the text's own tokens, or both."""
    layers: Layers | None = None
    """Layers to keep, such as 8,12,16-20 or 25%-75%. By default, all."""
    chat: bool = False
    """Wrap each text as a user's turn in the chat template."""


class DecodingSettings(Settings):
    chat: bool | None = None
    """Wrap each prompt as a user's turn, with thinking off. By default, where the model has a template."""
    max_new_tokens: int = Field(48, ge=1)
    """The most tokens to write for each prompt."""
    temperature: float | None = Field(None, gt=0)
    """Sample at this temperature. By default, decoding is greedy."""
    seed: Seed = 0
    """Seed for sampling."""
    ignore_eos: bool = False
    """Write on past stop tokens, to the full length."""


class SteerSettings(Settings):
    unit: Unit = "relative"
    """Doses are multiples of the layer's residual norm (relative) or of the unit vector (raw)."""
    site: Site = "output"
    """Add to the block's output or to its input."""
    tokens: Tokens = "all"
    """Steer every position, the prompt's pass only, or every later pass."""

    @model_validator(mode="after")
    def _norms_belong_to_outputs(self) -> Self:
        if self.unit == "relative" and self.site == "input":
            raise ValueError(
                "relative doses scale by the norm of a block's output, so site 'input' needs unit 'raw'"
            )
        return self


class SweepSettings(DecodingSettings, SteerSettings):
    layers: Layers | None = None
    """Layers to steer, such as 8,12,16-20 or 25%-75%. By default, all that the directions have."""
    alphas: Several[Annotated[float, Field(ge=0)]] = (0.1, 0.2)
    """Doses, each 0 or more."""
    signs: Several[Annotated[int, Field(ge=-1, le=1)]] = (-1, 1)
    """Push toward the low end (-1), the high end (1), or both."""
    samples: int | None = Field(None, ge=1)
    """Texts to draw for each cell. Needs a temperature."""

    @model_validator(mode="after")
    def _grid_makes_sense(self) -> Self:
        if 0 in self.signs:
            raise ValueError("signs are -1 and 1; every sweep has its baseline already")
        if self.samples is not None and self.temperature is None:
            raise ValueError("greedy decoding always writes the same text, so samples needs a temperature")
        return self
