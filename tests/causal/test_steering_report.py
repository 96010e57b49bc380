from dataclasses import replace

import pandas as pd
import pytest
from simulated import ARTEFACTS, World, as_raw, save, two_axes

import emosight as es
from emosight.core.folder import StudyFolder
from emosight.reporting.figures import draw
from emosight.reporting.sections.blocks import Figure
from emosight.reporting.sections.steering import sweep_checks, sweep_comparisons, sweep_effects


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
