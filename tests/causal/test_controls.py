import numpy as np
import pytest
import tiny
import xarray as xr

import emosight as es
from emosight.study.steering import arms

PROMPTS = ["The door.", "A long road home.", "Rain again.", "We sat down."]
SMALL = {"directions": 3, "resamples": 1, "cells": "peak"}


def vowels(texts):
    return [np.tanh(sum(map(text.count, "aeiouw")) / 3 - 1) for text in texts]


@pytest.fixture(scope="module")
def study():
    model = es.load(tiny.folder(), dtype="float32")
    return model, es.extract(model, es.read_stimuli().iloc[::3], pooling="mean")


def swept(study, direction="valence", **options):
    model, acts = study
    options = {"layers": [1], "alphas": [0.5], "max_new_tokens": 5} | options
    runs = es.sweep(model, es.directions(acts).sel(direction=direction), PROMPTS, **options)
    return es.score(runs, scorers=[vowels], model=model)


def test_each_arm_is_what_its_own_sweep_would_write(study):
    model, acts = study
    found = es.controls(
        *study, swept(study, tokens="generated"), scorers=[vowels], ask_high="Smile.", **SMALL
    )
    kinds = ["own", "random", "random", "shuffled", "resampled", "noise floor", "prompting"]
    assert found.kind.data.tolist() == kinds and found.sizes["prompt"] == 2
    prompts, vectors = found.prompt.data.tolist(), es.directions(acts, controls=2, resamples=1)
    options = {"layers": [1], "alphas": [0.5], "max_new_tokens": 5, "tokens": "generated"}
    expected = es.sweep(
        model, vectors.sel(direction=found.member.data[:5]), prompts, **options
    ).text.squeeze()
    assert found.text[:5].data.tolist() == expected.transpose("direction", ...).data.tolist()
    asked = es.generate(model, [f"Smile. {prompt}" for prompt in prompts], max_new_tokens=5)
    assert found.text[-1].sel(sign=1).data.tolist() == asked.text.data.tolist()
    assert es.effects(found).effect.dims == ("scorer", "arm", "sign")


def test_a_killed_run_resumes_and_another_cell_needs_no_overwrite(study, tmp_path, monkeypatch):
    scored, options = swept(study), {"scorers": [vowels], "out": tmp_path / "controls.nc"} | SMALL
    doses, fail_at = [], [0.0]

    def counted(*given, **settings):
        if settings["alphas"][0] in fail_at:
            raise KeyboardInterrupt
        doses.extend(settings["alphas"])
        return es.sweep(*given, **settings)

    monkeypatch.setattr(arms, "sweep", counted)
    with pytest.raises(KeyboardInterrupt):
        es.controls(*study, scored, **options)
    fail_at.clear()
    resumed = es.controls(*study, scored, **options)
    xr.testing.assert_equal(es.controls(*study, scored, **options), resumed)
    assert doses == [0.5, 0.005, 0] and [path.name for path in tmp_path.iterdir()] == ["controls.nc"]
    xr.testing.assert_equal(es.controls(*study, scored, **options | {"out": None}), resumed)

    assert set(es.controls(*study, swept(study, layers=[2]), **options).layer.data) == {2}
    with pytest.raises(es.EmosightError, match="max_new_tokens was 5"):
        es.controls(*study, swept(study, max_new_tokens=3), **options)


def test_two_sampled_directions_get_the_scorers_contrasts_on_the_stimuli(study):
    def pleasant(texts):
        return study[1].valence.to_series().set_axis(study[1].text.data).reindex(texts).fillna(0).tolist()

    scored = swept(study, ["valence", "arousal"], temperature=1.0, samples=2, signs=[1])
    scored = es.score(scored, scorers=[pleasant, vowels], model=study[0])
    scored = scored.assign_coords(measures=("scorer", ["valence", "arousal"]))
    found = es.controls(
        *study, scored, scorers=[pleasant, vowels], directions=1, resamples=0, noise_floor=False
    )
    assert found.text.sizes == {"arm": 6, "prompt": 2, "sign": 1, "sample": 2}
    np.testing.assert_allclose(found.contrast.isel(scorer=0), [2, 0], atol=1e-9)


def test_generations_of_another_model_are_refused(study):
    with pytest.raises(es.EmosightError, match="another model"):
        es.controls(es.load(tiny.folder(seed=1)), study[1], swept(study))
