"""Settings of the steps that read activations: probes, directions and geometry."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from emosight.core.settings.base import Seed, Settings, Several, as_mapping
from emosight.core.settings.engine import Pooling


class TargetSettings(Settings):
    targets: Several[str] | None = None
    """Columns of the stimuli to study. By default, whichever of valence and arousal they have."""
    midpoint: Annotated[float | dict[str, float] | None, BeforeValidator(as_mapping)] = None
    """The middle of the rating scale: one number, or one for each target, as in valence=3,arousal=5."""
    high: Annotated[str | dict[str, str] | None, BeforeValidator(as_mapping)] = None
    """The label at the high end of a two-class column: one label, or one for each target."""
    seed: Seed = 0
    """Seed for folds, shuffles and resamples."""


class HeldOutSettings(TargetSettings):
    folds: int = Field(5, ge=2)
    """Folds of the cross-validation. Texts of one group stay in one fold."""
    permutations: int = Field(199, ge=0, le=100_000)
    """Label shuffles for the null distribution. 0 skips it."""


class ProbeSettings(HeldOutSettings):
    kinds: Several[str] = ("logistic",)
    """Probes to fit: logistic, ridge (for ratings), rbf or mlp."""


class ContrastSettings(TargetSettings):
    pooling: Pooling = "mean"
    """Read each text's last token, or the mean over its tokens."""
    balance: bool = True
    """Compare only texts that agree on the other axis, so that it cannot leak in."""


class DirectionSettings(ContrastSettings):
    method: str = "mean_difference"
    """How to find a direction: mean_difference, probe (logistic weights) or pca (of paired differences)."""
    project_out: Several[Literal["neutral", "other"]] | None = None
    """Remove the neutral texts' main components (neutral), the other axis (other), or both."""
    controls: int = Field(0, ge=0, le=10_000)
    """Add this many shuffled-label and this many random directions for each target."""
    resamples: int = Field(0, ge=0, le=10_000)
    """Add this many directions for each target, from stimuli resampled by group."""


class GeometrySettings(HeldOutSettings, ContrastSettings):
    """The first two targets span the plane."""
