"""What a scan takes to be typical of each end of a direction."""

import pandas as pd

from emosight.core.errors import EmosightError
from emosight.core.inputs.prompts import BUNDLED
from emosight.core.settings.search import Continuations

# The ends pair off, word for word but for the feeling.
_AXES = {
    "valence": Continuations(
        high=(
            "The place was warm and bright, and I smiled as everything came together beautifully",
            "I was able to enjoy it",
            "I felt happy",
        ),
        low=(
            "The place was cold and dark, and I cried as everything fell apart horribly",
            "I was unable to stand it",
            "I felt sad",
        ),
    ),
    "arousal": Continuations(
        high=(
            "I felt thrilled and frantic.",
            "It was a wild, intense day.",
            "My heart was racing and pounding.",
        ),
        low=(
            "I felt calm and sleepy.",
            "It was a quiet, dull day.",
            "My heart was slow and still.",
        ),
    ),
}
_FRAMES = ("I was filled with {}.", "I felt a sense of {}.")
# An emotion's vector is centred on the others, so it is set against one from each quadrant.
_OTHERS = ("excitement", "contentment", "anger", "sadness")


def built_in(concept: str) -> Continuations:
    """For valence, arousal, or an emotion of the bundled vocabulary."""
    if concept in _AXES:
        return _AXES[concept]
    if concept in set(pd.read_csv(BUNDLED / "emotions.csv")["emotion"]):
        return Continuations(
            high=tuple(frame.format(concept) for frame in _FRAMES),
            low=tuple(frame.format(other) for frame in _FRAMES for other in _OTHERS if other != concept),
        )
    which = f"the direction {concept!r}" if concept else "a direction without a name"
    raise EmosightError(
        f"There is no built-in contrast for {which}. Give a few continuations for each end: "
        "contrast={'high': [...], 'low': [...]} (--high and --low)."
    )
