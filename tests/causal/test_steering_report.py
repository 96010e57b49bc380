from dataclasses import replace

import pandas as pd
import pytest
import xarray as xr
from simulated import ARTEFACTS, World, as_raw, hill, save, two_axes

import emosight as es
from emosight.core.folder import StudyFolder
from emosight.reporting.charts.views import pick
from emosight.reporting.page.figures import draw
from emosight.reporting.sections.blocks import Figure
from emosight.reporting.sections.steering import sweep_checks, sweep_comparisons, sweep_effects
from emosight.reporting.sweeps.featured import featured_cell


def drawn(folder):
    sections = (sweep_effects, sweep_checks, sweep_comparisons)
    blocks = [block for section in sections for block in section(StudyFolder(folder))]
    return {block.name: draw(block.chart).svg for block in blocks if isinstance(block, Figure)}


def test_a_layer_profile_plots_the_effects_of_the_dose_asked_for():
    effects = es.effects(World().sweep())
    rows = pd.DataFrame(es.charts.layer_profile(effects, alpha=0.1).data).set_index(["layer", "sign"])
    expected = effects.sel(alpha=0.1).squeeze()
    for name in ("effect", "low", "absolute"):
        assert rows[name].to_dict() == expected[name].to_series().to_dict()
    with pytest.raises(es.EmosightError, match="no layer 3"):
        es.charts.dose_response(effects, layer=3)


def test_a_near_tie_goes_to_the_layer_that_does_most_at_its_lowest_dose():
    strengths = {6: [0.2, 0.5, 1.0], 15: [0.6, 0.95, 0.97], 20: [0.8, 0.85, 0.89], 29: [0.1, 0.2, 2.0]}
    rows = pd.DataFrame(
        {"layer": layer, "alpha": alpha, "sign": sign, "effect": sign * size, "coherence": float(size < 2)}
        for layer, sizes in strengths.items()
        for alpha, size in zip((0.1, 0.2, 0.3), sizes, strict=True)
        for sign in (-1, 1)
    )
    assert featured_cell(rows) == (15, 0.2)


def test_a_sign_without_a_window_is_named_in_the_chart_and_the_table(tmp_path):
    windows = es.windows(World(lambda layer, alpha, sign: (sign < 0) * sign * hill(layer)).sweep())
    assert windows.found.sel(sign=-1).any() and not windows.found.sel(sign=1).any()
    figure, table = sweep_checks(StudyFolder(save(tmp_path, windows=windows)))
    assert "positive (+), no window" in draw(figure.chart).svg
    assert set(table.rows.query("Dose > 0").Peak) == {"no window"}


def test_a_whole_study_is_drawn(tmp_path):
    world = ARTEFACTS["gibberish"]
    scored = world.sweep()
    results = {"scored": scored, "windows": es.windows(scored), "controls": world.controls(scored)}
    save(tmp_path, ["calibrated", "architectures"], **results)
    save(tmp_path / "raw", scored=as_raw(scored))
    svgs = drawn(tmp_path)
    assert set(svgs) == {
        *("layer_profile", "dose_response", "asymmetry", "coherence"),
        *("windows", "controls", "calibrated", "architectures"),
    }
    assert "under 90% coherent" in svgs["layer_profile"] and "random directions" in svgs["controls"]


def test_two_axes_get_cross_effects_and_agreement(tmp_path):
    folder = StudyFolder(save(tmp_path, ["independence"], scored=two_axes(prompts=12)[0]))
    (agreement,), (cross,) = sweep_checks(folder), sweep_comparisons(folder)
    assert "arousal and valence" in draw(agreement.chart).svg
    assert "steering arousal" in draw(cross.chart).svg


def test_the_smallest_sweep_is_drawn(tmp_path):
    world = replace(World(), prompts=1, layers=(10,), alphas=(0.1,), signs=(1,))
    scored = world.sweep()
    save(tmp_path, scored=scored, windows=es.windows(scored), controls=world.controls(scored))
    assert set(drawn(tmp_path)) == {"dose_response", "coherence", "controls"}


def test_a_slice_can_be_picked_from_a_result_that_is_that_slice_already():
    one = xr.Dataset({"value": ("layer", [1.0, 2.0])}, {"layer": [3, 4]}).sel(layer=4)
    assert pick(one, "layer", 4).value == 2
    with pytest.raises(es.EmosightError, match="no layer 3"):
        pick(one, "layer", 3)
