"""Readouts and monitoring on the real server, against the local engine."""

import pytest
import tiny
import xarray as xr
from readouts import random_readout

import emosight as es

PROMPTS = ["Hi", "Say only the word yes.", "Tell me about the long walk home."]


def test_values_and_flags_are_the_local_ones(local, remote):
    readout = random_readout()
    steer = es.Steer(tiny.directions().sel(direction="valence"), layer=1, alpha=0.3)
    settings = dict(interventions=[steer], max_new_tokens=8, above={"arousal": 5}, min_tokens=2)
    for step in (
        lambda model: es.generate(model, PROMPTS, monitor=readout, **settings),
        lambda model: es.monitor(model, readout, PROMPTS, prompts="Go on."),
        lambda model: es.readout(model, readout, PROMPTS),
    ):
        xr.testing.assert_allclose(step(remote), step(local), atol=1e-3)


def test_streaming_and_stopping_are_refused_before_any_request():
    model = es.load(tiny.folder("qwen3"), remote=True)
    for options in (dict(on_token=print), dict(below=3, stop=True)):
        with pytest.raises(es.EmosightError, match="neither stream"):
            es.generate(model, PROMPTS, monitor=random_readout(), **options)
