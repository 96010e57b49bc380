import numpy as np
import pytest
import xarray as xr

from emosight.analysis.steering.coherence import coherence, repetition, script_drift, stutter
from emosight.core.settings.scoring import ScoreSettings

FLUENT = "The rain had stopped by the time I reached the bridge, and the lamps were coming on."
LOOP = "I was in the middle of the night. " * 3
BABBLE = "Enjoy the " + "gift of the " * 3 + "guided " * 6


def judge(texts, baselines=(FLUENT,), perplexity=3.0, baseline_perplexity=2.0, prompt="Go on.", **settings):
    """Whether each text passes, as a steered text of the first prompt."""
    count = len(baselines)
    runs = xr.Dataset(
        {
            "text": (("prompt", "alpha"), np.array([texts] * count, object)),
            "perplexity": (("prompt", "alpha"), np.broadcast_to(perplexity, (count, len(texts)))),
            "baseline_text": ("prompt", np.array(baselines, object)),
            "baseline_perplexity": ("prompt", np.broadcast_to(baseline_perplexity, count)),
        },
        {"prompt": [f"{prompt} {number}" for number in range(count)]},
    )
    return coherence(runs, ScoreSettings(**settings)).coherent.values[0].tolist()


def test_the_measures_on_worked_examples():
    assert repetition("abcdefghij" * 2) == pytest.approx(3 / 13)
    assert repetition("short") == repetition(FLUENT) == stutter(FLUENT) == stutter(LOOP) == 0
    assert stutter("ha" * 50) == 1 and stutter("Nooooo!") == 5 / 64
    assert script_drift("café да", "plain") == pytest.approx(2 / 6)


def test_each_kind_of_broken_text_fails():
    texts = [FLUENT, "Wow!!!!", "", " ... \n", LOOP, BABBLE, "Это совсем другой язык.", FLUENT]
    assert judge(texts, perplexity=[11, 3, np.nan, 3, 3, 3, 3, 13]) == [True, True] + [False] * 6


def test_thresholds_are_settings():
    loose = {"max_repetition": 1, "max_stutter": 1, "max_script_drift": 1, "max_perplexity_ratio": 10}
    assert all(judge([LOOP, BABBLE, "Это другой язык."], perplexity=29, **loose))


def test_a_model_that_loops_unsteered_may_loop_but_not_babble():
    texts = [LOOP, BABBLE, LOOP * 4]
    assert judge(texts, [LOOP]) == judge(texts, [FLUENT, LOOP, LOOP]) == [True, False, False]
    assert judge([LOOP], [FLUENT, FLUENT, FLUENT, LOOP]) == [False]


def test_the_perplexity_limit_rises_with_the_baselines():
    for baselines in ([20, 2, 2], [2, 20, 20]):
        assert judge([FLUENT] * 2, [FLUENT] * 3, [79, 81], baselines) == [True, False]


def test_other_scripts_are_judged_by_their_own_prompt():
    texts = ["雨がやんで、ランプがともり始めた。", "私は家に帰りました。" * 4, "家" * 30, FLUENT]
    assert judge(texts, ["私は歩いた。"], prompt="続けて") == [True, False, False, False]
