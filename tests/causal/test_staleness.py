"""Results that a user left beside a newer sweep do not speak for it."""

import json

import pytest
import xarray as xr
from simulated import World, nothing, save

import emosight as es
from emosight.analysis.steering.staleness import CurrentFolder

WORLD = World()
SCORED = WORLD.sweep()
CONTROLS = WORLD.controls(SCORED)


def made_with(data, **sweep):
    return data.assign_attrs(settings=json.dumps({"sweep": sweep}))


@pytest.mark.parametrize("step", [es.effects, es.windows])
def test_effects_and_windows_follow_the_scores_with_their_own_settings(tmp_path, step):
    name = step.__name__
    save(tmp_path / "sub", scored=SCORED, **{name: step(World(nothing).sweep(), confidence=0.8)})
    xr.testing.assert_allclose(
        CurrentFolder(tmp_path).children["sub"].get(name), step(SCORED, confidence=0.8)
    )


@pytest.mark.parametrize(
    "newer",
    [WORLD.sweep(1), made_with(SCORED, tokens="prompt"), SCORED.assign_coords(prompt=SCORED.prompt + "!")],
    ids=["scores", "settings", "prompts"],
)
def test_controls_of_another_sweep_support_nothing(tmp_path, newer):
    save(tmp_path, scored=newer, controls=made_with(CONTROLS, tokens="all"))
    with pytest.warns(UserWarning, match="controls.nc was made from another sweep"):
        assert "supported" not in es.verdicts(tmp_path).verdict


def test_controls_outlive_a_grown_grid(tmp_path):
    older = WORLD.controls(SCORED.isel(layer=slice(8), prompt=slice(40)))
    save(tmp_path, scored=made_with(SCORED, layers=[1, 2]), controls=made_with(older, layers=[1]))
    assert CurrentFolder(tmp_path).get("controls") is not None
