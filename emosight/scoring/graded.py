"""The built-in valence and arousal scorers: ridge regressions on sentence embeddings, fitted to EmoBank."""

import hashlib
import json
from importlib.resources import files
from typing import Any

import numpy as np
import torch
from transformers import AutoModel

from emosight.scoring.encoder import Encoder
from emosight.scoring.scorer import Scorer

WEIGHTS = files("emosight.scoring") / "emobank.json"


def embed(encoder: Encoder, texts: list[str]) -> np.ndarray:
    """The mean over tokens at unit length, as sentence-transformers has it."""
    return encoder.average(
        texts, lambda output: torch.nn.functional.normalize(output.last_hidden_state.mean(1))
    )


def graded(name: str) -> Scorer:
    """The predicted human rating, with the scale's ends at -1 and 1."""
    fitted = json.loads(WEIGHTS.read_text(encoding="utf-8"))
    encoder = Encoder(fitted["encoder"], AutoModel)
    weights, intercept = np.array(fitted[name]["weights"]), fitted[name]["intercept"]

    def rating(texts: list[str]) -> Any:
        return np.clip(embed(encoder, texts) @ weights + intercept, -1, 1)

    version = hashlib.sha256(encoder.version.encode() + WEIGHTS.read_bytes()).hexdigest()[:16]
    return Scorer(name, rating, name, version)
