import numpy as np
import pytest
import xarray as xr
from scipy import stats
from simulated import World, bimodal, hill, nothing
from statsmodels.stats.weightstats import DescrStatsW

import emosight as es
from emosight.analysis.steering.agreement import correlations
from emosight.analysis.steering.resampling import corrected_p, draw_interval, mean_interval, resampled_means
from emosight.core.settings.causal import EffectSettings


def by_prompt(values):
    return xr.DataArray(values, dims=("cell", "prompt")[-np.ndim(values) :])


@pytest.mark.parametrize("prompts", [4, 9])
def test_corrected_p_equals_scipys_exact_max_t(prompts):
    values = np.random.default_rng(0).normal(np.linspace(0, 2, 5)[:, None], 1, (5, prompts))
    null = stats.permutation_test(
        (np.ones(prompts),),
        lambda signs: np.abs(stats.ttest_1samp(values * signs, 0, axis=1).statistic).max(),
        permutation_type="samples",
    ).null_distribution
    observed = np.abs(stats.ttest_1samp(values, 0, axis=1).statistic)
    expected = (null >= observed[:, None] - 1e-9).mean(axis=1)
    np.testing.assert_allclose(corrected_p(by_prompt(values), EffectSettings()), expected)


def test_with_many_prompts_the_kernels_match_the_textbook():
    values = np.random.default_rng(0).normal(0.1, 1, 400)
    settings = EffectSettings(resamples=5000)
    interval = mean_interval(by_prompt(values), 0.9)
    np.testing.assert_allclose(
        [interval.low, interval.high], DescrStatsW(values).tconfint_mean(0.1), atol=1e-3
    )
    drawn = draw_interval(resampled_means(by_prompt(values), settings), 400, 0.95)
    reference = stats.bootstrap((values,), np.mean, method="percentile", rng=0).confidence_interval
    np.testing.assert_allclose([drawn.low, drawn.high], reference, atol=0.006)
    assert corrected_p(by_prompt(values), settings) == pytest.approx(
        stats.ttest_1samp(values, 0).pvalue, abs=0.02
    )


def test_an_effect_is_the_mean_paired_change_and_incoherent_texts_count_as_none():
    score = xr.DataArray([[0.2, 0.9], [-0.8, -0.9], [-0.1, np.nan]], {"prompt": list("abc"), "sign": [-1, 1]})
    scored = xr.Dataset({"score": score, "baseline_score": ("prompt", [0.5, -0.5, 0.2])})
    scored["coherent"] = (score.dims, [[True, True], [True, False], [True, True]])
    found = es.effects(scored)
    np.testing.assert_allclose(found.effect, [-0.3, 0.4 / 3])
    np.testing.assert_allclose(found.coherence, [1, 1 / 3])
    np.testing.assert_allclose(found.absolute, found.effect + 0.2 / 3)
    np.testing.assert_allclose([found.odd, found.even], [1.3 / 6, -0.5 / 6])
    assert not found.significant.any()


def test_samples_of_a_prompt_do_not_count_as_prompts():
    scored = World(prompts=8).sweep()
    repeated = scored.expand_dims(sample=5)
    xr.testing.assert_allclose(es.effects(repeated), es.effects(scored))


def test_dose_zero_has_no_effect_and_no_doubt():
    scored = World(alphas=(0, 0.1), scorer=bimodal).sweep()
    scored["score"] = scored.score.where(scored.alpha > 0, scored.baseline_score)
    found = es.effects(scored).sel(alpha=0)
    assert not (found[["effect", "low", "high", "significant"]].to_dataarray() != 0).any()


@pytest.mark.parametrize("scorer", [np.tanh, bimodal])
def test_sweeps_without_an_effect_seldom_have_a_significant_cell(scorer):
    sweeps = [
        World(nothing, scorer=scorer, baseline=-0.15, prompts=400, layers=(1, 2)).sweep(i) for i in range(8)
    ]
    changes = np.concatenate([(s.score - s.baseline_score).transpose("prompt", ...) for s in sweeps])
    settings = EffectSettings(resamples=400)
    alarms = [
        (corrected_p(by_prompt(study.T), settings) <= 0.05).any() for study in changes.reshape(200, 16, -1)
    ]
    assert np.mean(alarms) <= 0.075


@pytest.mark.parametrize("prompts", [8, 16])
@pytest.mark.parametrize("flips", [0.03, 0.1, 0.2, 0.5])
def test_intervals_cover_when_a_few_prompts_flip_from_one_end_to_the_other(prompts, flips):
    flipped = np.random.default_rng(0).random((3000, prompts)) < flips
    scored = xr.Dataset(
        {"score": by_prompt(2.0 * flipped - 1), "baseline_score": by_prompt(-np.ones(prompts))}
    )
    found = es.effects(scored, resamples=100)
    assert ((found.low <= 2 * flips) & (2 * flips <= found.high)).mean() >= 0.92


def test_no_interval_leaves_the_possible_range():
    found = es.effects(World(prompts=2, scorer=bimodal).sweep())
    for prefix, limit in {"": 2, "even_": 2, "odd_": 1, "absolute_": 1, "baseline_": 1}.items():
        assert (found[f"{prefix}low"].min(), found[f"{prefix}high"].max()) == (-limit, limit)


def test_a_planted_window_is_found_with_its_edges():
    found = es.windows(World(scorer=lambda latent: latent, prompts=100).sweep()).sel(alpha=0.2)
    half_width = 4 * np.sqrt(2 * np.log(2))
    assert hill(10 + half_width) == pytest.approx(0.5)
    for name, truth in {"peak": 10, "start": 10 - half_width, "width": 2 * half_width}.items():
        assert ((found[f"{name}_low"] <= truth) & (truth <= found[f"{name}_high"])).all()
        assert (found[f"{name}_high"] - found[f"{name}_low"] <= 4).all()
    np.testing.assert_allclose(found.width_depth, found.width / 23)
    assert not (found.start_is_bound | found.end_is_bound).any()


def test_an_edge_beside_gibberish_is_a_bound_and_no_effect_has_no_window():
    world = World(broken=lambda layer, alpha, sign: (sign > 0) * (layer > 12))
    found = es.windows(world.sweep()).sel(alpha=0.2).squeeze()
    assert found.end_is_bound.data.tolist() == [False, True]
    assert (found.end.sel(sign=1), found.end_high.sel(sign=1)) == (12, 23)
    assert es.windows(World(nothing).sweep()).width.isnull().all()


def test_scorers_agreement_is_pearsons_r_over_coherent_texts():
    world = World(broken=lambda *cell: 0.3)
    scored = world.sweep()[["score", "baseline_score", "coherent"]].drop_vars("measures")
    other = scored.assign(score=scored.score**3).assign_coords(scorer=["other"])
    both = xr.concat([scored, other], "scorer", data_vars="minimal")
    kept = scored.score.data[0][scored.coherent.data]
    found = correlations(both).sel(scorer="sentiment", other="other")
    assert found.estimate == pytest.approx(stats.pearsonr(kept, kept**3).statistic)
    assert found.low < found.estimate < found.high


def test_unscored_generations_are_refused():
    with pytest.raises(es.EmosightError, match="Expected a scored sweep"):
        es.effects(xr.Dataset({"text": ("prompt", ["a"])}))
