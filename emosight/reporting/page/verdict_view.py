"""The verdicts as the page shows them: a tally, a list for each folder, and the folders side by side."""

from collections import Counter
from typing import Any, get_args

import pandas as pd

from emosight.analysis.verdicts import verdicts
from emosight.analysis.verdicts.verdict import Outcome
from emosight.core.folder import StudyFolder
from emosight.reporting.page import table_view
from emosight.reporting.tables import tidy


def verdict_views(study: StudyFolder) -> dict[str, Any]:
    rows = tidy(verdicts(study))
    counts = Counter(rows["verdict"])
    return {
        "tally": [f"{counts[outcome]} {outcome}" for outcome in get_args(Outcome) if counts[outcome]],
        "verdicts": {label: part.to_dict("records") for label, part in rows.groupby("study", sort=False)},
        "overview": _side_by_side(rows[rows["study"] != ""]),
        "verdict_table": table_view.view(rows),
    }


def _side_by_side(rows: pd.DataFrame) -> pd.DataFrame:
    """Each claim's verdict in each subfolder. Empty unless two of them judge the same claim."""
    if not rows["statement"].duplicated().any():
        return pd.DataFrame()
    return rows.pivot_table("verdict", "statement", "study", aggfunc="first", fill_value="", sort=False)
