"""The numbers behind the steering charts."""

from collections.abc import Iterator

from emosight.core.folder import StudyFolder
from emosight.reporting.sections.blocks import Block, Table
from emosight.reporting.sweeps.stored import current_effects
from emosight.reporting.tables import tidy

_PLACE = ("direction", "scorer", "layer", "alpha", "sign")
_VALUES = ("effect", "low", "high", "p_value", "significant", "coherence", "absolute", "baseline")


def every_cell(folder: StudyFolder) -> Iterator[Block]:
    if folder.get("effects") is None or (effects := current_effects(folder)) is None:
        return
    place = [name for name in _PLACE if name in effects.coords]
    varying = [name for name in place if effects[name].size > 1]
    rows = tidy(effects).sort_values(place)
    yield Table(
        "effects",
        "The effect in each cell",
        "The mean change in score from the baseline. Low and high bound each cell by itself; the p-value holds "
        "over the whole grid. Coherence is the share of coherent texts.",
        rows.filter([*varying, *_VALUES, *(name for name in place if name not in varying)]),
    )
