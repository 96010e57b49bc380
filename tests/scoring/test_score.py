import numpy as np
import pytest
import tiny
import torch
import xarray as xr
from transformers import AutoModelForCausalLM, AutoTokenizer

import emosight as es
from emosight.core.provenance import settings_of
from emosight.core.settings.scoring import DEFAULT_SCORER
from emosight.scoring import registry
from emosight.scoring.scorer import Scorer
from emosight.study.judging import measurements
from emosight.study.judging.scorers import check_against_labels

PROMPTS = ["the day was", "a calm night"]
GRID = {"layers": [0, 1], "alphas": [0, 2], "max_new_tokens": 4, "chat": False}


def length(texts):
    return [np.tanh(len(text) / 20) for text in texts]


def spy(seen, version="1", fail_after=np.inf):
    def rating(texts):
        if len(seen) >= fail_after:
            raise KeyboardInterrupt
        seen.extend(texts)
        return length(texts)

    return Scorer("spy", rating, version=version)


@pytest.fixture(scope="module")
def model():
    return es.load(tiny.folder(), dtype="float32")


@pytest.fixture(scope="module")
def runs(model):
    return es.sweep(model, tiny.directions().sel(direction="valence"), PROMPTS, **GRID)


def test_each_text_gets_its_own_score_and_perplexity(runs):
    scored = es.score(runs, scorers=length)
    assert scored.score.dims == ("scorer", *runs.text.dims) and scored.coherent.dtype == bool
    np.testing.assert_allclose(scored.score.values.ravel(), length(runs.text.values.ravel()))
    np.testing.assert_allclose(scored.baseline_score.sel(scorer="length"), length(runs.baseline_text.values))

    cell = scored.sel(layer=1, prompt=PROMPTS[1], alpha=2, sign=-1)
    tokenizer = AutoTokenizer.from_pretrained(tiny.folder())
    opening = tokenizer(PROMPTS[1])["input_ids"]
    ids = torch.tensor([opening + tokenizer(cell.text.item(), add_special_tokens=False)["input_ids"]])
    labels = ids.where(torch.arange(ids.shape[1]) >= len(opening), -100)
    loss = AutoModelForCausalLM.from_pretrained(tiny.folder(), dtype=torch.float32)(ids, labels=labels).loss
    assert cell.perplexity.item() == pytest.approx(loss.exp().item(), rel=1e-4)


def test_other_layouts(model):
    sampled = es.sweep(model, tiny.directions(), PROMPTS, **GRID, temperature=1.0, samples=2)
    scored = es.score(sampled, scorers=[length, lambda t: [0] * len(t), lambda t: [1] * len(t)], model=model)
    assert scored.coherent.dims == sampled.text.dims and scored.baseline_coherent.dims == ("prompt", "sample")
    assert scored.indexes["scorer"].is_unique and scored.score.max(sampled.text.dims)[1:].values.tolist() == [
        0,
        1,
    ]
    written = es.score(es.generate(model, PROMPTS, max_new_tokens=3), scorers=length, model=model)
    assert written.score.dims == ("scorer", "prompt") and written.coherent.dims == ("prompt",)
    by_hand = xr.Dataset({"text": ("prompt", ["fine", ""])}, {"prompt": PROMPTS})
    assert es.score(by_hand, scorers=length, model=model).empty.values.tolist() == [False, True]


def test_its_settings_repeat_the_call(runs, model, save_classifier, tmp_path):
    scored = es.score(runs, scorers=save_classifier(), model=model, max_repetition=0.1, out=tmp_path / "s.nc")
    assert scored.measures.values.tolist() == ["valence"]
    xr.testing.assert_identical(es.read(tmp_path / "s.nc"), scored)
    xr.testing.assert_identical(es.score(scored, **settings_of(scored, "score")), scored)


def test_the_default_scorer_follows_the_direction(runs, model, monkeypatch):
    monkeypatch.setattr(registry, "load_scorer", lambda name: Scorer(name, length))
    assert es.score(runs, model=model).scorer == DEFAULT_SCORER
    assert es.score(runs.drop_vars("direction"), model=model).scorer == DEFAULT_SCORER
    control = runs.assign_coords(direction="arousal-random-1", target="arousal")
    assert es.score(control, model=model).scorer == "arousal"
    with pytest.raises(es.EmosightError, match="no default scorer for the direction 'formality'"):
        es.score(runs.assign_coords(direction="formality"), model=model)


def test_an_interrupted_or_grown_run_measures_only_what_is_missing(runs, model, tmp_path, monkeypatch):
    whole, seen = es.score(runs, scorers=spy([]), model=model), []
    monkeypatch.setattr(measurements, "SCORED_AT_ONCE", 2)
    options = {"model": model, "out": tmp_path / "scored.nc"}
    with pytest.raises(KeyboardInterrupt):
        es.score(runs, scorers=spy(seen, fail_after=2), **options)
    for part in (runs.sel(layer=[0]), runs.sel(layer=[1]), runs):
        resumed = es.score(part, scorers=spy(seen), **options)
    assert sorted(seen) == sorted(set(runs.text.values.flat))
    xr.testing.assert_allclose(resumed, whole)
    monkeypatch.setattr(model, "run", None)
    xr.testing.assert_identical(es.score(runs, scorers=spy(seen, fail_after=0), **options), resumed)
    assert [path.name for path in tmp_path.iterdir()] == ["scored.nc"]


def test_stale_scores_are_never_reused(runs, model, save_classifier, tmp_path):
    options = {"scorers": save_classifier(), "model": model, "out": tmp_path / "scored.nc"}
    first = es.score(runs, **options)
    save_classifier(seed=1)
    with pytest.raises(es.EmosightError, match="fingerprint of scorer"):
        es.score(runs, **options)
    assert (es.score(runs, **options, overwrite=True).score != first.score).any()
    for value in (0.25, 0.5):
        options["scorers"] = lambda texts, value=value: [value] * len(texts)
        assert es.score(runs, **options).score.max() == value


def test_wrong_inputs_are_refused(runs, model):
    with pytest.raises(es.EmosightError, match="another model"):
        es.score(runs, scorers=length, model=es.load(tiny.folder(seed=1)))
    with pytest.raises(es.EmosightError, match="Expected generations"):
        es.score(tiny.directions(), scorers=length)
    with pytest.raises(es.EmosightError, match="a string for every"):
        es.score(runs.reindex(layer=[0, 7]), scorers=length, model=model)


def test_a_scorer_is_checked_against_labels():
    texts = ["x" * n for n in (9, 8, 7, 3, 4, 2, 1, 20, 20)]
    classes = np.array([1, 1, 1, 1, -1, -1, -1, 0, np.nan])
    check = check_against_labels(length, texts, classes)
    assert check.low < check.auc <= check.high and check.auc == pytest.approx(11 / 12)
    with pytest.raises(es.EmosightError, match="runs the other way"):
        check_against_labels(length, texts, -classes)
    with pytest.raises(es.EmosightError, match="is 0.50"):
        check_against_labels(lambda texts: [0] * len(texts), texts, classes)
