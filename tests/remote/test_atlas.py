"""The logit lens, Ablate, Clamp and behaviour give on NDIF what they give here."""

import pandas as pd
import pytest
import tiny
import tiny_study
import xarray as xr

import emosight as es

VALENCE = tiny.directions().sel(direction="valence")


def test_lens(local, remote):
    here, there = (es.lens(model, tiny.directions(), top=4) for model in (local, remote))
    xr.testing.assert_equal(here.token, there.token)
    xr.testing.assert_allclose(here.logit, there.logit, atol=1e-4)


@pytest.mark.parametrize("within", [0, 0.05])
def test_ablate_and_clamp(local, remote, within):
    prompts = pd.DataFrame({"text": ["So good.", "So very bad."], "valence": ["positive", "negative"]})
    options = dict(scorers=tiny_study.noise, ranges="1,all", within=within, max_new_tokens=5, ordinary=2)
    here, there = (es.suppression(model, VALENCE, prompts, **options) for model in (local, remote))
    xr.testing.assert_equal(here.text, there.text)
    xr.testing.assert_allclose(here.ordinary_log_probability, there.ordinary_log_probability, atol=1e-2)
    assert (there.text != there.baseline_text).any()


def test_behaviour(local, remote):
    questions = pd.DataFrame(
        {"question": ["Is it?", "Which?"], "matching": ["Yes", "Tea"], "other": ["No", "Milk"]}
    )
    here, there = (es.behaviour(model, VALENCE, questions, controls=2) for model in (local, remote))
    for name in ("log_probability", "control_log_probability", "effect"):
        xr.testing.assert_allclose(here[name], there[name], atol=1e-3)
