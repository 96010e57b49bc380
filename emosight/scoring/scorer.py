"""What every scorer is: a named function from texts to numbers between -1 and 1."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from emosight.core.errors import EmosightError

Rating = Callable[[list[str]], Any]


@dataclass(frozen=True)
class Scorer:
    name: str
    rating: Rating = field(repr=False)
    measures: str = ""
    """valence, arousal, or empty where that is not known."""
    version: str | None = None
    """Changes whenever the scores would. Without one, stored scores are never reused."""

    def __call__(self, texts: Iterable[str]) -> np.ndarray:
        """Rate each distinct text once. A blank text expresses nothing, and scores 0."""
        texts = list(texts)
        distinct = [text for text in dict.fromkeys(texts) if text.strip()]
        scores = dict(zip(distinct, self._checked(distinct), strict=True)) if distinct else {}
        return np.array([scores.get(text, 0.0) for text in texts], dtype=float)

    def _checked(self, texts: list[str]) -> np.ndarray:
        try:
            scores = np.asarray(self.rating(list(texts)), dtype=float)
        except Exception as error:
            raise EmosightError(
                f"The scorer {self.name!r} failed: {type(error).__name__}: {error}"
            ) from error
        if scores.shape != (len(texts),):
            raise EmosightError(
                f"The scorer {self.name!r} must return one number for each text, "
                f"but gave shape {scores.shape} for {len(texts)} texts."
            )
        for text, score in zip(texts, scores, strict=True):
            if not -1 <= score <= 1:
                raise EmosightError(
                    f"Scores lie between -1 and 1, but the scorer {self.name!r} gave {score} for {text[:60]!r}."
                )
        return scores
