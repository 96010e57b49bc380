"""What people made of a blinded sample of the generations."""

from collections.abc import Iterator

import pandas as pd

from emosight.core.folder import StudyFolder
from emosight.reporting.charts.ratings import rated_effect
from emosight.reporting.sections.blocks import Block, Figure, Table

_COLUMNS = {"Agreement": "", "Low": "_low", "High": "_high"}


def human_ratings(folder: StudyFolder) -> Iterator[Block]:
    ratings = folder.get("ratings")
    if ratings is None:
        return
    raters, texts = ratings.sizes["rater"], int(ratings.rating.notnull().any("rater").sum())
    yield Figure(
        "rated_effect",
        "The effect by the raters and by the scorers",
        f"{raters} rater{'s' * (raters > 1)} judged {texts:,} texts blind, from 1 ({ratings.low_end}) to "
        f"{ratings.points} ({ratings.high_end}). Each steered text is paired with its baseline, over all the "
        "layers and doses drawn. An incoherent text counts as no change. Intervals are over prompts.",
        rated_effect(ratings),
    )
    rows = [
        {"Between": f"Mean rating and {scorer}", "Measure": "Pearson's r"}
        | {
            name: ratings[f"scorer_agreement{end}"].sel(scorer=scorer).item()
            for name, end in _COLUMNS.items()
        }
        for scorer in ratings.scorer.to_numpy()
    ]
    among = {"Between": "Raters", "Measure": "Krippendorff's α"} | {
        name: ratings[f"rater_agreement{end}"].item() for name, end in _COLUMNS.items()
    }
    yield Table(
        "rating_agreement",
        "Agreement",
        "1 is full agreement and 0 is none. That between raters needs texts that two or more have rated.",
        pd.DataFrame([among, *rows]),
    )
