import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

import emosight as es
from emosight.scoring import graded
from emosight.scoring.registry import load_scorer

TEXTS = ["the day was good", "bad", "the very very loud day was bad .", "calm", "the day was bad"]


def logits(folder, texts, pair=None):
    """Plain transformers, one text at a time."""
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        return torch.cat([model(**tokenizer(text, pair, return_tensors="pt")).logits for text in texts])


def expected(folder, texts, worth):
    return logits(folder, texts).softmax(-1).numpy() @ worth


@pytest.mark.parametrize(
    ("labels", "worth"),
    [
        (("Negative", "NEUTRAL", "positive"), [-1, 0, 1]),
        (("POSITIVE", "NEGATIVE"), [1, -1]),
        (("5 stars", "1 star", "2 stars", "3 stars", "4 stars"), [1, -1, -0.5, 0, 0.5]),
    ],
)
def test_sentiment_labels_are_mapped_by_name(save_classifier, labels, worth):
    folder = save_classifier(labels)
    rated = es.rate(TEXTS, folder)
    assert rated.dims == ("item",) and rated["measures"] == "valence" and rated.std() > 0.01
    np.testing.assert_allclose(rated, expected(folder, TEXTS, worth), atol=1e-5)


def test_the_default_scorer_loads_from_the_files_it_is_published_in(save_classifier):
    folder = Path(save_classifier())
    for file in folder.glob("tokenizer*"):
        file.unlink()
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *"Ġgodba", "oo"]
    (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    (folder / "merges.txt").write_text("#version: 0.2\no o\n")
    texts = ["good dog", "bad", "good " * 200]
    scores = load_scorer(str(folder))(texts)
    np.testing.assert_allclose(scores[:2], expected(folder, texts[:2], [-1, 0, 1]), atol=1e-5)


def test_other_labels_must_be_named(save_classifier):
    folder = save_classifier(("LABEL_0", "LABEL_1", "LABEL_2"))
    with pytest.raises(es.EmosightError, match="LABEL_0, LABEL_1, LABEL_2.*classifier:HIGH/LOW@"):
        load_scorer(folder)
    with pytest.raises(es.EmosightError, match="Unknown label 'label_7'"):
        load_scorer(f"classifier:LABEL_7/LABEL_0@{folder}")
    scorer = load_scorer(f"classifier:label_0/LABEL_2@{folder}")
    assert scorer.measures == ""
    np.testing.assert_allclose(scorer(TEXTS), expected(folder, TEXTS, [1, 0, -1]), atol=1e-5)


def test_a_multi_label_classifier_uses_sigmoids(save_classifier):
    folder = save_classifier(("joy", "fear", "anger"), problem_type="multi_label_classification")
    reference = logits(folder, TEXTS).sigmoid().numpy() @ [1, 0, -1]
    np.testing.assert_allclose(load_scorer(f"classifier:joy/anger@{folder}")(TEXTS), reference, atol=1e-5)


def test_a_long_text_is_read_to_its_end(save_classifier):
    folder = save_classifier()
    windows = ["good " * 14, "very bad " * 7, "calm day"]
    reference = np.average(expected(folder, windows, [-1, 0, 1]), weights=[14, 14, 2])
    np.testing.assert_allclose(
        load_scorer(folder)(["bad", "".join(windows), "good"])[1], reference, atol=1e-5
    )


def test_a_score_is_free_of_its_batch_and_of_markup(save_classifier):
    scorer = load_scorer(save_classifier())
    np.testing.assert_allclose(scorer(TEXTS), [scorer([text])[0] for text in TEXTS], atol=1e-6)
    special, spelled, broken, unknown, blank = scorer(["good </s>", "good x x x", "\ud800", "x", " \n"])
    np.testing.assert_allclose([special, broken, blank], [spelled, unknown, 0], atol=1e-6)


def test_zero_shot_compares_the_two_entailments(save_classifier):
    folder = save_classifier(("ENTAILMENT", "neutral", "contradiction"))
    scorer, short = load_scorer(f"nli:formal/the day was casual .@{folder}"), TEXTS[:2]
    both = [logits(folder, short, pair)[:, 0] for pair in ("This text is formal.", "the day was casual .")]
    np.testing.assert_allclose(scorer(short), torch.stack(both, -1).softmax(-1).numpy() @ [1, -1], atol=1e-5)
    assert scorer(["good " * 40])[0] != scorer(["good " * 39 + "bad"])[0]
    with pytest.raises(es.EmosightError, match="not an NLI model"):
        load_scorer(f"nli:formal/casual@{save_classifier(name='sentiment')}")


def test_graded_scorers_read_the_mean_embedding(save_classifier, tmp_path, monkeypatch):
    folder = save_classifier()
    model = AutoModel.from_pretrained(folder).eval()
    model.save_pretrained(folder)
    weights = np.random.default_rng(0).normal(0, 0.1, 16)
    fitted = {"encoder": folder, "arousal": {"weights": weights.tolist(), "intercept": 0.1}}
    monkeypatch.setattr(graded, "WEIGHTS", tmp_path / "fitted.json")
    graded.WEIGHTS.write_text(json.dumps(fitted))
    tokenizer = AutoTokenizer.from_pretrained(folder)
    means = [model(**tokenizer(text, return_tensors="pt"))[0][0].mean(0).detach().numpy() for text in TEXTS]
    reference = [mean @ weights / np.linalg.norm(mean) + 0.1 for mean in means]
    np.testing.assert_allclose(es.rate(TEXTS, "arousal"), reference, atol=1e-5)


def test_the_fitted_weights_keep_their_credit():
    fitted = json.loads(graded.WEIGHTS.read_text(encoding="utf-8"))
    assert "Buechel" in fitted["credit"] and "CC BY-SA 4.0" in fitted["licence"]
    assert len(fitted["valence"]["weights"]) == len(fitted["arousal"]["weights"]) == 768


def test_an_incomplete_folder_is_refused(save_classifier):
    headless, wordless = Path(save_classifier()), Path(save_classifier(name="wordless"))
    weights = torch.load(headless / "pytorch_model.bin")
    torch.save({k: v for k, v in weights.items() if "classifier" not in k}, headless / "pytorch_model.bin")
    for file in wordless.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(es.EmosightError, match="no weights for classifier"):
        load_scorer(str(headless))
    with pytest.raises(es.EmosightError, match="tokenizer"):
        load_scorer(str(wordless))


def test_a_repository_never_runs_its_code(save_classifier, tmp_path):
    folder = Path(save_classifier())
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "custom.Config", "AutoModelForSequenceClassification": "custom.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": classes}))
    with pytest.raises(es.EmosightError, match="custom code"):
        load_scorer(str(folder))
    assert not (tmp_path / "ran").exists()


