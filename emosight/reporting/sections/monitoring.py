"""How well a readout agrees with the ratings, and what it read while the model wrote."""

from collections.abc import Iterator

from emosight.analysis.readouts import accuracy_rows
from emosight.analysis.verdicts.wording import INTERVAL
from emosight.core.folder import StudyFolder
from emosight.core.provenance import settings_of
from emosight.reporting.charts import monitoring as charts
from emosight.reporting.sections.blocks import Block, Figure, Table

_COLUMNS = {
    "target": "Target",
    "layer": "Layer",
    "score": "r in folds",
    "low": "Low",
    "high": "High",
    "test_score": "r on test split",
    "test_low": "Test low",
    "test_high": "Test high",
}


def monitoring(folder: StudyFolder) -> Iterator[Block]:
    if (readout := folder.get("readout")) is not None:
        chart, tested = charts.readout_accuracy(readout), int(readout["tested"].sum("stimulus").max())
        folds = settings_of(readout, "readout").get("folds", "several")
        yield Table(
            "readout-accuracy",
            "Agreement with the ratings",
            f"Ridge regression on each text's mean activation. Its layer and penalty were chosen by {folds} "
            "folds that keep related texts together, so r in those folds can run a little high. "
            + f"The {tested:,} texts of the test split took no part in the fit or the choice. " * bool(tested)
            + f"Low and high bound a {INTERVAL} over groups of texts.",
            accuracy_rows(readout).rename(columns=_COLUMNS),
        )
        yield Figure(
            "readout",
            "The readout's accuracy",
            f"Rings mark the chosen layers. Each dot is a held-out text, of at most {charts.MOST_POINTS:,} "
            "drawn at random. On the dashed line, the readout equals the rating.",
            chart,
        )
    if (monitored := folder.get("monitored")) is not None:
        for target in monitored["target"].values[:2]:
            yield Figure(
                f"tokens-{target}",
                f"The {target} of each token",
                "The readout was fitted to means over whole texts, so single tokens range wider than ratings do. "
                "Flagged tokens are underlined.",
                charts.token_heatmap(monitored, target=target),
            )
        if monitored.sizes["target"] > 1:
            yield Figure(
                "circumplex-path",
                "Paths across the circumplex",
                "Each line follows one text's running value, and ends in a dot. The first few tokens are left "
                "out. Dashed lines mark each scale's midpoint or, where none is known, its mean rating.",
                charts.circumplex_path(monitored),
            )
