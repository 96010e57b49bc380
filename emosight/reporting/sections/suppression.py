"""What suppressing a direction removed, and what that cost."""

from collections.abc import Iterator

import pandas as pd

from emosight.analysis.steering.changes import COHERENT
from emosight.analysis.steering.profiles import primary_scorer
from emosight.analysis.verdicts.wording import INTERVAL
from emosight.core.folder import StudyFolder
from emosight.core.provenance import settings_of
from emosight.reporting import theme
from emosight.reporting.charts import damping as charts
from emosight.reporting.sections.blocks import Block, Figure, Table
from emosight.reporting.sections.samples import SHOWN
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


def suppression(folder: StudyFolder) -> Iterator[Block]:
    if (found := folder.get("suppression")) is None:
        return
    within = settings_of(found, "suppression").get("within")
    how = f"held within a relative dose of {within:g} of" if within else "set to"
    yield Figure(
        "suppression",
        "Affect removed by each range of layers",
        f"The component along the direction is {how} the neutral texts' mean. Affect is a reply's score times its "
        f"prompt's sign. Lines are {INTERVAL}s over prompts, and grey dots are random and shuffled-label directions. "
        f"An incoherent text counts as no change, and a cross marks a range that is under {COHERENT:.0%} coherent.",
        charts.suppression(found),
    )
    yield Figure(
        "suppression_cost",
        "What it costs in perplexity",
        f"Geometric means with {INTERVAL}s. The ordinary text is {found.sizes['sentence']} bundled everyday "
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
