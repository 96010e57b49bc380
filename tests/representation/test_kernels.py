"""The numerical kernels against scikit-learn, SciPy and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.stats.proportion import proportion_confint

from emosight.analysis.fitting.components import neutral_components
from emosight.analysis.fitting.folds import assign_folds, shuffles
from emosight.analysis.fitting.held_out import INFLATION, correlation, mean_of
from emosight.analysis.probes.kinds import KINDS, Split
from emosight.analysis.probes.linear import PENALTIES


def correlated(texts, hidden):
    """Like real activations: a few strong shared factors, one huge feature and one constant."""
    rng = np.random.default_rng(0)
    values = 2 * rng.standard_normal((texts, 4)) @ rng.standard_normal((4, hidden)) + rng.standard_normal(
        (texts, hidden)
    )
    values[:, 0], values[:, 1] = 500 * values[:, 0] + 3000, 7
    labels = np.array([values[:, 2] - 1, values[:, 3] + rng.normal(0, 3, texts), rng.normal(1, 1, texts)])
    return values[20:], values[:20], labels[:, 20:]


@pytest.mark.parametrize("shape", [(100, 600), (320, 20), (100, 80)])
def test_logistic_equals_scikit_learn(shape):
    train, test, labels = correlated(*shape)
    reference = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9, max_iter=5000))
    expected = [reference.fit(train, row > 0).decision_function(test) for row in labels]
    found = KINDS["logistic"].predict(Split(train, test, 0), np.sign(labels))
    np.testing.assert_allclose(found, expected, atol=0.05, rtol=0.01)


@pytest.mark.parametrize("shape", [(100, 600), (320, 20)])
def test_ridge_equals_scikit_learn(shape):
    train, test, labels = correlated(*shape)
    reference = make_pipeline(StandardScaler(), RidgeCV(PENALTIES * shape[1], alpha_per_target=True))
    expected = reference.fit(train, labels.T).predict(test).T
    np.testing.assert_allclose(KINDS["ridge"].predict(Split(train, test, 0), labels), expected, atol=2e-3)


def test_rbf_is_logistic_regression_on_the_exact_kernel():
    train, test, labels = correlated(100, 30)
    split = Split(train, test, 0)
    root = np.linalg.cholesky(rbf_kernel(np.vstack([split.train, split.test]).astype(float)))
    reference = LogisticRegression(C=100, tol=1e-9, max_iter=5000).fit(root[:80], labels[0] > 0)
    found = KINDS["rbf"].predict(split, np.sign(labels))[0]
    np.testing.assert_allclose(found, reference.decision_function(root[80:]), atol=0.05)


@pytest.mark.parametrize("shape", [(44, 60), (100, 12)])
def test_neutral_components_explain_half_the_variance(shape):
    values = np.random.default_rng(0).standard_normal(shape) + 5
    expected = PCA(0.5).fit(values).components_
    np.testing.assert_allclose(
        np.abs(neutral_components(values) @ expected.T), np.eye(len(expected)), atol=1e-6
    )


def test_the_variance_of_a_mean_is_cluster_robust():
    rng = np.random.default_rng(0)
    groups = rng.integers(15, size=200)
    values = rng.standard_normal(15)[groups] + rng.standard_normal(200)
    reference = sm.OLS(values, np.ones(200)).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    low, high = mean_of(values, groups).interval()
    assert high - low == pytest.approx(np.sqrt(INFLATION) * np.ptp(reference.conf_int()), rel=1e-3)


@pytest.mark.parametrize("right", [300, 400])
def test_accuracy_has_wilsons_interval(right):
    found = mean_of(1.0 * (np.arange(400) < right), np.arange(400)).share_interval()
    assert found == pytest.approx(
        proportion_confint(right / INFLATION, 400 / INFLATION, method="wilson"), abs=1e-3
    )


def test_correlation_is_pearsons():
    x, y = np.random.default_rng(0).standard_normal((2, 50))
    assert correlation(x + y, y, np.arange(50)).value == pytest.approx(stats.pearsonr(x + y, y).statistic)


def test_shuffles_keep_groups_pure_or_mixed_and_folds_balanced():
    rng = np.random.default_rng(0)
    groups = np.r_[np.repeat(np.arange(20), 3), np.repeat(np.arange(20, 30), 4)]
    labels = np.r_[np.repeat(np.resize([-1, 1], 20), 3), np.resize([-1, 1], 40)]
    fold = assign_folds(labels, groups, 2, rng)
    shuffled = labels[shuffles(labels, groups, 50, rng, fold)]

    assert all(len(set(fold[groups == group])) == 1 for group in range(30))
    assert (np.abs(shuffled[:, :60].reshape(50, 20, 3).sum(axis=2)) == 3).all()
    assert (shuffled[:, 60:].reshape(50, 10, 4).sum(axis=2) == 0).all()
    assert (shuffled[:, fold == 0].sum(axis=1) == labels[fold == 0].sum()).all()
    assert np.abs(shuffled.mean(axis=0)).max() < 0.6
