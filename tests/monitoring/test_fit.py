"""Fitting a readout, against scikit-learn and planted ratings."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from planted import as_activations
from scipy.stats import pearsonr
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import emosight as es
from emosight.analysis.fitting.activations import stimuli_of
from emosight.analysis.readouts import plan_readout
from emosight.core.settings.monitoring import ReadoutSettings

TEXTS, TRAIN = 160, slice(120)


def rated():
    """Valence, about 3, lies in layer 1 and arousal, about 50, in layer 2. One arousal rating is missing."""
    random = np.random.default_rng(0)
    values = random.standard_normal((3, TEXTS, 12))
    stimuli = pd.DataFrame(
        {
            "valence": 3 + 0.5 * values[1, :, 0] + 0.1 * random.standard_normal(TEXTS),
            "arousal": np.r_[np.nan, 50 + 10 * values[2, 1:, 1] + 5 * random.standard_normal(TEXTS - 1)],
            "group": np.arange(TEXTS) // 4,
            "split": np.repeat(["train", "Test"], [TRAIN.stop, TEXTS - TRAIN.stop]),
        }
    )
    return as_activations(values * np.arange(1, 13) + 7, stimuli)


def test_equals_scikit_learn_at_the_planted_layers(tmp_path):
    acts = rated()
    es.write(es.fit_readout(acts), tmp_path / "readout.nc")
    readout = xr.load_dataset(tmp_path / "readout.nc")
    assert readout.layer.values.tolist() == [1, 2]
    assert (readout.test_score > 0.8).all()

    one, x, y = readout.sel(target="valence"), acts.activation[0, 1].values.astype(float), acts.valence.values
    ridge = make_pipeline(StandardScaler(), Ridge(float(one.penalty)))
    expected = ridge.fit(x[TRAIN], y[TRAIN]).predict(x)
    np.testing.assert_allclose(x @ one.weight.values + one.bias.item(), expected, atol=1e-4)
    assert one.test_score.item() == pytest.approx(pearsonr(expected[120:], y[120:]).statistic)

    folds = PredefinedSplit(plan_readout(stimuli_of(acts), ReadoutSettings())[0].task.fold)
    held_out = cross_val_predict(ridge, x[TRAIN], y[TRAIN], cv=folds)
    np.testing.assert_allclose(one.prediction[TRAIN], held_out, atol=1e-4)


def test_the_test_split_changes_no_fit():
    acts = rated()
    spoiled = acts.assign_coords(valence=acts.valence.where(acts.split == "train", -acts.valence))
    fitted = ["weight", "bias", "layer", "penalty", "score", "centre", "spread"]
    xr.testing.assert_equal(es.fit_readout(acts)[fitted], es.fit_readout(spoiled)[fitted])


def test_near_copies_do_not_leak_between_folds():
    random = np.random.default_rng(0)
    values = random.standard_normal((1, 40, 64)).repeat(4, 1) + 0.01 * random.standard_normal((1, 160, 64))
    stimuli = pd.DataFrame({"valence": random.standard_normal(40).repeat(4), "group": np.arange(160) // 4})
    assert es.fit_readout(as_activations(values, stimuli)).low.item() < 0
    assert es.fit_readout(as_activations(values, stimuli.drop(columns="group"))).low.item() > 0.8


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda acts: acts.assign_coords(pooling=["last"]), {}, "no 'mean' pooling"),
        (lambda acts: acts.isel(stimulus=slice(8)), {}, "Too few texts"),
        (lambda acts: acts.isel(stimulus=slice(120, None)), {}, "none is left to fit"),
        (lambda acts: acts, {"test_split": "tset"}, "Did you mean 'test'"),
    ],
)
def test_mistakes(change, options, message):
    with pytest.raises(es.EmosightError, match=message):
        es.fit_readout(change(rated()), **options)
