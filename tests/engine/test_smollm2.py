"""The real thing: a trained model, the bundled stimuli and a trained scorer."""

from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

import emosight as es


@pytest.fixture(scope="module")
def directions(smollm2):
    return es.directions(es.extract(smollm2, es.read_stimuli(), pooling="mean", layers=18))


def test_steering_moves_sentiment_both_ways(smollm2, directions):
    prompts = [f"Continue this story in two sentences: {prompt}" for prompt in es.read_prompts()[:8]]
    runs = es.sweep(smollm2, directions.sel(direction="valence"), prompts, alphas=0.25, max_new_tokens=32)
    scored = es.score(
        runs, scorers="distilbert/distilbert-base-uncased-finetuned-sst-2-english", model=smollm2
    )
    down, up = scored.score.mean("prompt").values.ravel()
    assert down < -0.5 and up > 0.8
    assert down < scored.baseline_score.mean() < up


@pytest.mark.parametrize("axis", ["valence", "arousal"])
def test_the_directions_separate_stimuli_written_apart(smollm2, directions, axis):
    stimuli = es.read_stimuli(Path(__file__).parents[1] / "data" / "held_out_stimuli.csv")
    acts = es.extract(smollm2, stimuli, pooling="mean", layers=18)
    along = acts.activation.dot(directions.sel(direction=axis), "hidden").squeeze()
    assert roc_auc_score(acts[axis] > 0, along) >= 0.85
