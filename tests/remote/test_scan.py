"""Scanning and tuning on the real server give what they give locally."""

import numpy as np
import pytest
import tiny
import xarray as xr

import emosight as es

PROMPTS = [f"Day {i}" for i in range(8)]
CONTRAST = {"high": ["glad", "glee"], "low": ["sad day"]}


def test_scan(remote, local, tmp_path):
    direction = tiny.directions().sel(direction="valence")
    found = es.scan(remote, direction, PROMPTS[:3], contrast=CONTRAST, out=tmp_path / "scan.nc")
    expected = es.scan(local, direction, PROMPTS[:3], contrast=CONTRAST)
    assert found.attrs["backend"].startswith("ndif")
    xr.testing.assert_allclose(found, expected, atol=0.01 * float(abs(expected.slope).max()))


@pytest.mark.filterwarnings("ignore:The setting for sign")
def test_tune(remote, local):
    options = dict(contrast=CONTRAST, alphas=[0.2, 0.6], max_new_tokens=6, ignore_eos=True)
    options |= dict(
        scorers=lambda texts: np.sin(list(map(len, texts))), max_perplexity_ratio=1e3, max_script_drift=1
    )
    found, expected = (es.tune(model, tiny.directions()[0], PROMPTS, **options) for model in (remote, local))
    answer = ["layer", "alpha", "effect", "low", "high", "coherence"]
    xr.testing.assert_allclose(found[answer], expected[answer])
    assert set(found.trial_text.values) == set(expected.trial_text.values)
