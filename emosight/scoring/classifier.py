"""Scorers from text classifiers, by the names of their labels."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from emosight.core.errors import EmosightError, choose
from emosight.scoring.encoder import Encoder
from emosight.scoring.scorer import Scorer

DEFAULT_NLI_MODEL = "facebook/bart-large-mnli"
HYPOTHESIS = "This text is {}."
SENTIMENTS = (
    {"negative": -1, "neutral": 0, "positive": 1},
    {"neg": -1, "neu": 0, "pos": 1},
    {"very negative": -1, "negative": -0.5, "neutral": 0, "positive": 0.5, "very positive": 1},
    {"1 star": -1, "2 stars": -0.5, "3 stars": 0, "4 stars": 0.5, "5 stars": 1},
)
_PAIR = re.compile(r"(?P<high>[^/@]+)/(?P<low>[^/@]+)(?:@(?P<model>.+))?")


def sentiment(name: str) -> Scorer:
    """P(positive) - P(negative), for a classifier whose labels are all sentiments."""
    encoder = Encoder(name, AutoModelForSequenceClassification)
    labels = _labels(encoder, name)
    for scale in SENTIMENTS:
        if set(labels) <= set(scale) and {-1, 1} <= {scale[label] for label in labels}:
            return _expected_value(
                name, encoder, {labels[label]: scale[label] for label in labels}, "valence"
            )
    raise EmosightError(
        f"The labels of {name!r} are not sentiments: {', '.join(encoder.config.id2label.values())}. "
        f"Name its high and low label, as in classifier:HIGH/LOW@{name}"
    )


def named_labels(name: str) -> Scorer:
    """`classifier:HIGH/LOW@MODEL` is P(HIGH) - P(LOW)."""
    high, low, model = _pair(name)
    if model is None:
        raise EmosightError(f"The scorer {name!r} names no model. Write classifier:HIGH/LOW@MODEL")
    encoder = Encoder(model, AutoModelForSequenceClassification)
    labels = _labels(encoder, model)
    worth = {choose("label", _plain(high), labels): 1, choose("label", _plain(low), labels): -1}
    return _expected_value(name, encoder, worth, _measures(high, low))


def zero_shot(name: str) -> Scorer:
    """`nli:HIGH/LOW[@MODEL]` is P(HIGH) - P(LOW), by a softmax over the two hypotheses' entailment logits."""
    high, low, model = _pair(name)
    model = model or DEFAULT_NLI_MODEL
    encoder = Encoder(model, AutoModelForSequenceClassification)
    labels = _labels(encoder, model)
    if "entailment" not in labels:
        raise EmosightError(
            f"{model!r} is not an NLI model: it has no label 'entailment', only {', '.join(labels)}."
        )

    def rating(texts: list[str]) -> Any:
        for_high, for_low = (
            encoder.average(texts, lambda output: output.logits[:, labels["entailment"]], _hypothesis(label))
            for label in (high, low)
        )
        return np.tanh((for_high - for_low) / 2)

    return Scorer(name, rating, _measures(high, low), encoder.version)


def _expected_value(name: str, encoder: Encoder, worth: Mapping[int, float], measures: str) -> Scorer:
    values = torch.tensor([worth.get(index, 0.0) for index in range(encoder.config.num_labels)]).float()
    independent = encoder.config.problem_type == "multi_label_classification"

    def read(output: Any) -> torch.Tensor:
        logits = output.logits.cpu()
        return ((logits.sigmoid() if independent else logits.softmax(-1)) @ values).clamp(-1, 1)

    return Scorer(name, lambda texts: encoder.average(texts, read), measures, encoder.version)


def _labels(encoder: Encoder, model: str) -> dict[str, int]:
    labels = {_plain(label): index for index, label in encoder.config.id2label.items()}
    if len(labels) < max(encoder.config.num_labels, 2):
        raise EmosightError(
            f"{model!r} does not have two or more distinctly named labels. Wrap it in a Python function."
        )
    return labels


def _pair(name: str) -> tuple[str, str, str | None]:
    kind, _, rest = name.partition(":")
    match = _PAIR.fullmatch(rest)
    if not match or len({_plain(match["high"]), _plain(match["low"])} - {""}) < 2:
        raise EmosightError(f"The scorer {name!r} needs two different labels. Write {kind}:HIGH/LOW@MODEL")
    return match["high"].strip(), match["low"].strip(), match["model"]


def _plain(label: str) -> str:
    return label.strip().casefold()


def _hypothesis(label: str) -> str:
    return label if label.endswith(".") else HYPOTHESIS.format(label)


def _measures(high: str, low: str) -> str:
    return "valence" if (_plain(high), _plain(low)) == ("positive", "negative") else ""
