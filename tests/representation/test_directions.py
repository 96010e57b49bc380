import numpy as np
import pandas as pd
import pytest
import xarray as xr
from planted import as_activations, planted, topics
from sklearn.decomposition import PCA

import emosight as es
from emosight.analysis.fitting.components import unit


def test_mean_difference_and_neutral_equal_the_plain_means():
    acts = planted((1, 3), (3, 1))
    values, found = acts.activation.values[0], es.directions(acts)
    for name in ("valence", "arousal"):
        expected = unit(values[:, acts[name] > 0].mean(axis=1) - values[:, acts[name] < 0].mean(axis=1))
        neutral = np.vecdot(values[:, acts.valence == 0].mean(axis=1), expected)
        np.testing.assert_allclose(found.sel(direction=name), expected, atol=1e-5)
        np.testing.assert_allclose(found.neutral.sel(direction=name), neutral, atol=1e-5)
    np.testing.assert_array_equal(found["norm"], acts["norm"])


@pytest.mark.parametrize("method", ["mean_difference", "probe", "pca"])
@pytest.mark.parametrize("sign", [-1, 1])
def test_each_method_points_to_the_high_end_despite_a_confound(method, sign):
    cells = [(1, 1)] * 90 + [(-1, -1)] * 90 + [(1, -1)] * 20 + [(-1, 1)] * 20
    acts = planted([3 * sign], [3], hidden=8, stimuli=pd.DataFrame(cells, columns=["valence", "arousal"]))
    found = es.directions(acts, targets="valence", method=method).values[0, 0]
    assert sign * found[0] > 0.9
    assert abs(found[1]) < 0.15
    assert es.directions(acts, balance=False).values[0, 0, 1] > 0.45


def test_projections_remove_the_other_axis_and_the_neutral_components():
    acts = planted(cosine=0.6)
    plain = es.directions(acts).values[:, 0]
    found = es.directions(acts, project_out="neutral,other", controls=1).isel(layer=0)
    components = PCA(0.5).fit(acts.activation.values[0, 0, acts.valence == 0]).components_
    assert np.abs(found.values @ components.T).max() < 1e-4
    assert np.abs(found.values[found.target == "valence"] @ plain[1]).max() < 1e-5


def test_controls_are_marked_and_do_not_change_as_more_are_asked_for(tmp_path):
    acts = planted((3, 3), (3, 3), hidden=128)
    many = es.directions(acts, controls=19, resamples=5)
    few = es.directions(acts.isel(layer=[1]), targets="arousal", controls=2)
    along = many.isel(direction=many.target == "valence", layer=0, hidden=0)

    assert along.control.to_series().value_counts().to_dict() == {
        "": 1,
        "shuffled": 19,
        "random": 19,
        "resampled": 5,
    }
    assert along[along.control == "resampled"].min() > 0.85
    assert abs(along[along.control.isin(["shuffled", "random"])].mean()) < 0.1
    np.testing.assert_allclose(np.linalg.norm(many, axis=-1), 1, atol=1e-5)
    xr.testing.assert_allclose(few, many.sel(direction=few.direction, layer=[1]))
    es.write(many, tmp_path / "directions.nc")
    xr.testing.assert_identical(es.read(tmp_path / "directions.nc"), many)


def test_one_token_texts_are_left_out():
    acts = planted().assign_coords(n_tokens=("stimulus", [1] + [5] * 167))
    acts.activation[:, :, 0] = 1e6
    xr.testing.assert_equal(es.directions(acts), es.directions(acts.isel(stimulus=slice(1, None))))


@pytest.mark.parametrize(
    ("column", "options", "attrs"),
    [
        (["Very  Formal", " casual"], {"high": "very formal"}, {}),
        (["a", "B"], {"high": "style=A"}, {}),
        ([True, False], {"high": "true"}, {}),
        ([1, 0], {"high": "1"}, {}),
        ([1, -1], {}, {}),
        ([4.5, 2], {"midpoint": 3}, {}),
        ([4.5, 2], {}, {"midpoint": '{"style": 3}'}),
        ([4.5, 2], {"midpoint": {"style": 3}}, {"midpoint": '{"style": 9}'}),
    ],
)
def test_any_column_can_be_a_target(column, options, attrs):
    acts = as_activations(np.tile([[[2, 1], [0, 1]]], (1, 3, 1)), pd.DataFrame({"style": column * 3}))
    found = es.directions(acts.assign_attrs(attrs), targets="style", **options)
    np.testing.assert_allclose(found.values[0, 0], [1, 0], atol=1e-6)
    assert found.neutral.item() == pytest.approx(1)


def test_one_midpoint_leaves_class_words_alone():
    acts = planted()
    rated = acts.assign_coords(arousal=acts.arousal + 3).assign_attrs(midpoint='{"valence": 0.0}')
    xr.testing.assert_equal(es.directions(rated, midpoint=3), es.directions(acts))


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"valence": lambda s: s.valence + 3}, {}, "valence holds ratings.*midpoint"),
        ({"valence": lambda s: s.valence.abs()}, {"midpoint": 0}, "no text lies below"),
        ({"arousal": lambda s: s.valence}, {}, "cannot tell valence from arousal"),
        ({"tone": ["x", "y"] * 84}, {"targets": "tone"}, "high end"),
        ({"tone": ["formal", "casual"] * 84}, {"targets": "tone", "high": "formel"}, "Did you mean 'formal'"),
        ({}, {"targets": "type", "high": "a"}, "needs two classes"),
        ({}, {"targets": "valance"}, "Did you mean 'valence'"),
        ({}, {"midpoint": "arousl=3"}, "Did you mean 'arousal'"),
        ({}, {"method": "pcaa"}, "Did you mean 'pca'"),
        ({}, {"pooling": "last"}, "no 'last' pooling"),
    ],
)
def test_refusals_name_their_cause(columns, options, message):
    with pytest.raises(es.EmosightError, match=message):
        es.directions(as_activations(np.eye(168)[None], topics().assign(**columns)), **options)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (1, "do not differ")])
def test_broken_activations_are_refused(value, message):
    with pytest.raises(es.EmosightError, match=message):
        es.directions(as_activations(np.full((1, 168, 4), value), topics()))
