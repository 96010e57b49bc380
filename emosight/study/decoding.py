"""What every step that writes text shares: from settings and interventions to work, and from results to text."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from emosight.core.errors import EmosightError
from emosight.core.interventions import Edit, Intervention
from emosight.core.settings.engine import DecodingSettings
from emosight.core.vectors import unit_vectors
from emosight.engine.model import Model
from emosight.engine.work import Generate, Results, Row


def compile_interventions(
    model: Model, interventions: Sequence[Intervention]
) -> tuple[tuple[Edit, ...], np.ndarray]:
    """Their edits, and the table of unit vectors that those refer to."""
    edits: list[Edit] = []
    table = np.zeros((0, model.hidden), np.float32)
    for intervention in interventions:
        if not isinstance(intervention, Intervention):
            raise EmosightError(
                f"An intervention is a Steer, Ablate or Clamp, not a {type(intervention).__name__}."
            )
        vectors = unit_vectors(intervention.direction, intervention.where, model.provenance, model.hidden)
        edits += intervention.edits(vectors, len(table))
        table = np.concatenate([table, vectors.values])
    return tuple(edits), table


def with_chat_settled(model: Model, settings: Any) -> Any:
    return settings.model_copy(update={"chat": model.tokenizer.uses_chat(settings.chat)})


def decoding(model: Model, rows: list[Row], vectors: np.ndarray, settings: DecodingSettings) -> Generate:
    return Generate(
        rows=rows,
        vectors=vectors,
        steps=settings.max_new_tokens,
        stop_tokens=() if settings.ignore_eos else model.stop_tokens,
        temperature=settings.temperature,
    )


def stream_of(seed: int, prompt: str, sample: int = 0) -> int:
    """Names a row's random draws. Every cell of a prompt and sample gets its baseline's."""
    digest = hashlib.sha256(json.dumps([seed, prompt, sample]).encode()).digest()
    return int.from_bytes(digest[:8], signed=True)


def texts_of(model: Model, results: Results) -> np.ndarray:
    return np.array(model.tokenizer.decode(tokens_of(results)), object)


def tokens_of(results: Results) -> list[list[int]]:
    return [row[:n] for row, n in zip(results["tokens"].tolist(), results["n_tokens"], strict=True)]
