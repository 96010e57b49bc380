"""`es.charts`: each function takes a result and returns one Altair chart."""

from emosight.reporting.charts.ratings import rated_effect

__all__ = [
    "rated_effect",
]
