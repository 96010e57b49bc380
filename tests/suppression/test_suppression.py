"""Ablate, Clamp and the suppression step, against plain transformers with hooks."""

import numpy as np
import pandas as pd
import pytest
import tiny
import tiny_study
import torch
import xarray as xr
from reference import Reference, holding

import emosight as es
from emosight.analysis.steering.suppression import suppression_effects
from emosight.engine.local import LocalBackend
from emosight.engine.work import Pool, Row
from emosight.study.decoding import compile_interventions

VALENCE = tiny.directions().sel(direction="valence")
PROMPTS = pd.DataFrame({"text": ["So good.", "So bad.", "Lovely!", "Plain."], "valence": [1, -1, 1, 0]})


@pytest.fixture(scope="module")
def model():
    return es.load(tiny.folder(), dtype="float32")


def bounds(layer, low, high):
    at = VALENCE.sel(layer=layer)
    return [at.neutral.item() + dose * at["norm"].item() for dose in (low, high)]


def stream(model, tokens, layer, interventions):
    """The engine's own residual stream at each position: the last token of each opening of the text."""
    edits, vectors = compile_interventions(model, interventions)
    rows = [Row(tuple(tokens[:n]), 0, n, edits) for n in range(1, len(tokens) + 1)]
    return model.gather(Pool(rows=rows, vectors=vectors, points=(layer + 1,), poolings=("last",)), "")[
        "last"
    ][:, 0]


@pytest.mark.parametrize("family", ["llama", "gemma2"])
@pytest.mark.parametrize(("low", "high"), [(0, 0), (-0.1, 0.05)])
def test_the_component_lands_where_it_should_and_the_rest_is_untouched(family, low, high):
    model, reference = es.load(tiny.folder(family), dtype="float32"), Reference(tiny.folder(family))
    tokens, unit = reference.encode("A day like any other.", chat=False), VALENCE.sel(layer=2).values
    change = es.Clamp(VALENCE, layers="1-2", low=low, high=high) if high else es.Ablate(VALENCE, layers="1-2")
    before = reference.run(tokens, [holding(VALENCE, 1, low, high)])[1]["output"][2]
    after = stream(model, tokens, 2, [change])
    np.testing.assert_allclose(after[1:] @ unit, (before[1:] @ unit).clip(*bounds(2, low, high)), atol=1e-4)
    np.testing.assert_allclose(after[0], reference.run(tokens)[1]["output"][2, 0], atol=1e-4)
    across = np.eye(tiny.HIDDEN) - np.outer(unit, unit)
    np.testing.assert_allclose(after @ across, before @ across, atol=1e-4)
    assert abs((after - before) @ unit).max() > 0.5


def test_interventions_compose_in_their_order(model):
    tokens, unit = [tiny.BOS, 5, 9], VALENCE.sel(layer=1).values
    steer, ablate = es.Steer(VALENCE, layer=1, alpha=0.5), es.Ablate(VALENCE, layers=1)
    neutral, pushed = bounds(1, 0, 0.5)
    np.testing.assert_allclose(stream(model, tokens, 1, [steer, ablate])[1:] @ unit, neutral, atol=1e-4)
    np.testing.assert_allclose(stream(model, tokens, 1, [ablate, steer])[1:] @ unit, pushed, atol=1e-4)


@pytest.fixture(scope="module")
def acts(model):
    return es.extract(model, es.read_stimuli()[::3], pooling="mean")


@pytest.mark.parametrize(
    "derive",
    [
        lambda valence, arousal: -valence,
        lambda valence, arousal: -3 * valence.sel(layer=1),
        lambda valence, arousal: valence - 2 * arousal,
        lambda valence, arousal: valence.copy(data=arousal.values),
    ],
    ids=["negated", "rescaled", "mixed", "replaced"],
)
def test_a_derived_direction_is_ablated_to_the_neutral_mean_along_itself(model, acts, derive, tmp_path):
    es.write(es.directions(acts), tmp_path / "directions.nc")
    derived = derive(*es.read(tmp_path / "directions.nc"))
    vector = derived.values[1] if "layer" in derived.dims else derived.values
    neutral = acts.activation.values[0, 1, acts.valence == 0].mean(0)
    after = stream(model, [tiny.BOS, 5, 9], 1, [es.Ablate(derived, layers=1)])
    np.testing.assert_allclose(after[1:] @ vector, neutral @ vector, atol=1e-3)


def test_a_neutral_level_set_by_hand_holds_and_another_layers_is_refused(model, acts):
    valence = es.directions(acts).sel(direction="valence")
    after = stream(model, [tiny.BOS, 5], 1, [es.Ablate(valence.assign_coords(neutral=0.25), layers=1)])
    assert after[1] @ valence.values[1] == pytest.approx(0.25, abs=1e-4)
    for loose in (valence.sel(layer=2, drop=True), valence.sel(layer=2).drop_vars("layer")):
        with pytest.raises(es.EmosightError, match="no 'neutral' coordinate"):
            stream(model, [tiny.BOS, 5], 1, [es.Ablate(loose, layers=1)])


