"""How steering moved the answers to two-choice questions."""

from collections.abc import Iterator

from emosight.analysis.verdicts.wording import INTERVAL
from emosight.core.folder import StudyFolder
from emosight.reporting.charts import answers as charts
from emosight.reporting.sections.blocks import Block, Figure, Table
from emosight.reporting.sections.steering import MOST_DIRECTIONS
from emosight.reporting.tables import tidy

_CELLS = {
    "direction": "Direction",
    "layer": "Layer",
    "dose": "Dose",
    "effect": "Change",
    "low": "Low",
    "high": "High",
    "significant": "Significant",
    "answered": "Either answer",
}


def behaviour(folder: StudyFolder) -> Iterator[Block]:
    if (found := folder.get("behaviour")) is None:
        return
    for number, name in enumerate(found.direction.values[:MOST_DIRECTIONS], 1):
        yield Figure(
            f"behaviour_{number}",
            f"Steering {name}, and the answers",
            "The probability is the matching answer's share of the two, averaged over both orders; the other answer's "
            f"moves by as much the other way. Unsteered, it is {float(found.baseline):.2f}. The band is a {INTERVAL} "
            f"over {found.sizes['item']:,} questions.",
            charts.behaviour(found, direction=name),
        )
    rows = tidy(found[list(_CELLS)[3:]])
    yield Table(
        "behaviour_cells",
        "Each dose",
        "Significance holds over the whole table, but says nothing of the random directions. The last column is the "
        f"probability of giving either answer, which is {float(found.baseline_answered):.2g} unsteered.",
        rows.assign(dose=rows.sign * rows.alpha)[list(_CELLS)].rename(columns=_CELLS),
    )
