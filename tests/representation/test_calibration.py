"""Seeded simulations: nulls reject about 5% of the time, and 95% intervals cover the truth."""

import numpy as np
import pandas as pd
import pytest
from planted import as_activations, planted, topics

import emosight as es
from emosight.analysis.fitting.targets import Target
from emosight.analysis.geometry.design import Design
from emosight.analysis.geometry.plane import cosine, jackknife, squared_offset
from emosight.analysis.probes.fit import Fit
from emosight.analysis.probes.kinds import KINDS, Split
from emosight.analysis.probes.task import Task, with_interval
from emosight.core.settings.representation import GeometrySettings, ProbeSettings

RUNS = 100


def near_copies(rng, groups=30, hidden=24, layers=2):
    """Groups of one to three near-copies, each with a label that has nothing to do with them."""
    group = np.repeat(np.arange(groups), rng.integers(1, 4, groups))
    values = rng.standard_normal((layers, groups, hidden))[:, group]
    labels = rng.permutation(np.resize([-1.0, 1.0], groups))[group]
    return values + 0.05 * rng.standard_normal(values.shape), labels, group


def mixed_topics(rng, groups=15, hidden=24, layers=2):
    """Each topic holds both classes, and its texts resemble each other."""
    group = np.repeat(np.arange(groups), 4)
    values = 2 * rng.standard_normal((layers, groups, hidden))[:, group]
    return values + rng.standard_normal(values.shape), np.resize([-1.0, 1.0], len(group)), group


def rare_class(rng, hidden=24, layers=2):
    return rng.standard_normal((layers, 60, hidden)), np.where(np.arange(60) < 12, 1.0, -1.0), np.arange(60)


def fitted(values, labels, group, kind="logistic", **options):
    stimuli = pd.DataFrame({"group": group})
    task = Task.of(Target("valence", labels, 0), KINDS[kind].rated, stimuli, ProbeSettings(**options))
    fit = Fit(task, KINDS[kind], (1, len(values)))
    for position, layer in enumerate(values):
        fit.record((0, position), task.predict(layer, {kind: KINDS[kind]})[kind])
    return fit


def test_near_copies_with_random_labels_probe_at_chance():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(60), 4)
    values = rng.standard_normal((4, 60, 128))[:, group] + 0.01 * rng.standard_normal((4, 240, 128))
    stimuli = pd.DataFrame({"valence": rng.permutation(np.resize([-1, 1], 60))[group], "group": group})

    grouped = es.probe(as_activations(values, stimuli), permutations=39)
    leaking = es.probe(as_activations(values, stimuli.drop(columns="group")), permutations=0)

    assert abs(grouped.score.mean() - 0.5) < 0.1
    assert grouped.p_value.min() > 0.05
    assert leaking.score.min() > 0.9


@pytest.mark.parametrize("world", [near_copies, mixed_topics, rare_class])
def test_the_null_rejects_rarely_over_all_layers(world):
    runs = (fitted(*world(np.random.default_rng(s)), permutations=19, folds=2, seed=s) for s in range(RUNS))
    assert np.mean([fit.p_values().min() <= 0.05 for fit in runs]) <= 0.08


@pytest.mark.parametrize("world", [near_copies, mixed_topics])
@pytest.mark.parametrize("kind", ["logistic", "ridge", "mlp"])
def test_the_null_has_power_for_either_kind_of_group(world, kind):
    values, labels, group = world(np.random.default_rng(0), groups=60, layers=1)
    values[..., :6] += 1.5 * labels[:, None]
    assert fitted(values, labels, group, kind).p_values().max() < 0.05


@pytest.mark.parametrize(("kind", "signal"), [("logistic", 0), ("logistic", 1.2), ("ridge", 0), ("ridge", 1)])
def test_intervals_cover_the_expected_score_on_new_texts(kind, signal):
    rated, rng = KINDS[kind].rated, np.random.default_rng(0)
    new_labels, new = np.resize([-1.0, 1.0], 500), rng.standard_normal((500, 24))
    new[:, 0] += signal * new_labels
    found = []
    for seed in range(RUNS):
        values, labels, group = near_copies(rng, groups=40, layers=1)
        values[..., 0] += signal * labels
        fit = fitted(values, labels, group, kind, permutations=0, seed=seed)
        train = ~fit.task.held_out[0]
        predicted = KINDS[kind].predict(Split(values[0, train], new, 0), labels[None, train])[0]
        fresh = np.corrcoef(predicted, new_labels)[0, 1] if rated else np.mean(predicted * new_labels > 0)
        found.append([fresh, *(bound.item() for bound in with_interval(fit.estimate, rated)[1:])])
    fresh, low, high = np.transpose(found)
    assert np.mean((low <= fresh.mean()) & (fresh.mean() <= high)) >= 0.92


@pytest.mark.parametrize("grouped", [True, False])
def test_angle_and_offset_are_unbiased_and_covered_in_many_dimensions(grouped):
    stimuli = topics() if grouped else topics().drop(columns="group")
    design = Design.of(stimuli, GeometrySettings(permutations=0))
    acts = planted([2.0] * 2 * RUNS, [2.0] * 2 * RUNS, cosine=0.5, neutral=2, hidden=200)
    blocks = [np.tensordot(design.blocks, layer, axes=1) for layer in acts.activation.values[0]]

    for statistic, truth in ((cosine, 0.5), (squared_offset, 1.0)):
        value, low, high = np.transpose([jackknife(estimates, statistic) for estimates in blocks])
        assert value.mean() == pytest.approx(truth, abs=0.05)
        assert np.mean((low <= truth) & (truth <= high)) >= 0.92