@pytest.mark.parametrize(("within", "tokens"), [(0, "all"), (0.02, "generated")])
def test_texts_and_perplexity_match_the_reference(model, within, tokens):
    options = dict(ranges="0,1-3", within=within, tokens=tokens, max_new_tokens=4, ordinary=2)
    found = es.suppression(model, VALENCE, PROMPTS, scorers=tiny_study.noise, **options)
    reference, changes = (
        Reference(tiny.folder()),
        [holding(VALENCE, layer, -within, within) for layer in (1, 2, 3)],
    )
    assert (found.layers.values.tolist(), found.widest.values.tolist()) == (["0", "1-3"], [False, True])
    texts, baselines = (
        [reference.write(p, 4, c, tokens)[0] for p in PROMPTS.text[:3]] for c in (changes, ())
    )
    assert (found.text.values[1].tolist(), found.baseline_text.values.tolist()) == (texts, baselines)

    def loss(text, changes):
        ids = reference.encode(text, chat=False)
        return torch.nn.functional.cross_entropy(
            reference.run(ids, changes)[0][:-1], torch.tensor(ids[1:])
        ).item()

    rise = np.mean([loss(text, changes) - loss(text, ()) for text in es.read_prompts()[:2]])
    assert found.model_perplexity_ratio[1] == pytest.approx(np.exp(rise), rel=1e-3)


def test_a_further_range_is_all_that_runs(model, tmp_path, monkeypatch):
    options = dict(scorers=tiny_study.NOISE, max_new_tokens=2, ordinary=2, out=tmp_path / "s.nc")
    es.suppression(model, VALENCE, PROMPTS, ranges="0", **options)
    edits, run = [], LocalBackend.run
    monkeypatch.setattr(
        LocalBackend,
        "run",
        lambda self, work, *rest: (
            edits.extend(e for r in work.rows for e in r.edits) or run(self, work, *rest)
        ),
    )
    es.suppression(model, VALENCE, PROMPTS, ranges="2,0", **options)
    assert [edit.point for edit in edits] == [3] * 5
    with pytest.raises(es.EmosightError, match="checksum of the direction"):
        es.suppression(model, -VALENCE, PROMPTS, ranges="0", **options)


@pytest.mark.parametrize(
    ("direction", "prompts", "message"),
    [
        (VALENCE, ["No label."], "no column 'valence'"),
        (VALENCE, PROMPTS[3:], "no prompt that is labelled"),
        (VALENCE, PROMPTS.assign(valence=[5, 1, 4, 3]), "unknown valence label '5'"),
        (VALENCE, PROMPTS.assign(text="Same."), "with both signs"),
        (VALENCE.drop_vars("neutral"), PROMPTS, "no 'neutral' coordinate"),
        (tiny.directions(), PROMPTS, "Expected one direction"),
    ],
)
def test_mistakes(model, direction, prompts, message):
    with pytest.raises(es.EmosightError, match=message):
        es.suppression(model, direction, prompts, scorers=tiny_study.noise)


@pytest.mark.parametrize(
    ("removed", "by_controls", "coherent", "expected"),
    [
        ((0.5, 0.0), 0.0, True, ["supported", "contradicted"]),
        ((0.5, 0.5), 0.55, True, ["inconclusive"] * 2),
        ((0.5, 0.5), 0.0, False, ["inconclusive"] * 2),
    ],
)
def test_verdicts_on_made_up_scores(tmp_path, removed, by_controls, coherent, expected):
    random, signs = np.random.default_rng(0), np.repeat([-1, 1], 12)
    loss = np.vstack([np.repeat(removed, 12), np.full((19, 24), by_controls)]) + random.normal(
        0, 0.05, (20, 24)
    )
    cells, flat = ("arm", "prompt"), np.ones((20, 24))
    scored = xr.Dataset(
        {
            "score": (("scorer", *cells), [signs * (0.8 - loss)]),
            "baseline_score": (("scorer", "prompt"), [signs * 0.8]),
            "coherent": (cells, flat * coherent),
            "perplexity": (cells, 3 * flat),
            "baseline_perplexity": ("prompt", 2 * flat[0]),
            "ordinary_log_probability": (("arm", "sentence"), -flat[:, :3]),
            "baseline_ordinary_log_probability": ("sentence", -flat[0, :3]),
        },
        {"scorer": ["s"], "direction": "valence", "prompt_sign": ("prompt", signs), "ordinary_tokens": 5}
        | {
            "kind": ("arm", ["own"] + ["random"] * 19),
            "layers": ("arm", ["0-3"] * 20),
            "widest": ("arm", [True] * 20),
        },
    )
    found = scored.assign(suppression_effects(scored))
    own = found.isel(arm=0, scorer=0)
    np.testing.assert_allclose(own.share, np.multiply(removed, coherent) / 0.8, atol=0.05)
    np.testing.assert_allclose(own.text_perplexity_ratio, 1.5)
    es.write(found, tmp_path / "suppression.nc")
    assert es.verdicts(tmp_path).verdict.values.tolist() == expected
