import numpy as np
import pandas as pd
import pytest
import xarray as xr
from planted import as_activations, planted, topics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import emosight as es
from emosight.analysis.fitting.targets import read_targets
from emosight.analysis.probes import check_probes
from emosight.analysis.probes.task import Task
from emosight.core.settings.representation import ProbeSettings


def test_score_and_p_value_equal_scikit_learns_plain_loop():
    stimuli = topics(9).drop(columns="type")
    acts = planted((0, 0.6), (0, 0), hidden=80, stimuli=stimuli)
    settings = ProbeSettings(targets="valence", folds=3, permutations=9)
    task = Task.of(read_targets(stimuli, settings)[0], False, stimuli, settings)
    model, split = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-6)), PredefinedSplit(task.fold)
    observed, *null = [
        [
            cross_val_score(model, layer[task.rows], labels, cv=split).mean()
            for layer in acts.activation.values[0]
        ]
        for labels in (task.labels, *task.shuffled)
    ]
    expected = [(1 + np.sum(np.max(null, axis=1) >= score - 1e-9)) / 10 for score in observed]

    found = es.probe(acts, **settings.model_dump()).squeeze()
    np.testing.assert_allclose(found.score, observed)
    np.testing.assert_allclose(found.p_value, expected)


def test_a_stored_file_gives_the_same_probes_and_they_survive_storage(tmp_path):
    acts = planted(stimuli=topics(10))
    es.write(acts, tmp_path / "activations.nc")
    with xr.open_dataset(tmp_path / "activations.nc") as lazy:
        probes = es.probe(lazy, kinds="ridge,rbf", permutations=5)
    es.write(probes, tmp_path / "probes.nc")

    assert probes.score.dims == ("target", "kind", "pooling", "layer")
    xr.testing.assert_equal(probes, es.probe(acts, kinds="ridge,rbf", permutations=5))
    xr.testing.assert_identical(es.read(tmp_path / "probes.nc"), probes)


def test_ridge_needs_no_midpoint_and_keeps_the_texts_at_it():
    acts = planted(stimuli=topics(10))
    probes = es.probe(acts.assign_coords(valence=acts.valence + 3), kinds="ridge", permutations=0)
    assert probes.label.notnull().all()
    assert probes.score.min() > 0.8


def test_each_baseline_catches_its_own_shortcut():
    stimuli = topics(10)
    shortcuts = {
        "words": ("a good day", "a grim day"),
        "length": ("a" * 40, "a"),
        "punctuation": ("a day!", "a day."),
    }
    for surface, (high, low) in shortcuts.items():
        acts = planted(stimuli=stimuli.assign(text=np.where(stimuli.valence > 0, high, low)))
        baseline = es.probe(acts, targets="valence", folds=2, permutations=0).baseline.squeeze()
        assert baseline.sel(surface=surface) == 1
        assert baseline.sel(surface="punctuation" if surface != "punctuation" else "words") == 0.5
    confounded = es.probe(planted(stimuli=stimuli.assign(arousal=stimuli.valence)), folds=2, permutations=0)
    assert (confounded.baseline.sel(surface="other axis") == 1).all()


def test_a_code_that_differs_by_type_does_not_transfer():
    stimuli = topics()
    values = np.random.default_rng(0).standard_normal((1, len(stimuli), 8))
    codes = {"a": [4, 0], "b": [4, 0], "c": [-1, 6]}
    values[0, :, :2] += np.array([codes[name] for name in stimuli["type"]]) * stimuli[["valence"]].to_numpy()
    probes = es.probe(as_activations(values, stimuli), targets="valence", permutations=0).squeeze()
    assert probes.score > 0.9
    assert probes.transfer.sel(type=["a", "b"]).min() > 0.85
    assert probes.transfer.sel(type="c") < 0.7


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"valence": [1, -1] * 4}, {}, "Too few texts for 5 folds"),
        ({"valence": [1, -1] * 20, "group": [*"abcd"] * 10}, {}, "in 2 groups"),
        ({"valence": [2.0] * 40}, {"kinds": "ridge"}, "the same valence"),
        ({"valence": [1, -1] * 20}, {"kinds": "rdige"}, "Did you mean 'ridge'"),
        ({"text": ["a", "b"]}, {}, "no valence or arousal"),
    ],
)
def test_stimuli_are_refused_before_any_model_runs(columns, options, message):
    with pytest.raises(es.EmosightError, match=message):
        check_probes(pd.DataFrame(columns), ProbeSettings.parse(options))
