"""Where the gradients point, and the settings that a search found."""

from collections.abc import Iterator

from emosight.analysis.verdicts.wording import INTERVAL
from emosight.core.folder import StudyFolder
from emosight.core.provenance import settings_of
from emosight.core.settings.base import CONFIDENCE
from emosight.reporting import theme
from emosight.reporting.charts import search as charts
from emosight.reporting.sections.blocks import Block, Figure, Table
from emosight.reporting.tables import tidy

_COLUMNS = {
    "sign": "Steering",
    "layer": "Layer",
    "alpha": "Dose",
    "effect": "Effect",
    "low": "Low",
    "high": "High",
    "coherence": "Coherent share",
}


def choosing_a_layer(folder: StudyFolder) -> Iterator[Block]:
    if (scanned := folder.get("scan")) is not None:
        chart, directions = charts.scan(scanned), scanned.sizes.get("direction", 1)
        shown = f" The first {len(theme.SERIES)} of {directions} directions are shown."
        yield Figure(
            "scan",
            "Where steering should work",
            "How fast a small push at each layer favours continuations of the high end over those of the low, "
            f"with a {INTERVAL} over {scanned.sizes.get('prompt', 1):,} prompts. This is a first-order "
            "prediction: nothing was generated." + shown * (directions > len(theme.SERIES)),
            chart,
        )
    if (tuned := folder.get("tune")) is not None:
        chart, judging = charts.tune(tuned), int(tuned["held_out"].sum())
        rows = tidy(tuned[list(_COLUMNS)[1:]])[list(_COLUMNS)]
        yield Table(
            "tuned",
            "The strongest coherent settings",
            f"Chosen on {tuned.sizes['prompt'] - judging:,} prompts and measured on {judging:,} others, with "
            f"{settings_of(tuned, 'tune').get('confidence', CONFIDENCE):.0%} intervals. The effect is the change in "
            "score from the baseline.",
            rows.assign(sign=rows.sign.map(theme.SIGN_NAMES)).rename(columns=_COLUMNS),
        )
        yield Figure(
            "tune",
            "The settings that were tried",
            f"The search took {tuned.generations:,} generations, where a full sweep takes "
            f"{tuned.grid_generations:,}. Larger dots lasted more rounds, and rings mark the winners. Early "
            "rounds use the prompts with the most room to move, so their changes run high.",
            chart,
        )
