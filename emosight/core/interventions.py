"""Interventions: frozen, printable values that compose in a list."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral, Real
from typing import Any, NamedTuple

import xarray as xr

from emosight.core.errors import EmosightError
from emosight.core.settings.engine import Site, SteerSettings, Tokens, Unit
from emosight.core.vectors import dose_scales, neutral_levels, one_direction


class Edit(NamedTuple):
    """What an intervention does at one place: h += (clip(h·u, low, high) − h·u + dose)·u.

    Position 0 takes the dose but is not clipped. It is an outlier that attention rests on, and is left out of
    the mean and the norm that the bounds come from.
    """

    point: int
    """The number of blocks that come before the place."""
    vector: int
    """The number of u, in a table of unit vectors."""
    dose: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    tokens: Tokens = "all"

    def reaches(self, generated: bool) -> bool:
        return self.tokens != ("prompt" if generated else "generated")


def point_of(layer: int, site: Site = "output") -> int:
    return int(layer) + (site == "output")


@dataclass(frozen=True, repr=False, eq=False)
class Intervention:
    direction: xr.DataArray
    _: KW_ONLY
    tokens: Tokens = "all"

    def __post_init__(self) -> None:
        object.__setattr__(self, "direction", one_direction(self.direction).copy())
        SteerSettings.parse({k: v for k, v in self.settings.items() if k in SteerSettings.model_fields})

    @property
    def settings(self) -> dict[str, Any]:
        named = [field.name for field in fields(self)[1:]]
        return {name: getattr(self, name) for name in [*named[1:], named[0]]}

    @property
    def where(self) -> Any:
        """The layers that it acts on, or None for all of its direction's."""
        raise NotImplementedError

    def edits(self, vectors: xr.DataArray, first: int) -> Iterator[Edit]:
        """Given its unit vectors at those layers, which stand in the table from number `first` on."""
        raise NotImplementedError

    def __repr__(self) -> str:
        name = self.direction["direction"].item() if "direction" in self.direction.coords else "direction"
        defaults = {field.name: field.default for field in fields(self)}
        shown = [
            f"{key}={value!r}" for key, value in self.settings.items() if repr(value) != repr(defaults[key])
        ]
        return f"{type(self).__name__}({', '.join([str(name), *shown])})"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Steer(Intervention):
    """Add `alpha` times the direction at one layer. A negative `alpha` pushes toward the low end."""

    layer: int | float | str
    alpha: float
    unit: Unit = "relative"
    site: Site = "output"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.alpha, Real) or not math.isfinite(self.alpha):
            raise EmosightError(f"alpha must be a finite number, not {self.alpha!r}.")
        if isinstance(self.layer, Integral) and self.layer < 0:
            raise EmosightError(f"Layers count from 0, so {self.layer} is not one.")

    @property
    def where(self) -> Any:
        return self.layer

    def edits(self, vectors: xr.DataArray, first: int) -> Iterator[Edit]:
        for i, scale in enumerate(dose_scales(vectors, self.unit)):
            point = point_of(vectors["layer"].values[i], self.site)
            yield Edit(point, first + i, float(self.alpha * scale), tokens=self.tokens)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Ablate(Intervention):
    """Set the component along the direction to the neutral texts' mean, at the output of each of `layers`.

    The first token is left as it is.
    """

    layers: Any = None

    @property
    def where(self) -> Any:
        return self.layers

    def edits(self, vectors: xr.DataArray, first: int) -> Iterator[Edit]:
        neutral = neutral_levels(vectors)
        for i, (low, high) in enumerate(self._range(vectors)):
            bounds = float(neutral[i] + low), float(neutral[i] + high)
            yield Edit(point_of(vectors["layer"].values[i]), first + i, 0.0, *bounds, self.tokens)

    def _range(self, vectors: xr.DataArray) -> list[tuple[float, float]]:
        return [(0.0, 0.0)] * vectors.sizes["layer"]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Clamp(Ablate):
    """Hold the component along the direction between `low` and `high`: relative doses about the neutral mean."""

    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.low, Real) and isinstance(self.high, Real) and self.low <= self.high):
            raise EmosightError(f"Clamp needs numbers with low ≤ high, not {self.low!r} and {self.high!r}.")

    def _range(self, vectors: xr.DataArray) -> list[tuple[float, float]]:
        return [(self.low * scale, self.high * scale) for scale in dose_scales(vectors, "relative")]
