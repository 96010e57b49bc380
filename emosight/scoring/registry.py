"""From a scorer's name to the scorer."""

import re
from collections.abc import Callable
from pathlib import Path

from emosight.core.errors import choose
from emosight.scoring import classifier, functions, graded
from emosight.scoring.scorer import Rating, Scorer

# A key is a whole name, or a prefix up to its colon. Any other name is a sentiment classifier's.
SCORERS: dict[str, Callable[[str], Scorer]] = {
    "valence": graded.graded,
    "arousal": graded.graded,
    "classifier:": classifier.named_labels,
    "nli:": classifier.zero_shot,
    "python:": functions.imported,
}


def load_scorer(given: str | Rating) -> Scorer:
    if isinstance(given, Scorer):
        return given
    if callable(given):
        return functions.from_callable(given)
    if given in SCORERS:
        return SCORERS[given](given)
    if (prefix := re.match(r"\w\w+:", given)) and not Path(given).is_dir():
        return choose("kind of scorer", prefix[0], SCORERS)(given)
    return classifier.sentiment(given)