def test_functions_are_scorers_and_see_each_text_once(tmp_path, monkeypatch):
    seen = []
    rated = es.rate(["a", "bb", "a"], lambda texts: seen.extend(texts) or [len(text) / 2 for text in texts])
    assert rated.values.tolist() == [0.5, 1, 0.5] and seen == ["a", "bb"]
    (tmp_path / "my_judge.py").write_text("def loud(texts):\n    return [text.isupper() for text in texts]")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("python:my_judge:loud", f"python:{tmp_path / 'my_judge.py'}:loud"):
        assert es.rate(["HI", "hi"], name).values.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("scorer", "message"),
    [
        (lambda texts: [2.0], "between -1 and 1"),
        (lambda texts: [np.nan], "gave nan"),
        (lambda texts: [0, 0], "one number for each text"),
        (lambda texts: 1 / 0, "ZeroDivisionError"),
        ("python:no_such_module:f", "No module named"),
        ("python:json", "python:MODULE:FUNCTION"),
        ("nil:a/b", "Did you mean 'nli:'"),
        ("nli:formal", "two different labels"),
        ("classifier:a/b", "names no model"),
        ("./no/such/folder", "no such folder"),
        (3, "a name or a function"),
    ],
)
def test_a_faulty_scorer_is_named(scorer, message):
    with pytest.raises(es.EmosightError, match=re.escape(message)):
        es.rate(["text"], scorer)
