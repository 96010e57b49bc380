"""How verdicts word their figures."""

import re

import xarray as xr

from emosight.core.settings.base import CONFIDENCE

INTERVAL = f"{CONFIDENCE:.0%} interval"
_POOLINGS = {"last": "the last token", "mean": "the mean over tokens"}


def number(value: float | xr.DataArray, style: str = "+.2f") -> str:
    """With a true minus, and no sign before a zero."""
    return re.sub(r"^[+-](?=[0.]+%?$)", "", format(float(value), style)).replace("-", "−")


def with_bounds(value: float, low: float, high: float, style: str = "+.2f") -> str:
    return f"{number(value, style)} ({INTERVAL} {number(low, style)} to {number(high, style)})"


def bounds(interval: xr.Dataset) -> tuple[float, float, float]:
    return float(interval.estimate), float(interval.low), float(interval.high)


def figure(interval: xr.Dataset, style: str = "+.2f") -> str:
    return with_bounds(*bounds(interval), style)


class Sides:
    """The words for a positive and a negative value, to say "0.25 later" in place of "earlier by −0.25"."""

    def __init__(self, above: str, below: str, style: str = ".2f") -> None:
        self.above, self.below, self.style = above, below, style

    def word(self, value: float) -> str:
        return f"{number(abs(value), self.style)} {self.below if value < 0 else self.above}"

    def span(self, low: float, high: float) -> str:
        zero = number(0, self.style)
        return " to ".join(zero if number(end, self.style) == zero else self.word(end) for end in (low, high))

    def figure(self, value: float, low: float, high: float) -> str:
        """Where the whole interval lies on the value's side, the word comes once."""
        span = self.span(low, high)
        if min(value, low) > 0 or max(value, high) < 0:
            span = " to ".join(number(end, self.style) for end in sorted((abs(low), abs(high))))
        return f"{self.word(value)} ({INTERVAL} {span})"


def read_from(pooling: str) -> str:
    return f"read from {_POOLINGS.get(pooling, pooling)}"


def capitalised(name: str) -> str:
    """Unlike `str.capitalize`, leaves the rest of a user's column name as it is."""
    return name[:1].upper() + name[1:]
