"""The atlas, its stories and its logit lens, against plain transformers and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from reference import Reference
from scipy import stats
from sklearn.decomposition import PCA

import emosight as es
from emosight.engine.local import LocalBackend

LETTERS = {"anger": "ab", "calm": "cd", "fear": "ef", "joy": "gh", "pride": "ij", "neutral": "klmnop"}
EMOTIONS = list(LETTERS)[:-1]
RATINGS = pd.DataFrame(
    {"Word": ["Joy", "anger", "calm", "fear", "pride", "tea"], "Valence": [8, 2, 7, 3, 6.5, 6]}
)


def texts(each=4, seed=0):
    """Each emotion is written in letters of its own."""
    random = np.random.default_rng(seed)
    rows = [
        ("".join(random.choice(list(letters + "xy"), 14)), emotion, f"topic {topic}")
        for emotion, letters in LETTERS.items()
        for topic in range(each + 2 * (emotion in ("joy", "neutral")))
    ]
    return pd.DataFrame(rows, columns=["text", "emotion", "group"])


@pytest.fixture(scope="module")
def model():
    return es.load(tiny.folder(), dtype="float32")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("atlas") / "atlas.nc"


@pytest.fixture(scope="module")
def atlas(model, path):
    return es.atlas(model, texts(), ratings=RATINGS, layers=[1, 2], shown_layer=1, folds=6, out=path)


@pytest.fixture(scope="module")
def pooled():
    reference = Reference(tiny.folder())
    runs = [reference.run(reference.encode(text, chat=False))[1] for text in texts().text]
    return np.array([run["output"][1, 1:].mean(0) for run in runs], float)


def expected_vectors(pooled, kept=True):
    labels = texts().emotion.to_numpy()
    noise = PCA(0.5, svd_solver="full").fit(pooled[labels == "neutral"]).components_
    means = np.array([pooled[(labels == emotion) & kept].mean(0) for emotion in EMOTIONS])
    centred = (means - means.mean(0)) @ (np.eye(tiny.HIDDEN) - noise.T @ noise)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True), means.mean(0)


def test_vectors_are_centred_means_without_the_neutral_components(atlas, pooled):
    vectors, shown = expected_vectors(pooled)[0], atlas.sel(layer=1)
    assert atlas.direction.values.tolist() == EMOTIONS
    np.testing.assert_allclose(shown.vector, vectors, atol=1e-4)
    np.testing.assert_allclose(
        shown.neutral, vectors @ pooled[texts().emotion == "neutral"].mean(0), atol=1e-3
    )
    np.testing.assert_allclose(atlas.similarity, vectors @ vectors.T, atol=1e-4)
    pca = PCA(2).fit(vectors)
    np.testing.assert_allclose(abs(shown.position), abs(pca.transform(vectors)), atol=1e-4)
    np.testing.assert_allclose(shown.explained, pca.explained_variance_ratio_, atol=1e-4)


def test_held_out_texts_have_no_part_in_their_vectors(atlas, pooled):
    table = texts()
    for group in table.group.unique():
        held = (table.group == group).to_numpy()
        vectors, centre = expected_vectors(pooled, ~held)
        table.loc[held, "guess"] = np.array(EMOTIONS)[((pooled[held] - centre) @ vectors.T).argmax(1)]
    recall = (table.guess == table.emotion).groupby(table.emotion).mean()[EMOTIONS]
    np.testing.assert_allclose(atlas.recall.sel(layer=1), recall)
    assert atlas.shuffled_accuracy.mean() == pytest.approx(1 / len(EMOTIONS), abs=0.07)


def test_alignment_and_ratings(model, atlas):
    axes = es.directions(es.extract(model, es.read_stimuli(), layers=[1])).sel(layer=1)
    shown = atlas.sel(layer=1)
    np.testing.assert_allclose(shown.alignment, shown.vector.values @ axes.values.T, atol=1e-4)
    assert ((shown.position.values * shown.alignment.values).sum(0) > 0).all()
    expected = stats.pearsonr([2, 7, 3, 8, 6.5], shown.position.sel(component=1))
    found = shown.sel(scale="valence", measure="component 1")
    np.testing.assert_allclose(
        [found.correlation, found.correlation_low, found.correlation_high],
        [expected.statistic, *expected.confidence_interval()],
    )


def test_an_emotion_is_a_direction(model, atlas, path, tmp_path):
    joy = es.read_directions(path).sel(direction="joy")
    push = 0.5 * atlas["norm"].sel(layer=2).item() * joy.sel(layer=2).values
    runs = es.sweep(model, joy, ["Hi"], layers=[2], alphas=[0.5], signs=[1], max_new_tokens=4)
    assert (
        runs.text.item()
        == Reference(tiny.folder()).write("Hi", 4, [(2, "output", lambda h: h + torch.tensor(push))])[0]
    )
    assert es.scan(model, atlas.sel(direction="joy"), ["Hi"]).slope.shape == (2, 1)
    back = es.read_directions(
        es.export(atlas.sel(direction="joy"), tmp_path / "joy.gguf", layer=2, alpha=0.5)
    )
    np.testing.assert_allclose(back.values[0] * back["norm"].item(), push, atol=1e-5)
    assert es.generate(model, ["Hi"], interventions=[es.Ablate(joy)], max_new_tokens=1).text.size == 1


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "bloom"])
def test_lens_is_the_final_norm_and_head(family):
    directions, reference = tiny.directions(), Reference(tiny.folder(family))
    found = es.lens(es.load(tiny.folder(family), dtype="float32"), directions, layers=[0, 2], top=3)
    vector = torch.tensor(directions.sel(direction="arousal", layer=2).values * tiny.HIDDEN**0.5)
    logits, ids = reference.run([5], [(tiny.DEPTH - 1, "output", lambda _: vector[None])])[0][0].topk(3)
    found = found.sel(direction="arousal", layer=2)
    np.testing.assert_allclose(found.logit, logits, atol=1e-4)
    assert found.token.values.tolist() == [reference.tokenizer.decode([i]) for i in ids]


def test_a_finished_atlas_is_not_made_again(model, atlas, path, monkeypatch):
    monkeypatch.setattr(LocalBackend, "run", None)
    options = dict(ratings=RATINGS, layers=[1, 2], shown_layer=1, folds=6, out=path)
    assert es.atlas(model, texts(), **options).equals(atlas)
    with pytest.raises(es.EmosightError, match="checksum of the texts"):
        es.atlas(model, texts(seed=1), **options)


def test_a_table_without_neutral_texts_gets_the_bundled_ones(model):
    table = texts().query("emotion != 'neutral'").assign(group="all one")
    found = es.atlas(model, table, layers=[0], shown_layer=0, permutations=19)
    assert (found.attrs["neutral_texts"], found.attrs["groups"]) == (24, 1)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (texts().drop(columns="emotion"), {}, "needs a column 'emotion'"),
        (texts().query("emotion < 'd'"), {}, "3 emotions or more"),
        (texts(), {"ratings": RATINGS[3:]}, "cover 2 of the 5 emotions"),
        (texts(), {"ratings": RATINGS[["Word"]]}, "no column of ratings"),
        (texts(), {"shown_layer": "1-2"}, "name one layer"),
    ],
)
def test_mistakes_are_refused_before_the_model_runs(model, monkeypatch, table, options, message):
    monkeypatch.setattr(LocalBackend, "run", None)
    with pytest.raises(es.EmosightError, match=message):
        es.atlas(model, table, **options)


def test_stories_share_topics_and_only_new_ones_are_written(model, tmp_path, monkeypatch):
    options = dict(topics=2, neutral=2, max_new_tokens=4, temperature=None, out=tmp_path / "stories.nc")
    first = es.stories(model, emotions=["Joy", "fear"], **options)
    assert first.emotion.values.tolist() == ["joy", "joy", "fear", "fear", "neutral", "neutral"]
    assert first.group.values.tolist() == ["a first day at a new job", "a family dinner"] * 3
    assert "a family dinner" in first.request.values[3] and "feels fear" in first.request.values[3]
    assert first.text.values[3] == Reference(tiny.folder()).write(first.request.values[3], 4)[0]

    rows, run = [], LocalBackend.run
    monkeypatch.setattr(
        LocalBackend, "run", lambda self, work, *rest: rows.extend(work.rows) or run(self, work, *rest)
    )
    es.stories(model, emotions=["joy"], **options)
    grown = es.stories(model, emotions=["joy", "fear", "awe"], **options)
    assert (len(rows), grown.text.values[:4].tolist()) == (2, first.text.values[:4].tolist())
    with pytest.raises(es.EmosightError, match="max_new_tokens was 4"):
        es.stories(model, **options | {"max_new_tokens": 5})
