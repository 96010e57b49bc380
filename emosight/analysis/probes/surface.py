"""Checks on what a probe may really be reading: the text's surface, the other axis, or one type of text."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from emosight.analysis.fitting.targets import Target
from emosight.analysis.probes.kinds import Kind, Split
from emosight.analysis.probes.task import Task, estimate, with_interval

SURFACES = ("words", "length", "punctuation", "other axis")
MARKS = ("!", r"\?", r"\.", ",", "[;:]", "[-–—]", '["“”]', "['’]", r"[()\[\]]", r"\.\.\.|…", r"\d", "[A-Z]")
MOST_TYPES = 8


def baselines(task: Task, stimuli: pd.DataFrame, others: list[Target]) -> np.ndarray:
    """Held-out predictions (surface, text) without the model, in the probe's own folds. NaN where unknown."""
    predicted = np.full((len(SURFACES), len(task.rows)), np.nan)
    for surface, features in _features(stimuli, others).items():
        features = features[task.rows]
        for test in task.held_out:
            train, held_out = features[~test], features[test]
            if surface == "words":
                seen = train.getnnz(axis=0) > 0
                train, held_out = train[:, seen], held_out[:, seen]
            scaler = TfidfTransformer(sublinear_tf=True) if surface == "words" else StandardScaler()
            learner = Ridge() if task.rated else LogisticRegression(C=10, max_iter=1000)
            model = make_pipeline(scaler, learner).fit(train, task.labels[~test])
            predicted[SURFACES.index(surface), test] = model.predict(held_out)
    return predicted


def _features(stimuli: pd.DataFrame, others: list[Target]) -> dict[str, Any]:
    features: dict[str, Any] = {}
    if "text" in stimuli:
        texts = stimuli["text"].astype(str)
        # Chinese and Japanese have no spaces, so each character is a word. The end mark is in every text.
        words = CountVectorizer(token_pattern=r"[\u3040-\u9fff]|\w+|$", ngram_range=(1, 2))
        features["words"] = words.fit_transform(texts)
        lengths = [
            texts.str.len(),
            texts.str.count(r"\S+"),
            *([stimuli.n_tokens] if "n_tokens" in stimuli else []),
        ]
        features["length"] = np.log1p(np.column_stack(lengths))
        features["punctuation"] = np.log1p(np.column_stack([texts.str.count(mark) for mark in MARKS]))
    if others:
        values = pd.DataFrame({other.name: other.values for other in others})
        features["other axis"] = values.fillna(values.mean()).to_numpy()
    return features


def types_of(stimuli: pd.DataFrame) -> list[str]:
    """The commonest types of stimulus, if there are at least two."""
    counts = stimuli["type"].dropna().astype(str).value_counts() if "type" in stimuli else pd.Series()
    types = [name for name in counts.index if name][:MOST_TYPES]
    return sorted(types) if len(types) > 1 else []


def transfer(task: Task, kind: Kind, layer: np.ndarray, stimuli: pd.DataFrame) -> np.ndarray:
    """Score, low and high for each type, from probes that saw neither that type nor the text's own group."""
    found = np.full((3, len(types := types_of(stimuli))), np.nan)
    for position, name in enumerate(types):
        inside = (stimuli["type"].astype(str) == name).to_numpy()[task.rows]
        predicted = np.full(len(inside), np.nan)
        for held_out in task.held_out:
            train, test = ~held_out & ~inside, held_out & inside
            if test.any() and len(set(task.labels[train])) > 1:
                split = Split(layer[task.rows[train]], layer[task.rows[test]], task.seed)
                predicted[test] = kind.predict(split, task.labels[None, train])[0]
        done = np.isfinite(predicted)
        if len(set(task.labels[done])) > 1:
            scored = estimate(predicted[done], task.labels[done], task.groups[done], task.rated)
            found[:, position] = with_interval(scored, task.rated)
    return found
