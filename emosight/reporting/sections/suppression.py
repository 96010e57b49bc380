"""What suppressing a direction removed, and how steering it moved answers."""

from collections.abc import Iterator

import pandas as pd

from emosight.analysis.steering.changes import COHERENT
from emosight.analysis.steering.profiles import primary_scorer
from emosight.core.folder import StudyFolder
from emosight.core.provenance import settings_of
from emosight.reporting import theme
from emosight.reporting.charts import damping as charts
from emosight.reporting.sections.blocks import Block, Figure, Table
from emosight.reporting.sections.samples import SHOWN
from emosight.reporting.sections.steering import MOST_DIRECTIONS
from emosight.reporting.tables import tidy

_RANGES = {
    "sign": "Prompts",
    "layers": "Layers",
    "affect": "Unsuppressed",
    "removed": "Removed",
    "removed_low": "Low",
    "removed_high": "High",
    "share": "Share",
    "text_perplexity_ratio": "Replies' perplexity ×",
    "model_perplexity_ratio": "Model's perplexity ×",
    "coherence": "Coherent",
}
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


def suppression(folder: StudyFolder) -> Iterator[Block]:
    if (found := folder.get("suppression")) is None:
        return
    within = settings_of(found, "suppression").get("within")
    how = f"held within a relative dose of {within:g} of" if within else "set to"
    yield Figure(
        "suppression",
        "Affect removed by each range of layers",
        f"The component along the direction is {how} the neutral texts' mean. Affect is a reply's score times its "
        "prompt's sign. Lines are 95% intervals over prompts, and grey dots are random and shuffled-label directions. "
        f"An incoherent text counts as no change, and a cross marks a range that is under {COHERENT:.0%} coherent.",
        charts.suppression(found),
    )
    yield Figure(
        "suppression_cost",
        "What it costs in perplexity",
        f"Geometric means with 95% intervals. The ordinary text is {found.sizes['sentence']} bundled everyday "
        "sentences. Any departure from a greedy reply raises the replies' perplexity, "
        "so the first panel is the fairer.",
        charts.suppression_cost(found),
    )
    own = found.isel(arm=found.kind.values == "own").sel(scorer=primary_scorer(found, found.direction.item()))
    rows = tidy(own[list(_RANGES)])[list(_RANGES)]
    rows = rows.assign(sign=rows.sign.map(theme.SIGN_NAMES)).rename(columns=_RANGES)
    caption = "The share is given only where the unsuppressed replies clearly have their prompts' sign."
    yield Table("suppression_ranges", "Each range", caption, rows)
    widest = own.isel(arm=own.widest.values.argmax(), prompt=slice(SHOWN))
    texts = {"Prompt": widest.prompt, "Baseline": widest.baseline_text, "Suppressed": widest.text}
    rows = pd.DataFrame({name: column.values for name, column in texts.items()})
    yield Table(
        "suppression_texts", "Sample replies", f"The first prompts, at layers {widest.layers.item()}.", rows
    )


def behaviour(folder: StudyFolder) -> Iterator[Block]:
    if (found := folder.get("behaviour")) is None:
        return
    for number, name in enumerate(found.direction.values[:MOST_DIRECTIONS], 1):
        yield Figure(
            f"behaviour_{number}",
            f"Steering {name}, and the answers",
            "The probability is the matching answer's share of the two, averaged over both orders; the other answer's "
            f"moves by as much the other way. Unsteered, it is {float(found.baseline):.2f}. The band is a 95% interval "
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
