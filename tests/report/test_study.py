"""The report of a whole study, with every section."""

import json
import shutil
import subprocess
import sys

import made_up
import numpy as np
import pytest
import xarray as xr
from playwright.sync_api import expect

import emosight as es
from emosight.core.inputs.stimuli import stimulus_coords
from emosight.core.provenance import stamp

LAYERS = [2, 5, 8]
NOTES = {
    "title": "A planted study",
    "assumptions": ["Decoding was greedy."],
    "skipped": ["Control directions."],
    "command": "emosight run planted.toml -o planted",
    "recipe": {"stimuli": None},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Valence and arousal are absent from the first layer, and plain in the others."""
    folder, stimuli = tmp_path_factory.mktemp("study"), es.read_stimuli()
    values = np.random.default_rng(0).normal(size=(1, len(LAYERS), len(stimuli), 8))
    values[:, 1:, :, :2] += 8 * stimuli[["valence", "arousal"]].to_numpy()
    acts = xr.Dataset(
        {"activation": (("pooling", "layer", "stimulus", "hidden"), values)},
        {
            "pooling": ["mean"],
            "layer": LAYERS,
            "norm": ("layer", [3.0, 9.0, 10.0]),
            **stimulus_coords(stimuli),
        },
    )
    acts, scored = stamp(acts, "activations", made_up.MODEL), made_up.scored(made_up.sweep())
    results = {
        "probes": es.probe(acts, permutations=19),
        "geometry": es.geometry(acts, permutations=19),
        "scored": scored,
        "effects": es.effects(scored),
    }
    for name, result in results.items():
        es.write(result, folder / f"{name}.nc")
    (folder / "study.json").write_text(json.dumps(NOTES))
    build = "import sys, emosight; emosight.report(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", build, folder], check=True)
    return folder


def test_verdicts_come_first_methods_last_and_every_chart_fits_a_phone(study, visit):
    page, verdicts = visit(study / "report.html", width=390), es.verdicts(study)
    headings = page.locator("h2").all_text_contents()
    assert (headings[:2], headings[-1]) == (["Verdicts", "Explorer"], "Methods")
    assert verdicts.sizes["claim"]
    expect(page.locator(".verdicts strong")).to_have_text(verdicts.statement.values.tolist())
    expect(page.locator(".badge")).to_have_text(verdicts.verdict.values.tolist())
    expect(page.locator("aside li")).to_have_text(NOTES["assumptions"] + NOTES["skipped"])
    expect(page.locator("pre")).to_have_text(NOTES["command"])
    expect(page.locator(".methods")).to_contain_text("model-labelled")
    expect(page.locator(".methods")).to_contain_text("a null of 19 label permutations")

    stems = page.locator("figure[id]:has(.chart)").evaluate_all("all => all.map(figure => figure.id)")
    exported = [file.name for file in (study / "figures").glob("*.*g")]
    assert sorted(exported) == sorted(f"{stem}.{kind}" for stem in stems for kind in ("png", "svg"))
    expect(page.locator(".chart > svg")).to_have_count(len(stems) + 1, timeout=60_000)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for chart in page.locator(".chart > svg").all():
        assert chart.locator(".role-axis-title text").count() >= 2
        assert chart.evaluate("svg => svg.clientWidth / svg.viewBox.baseVal.width") > 0.7  # still legible


def test_several_models_verdicts_stand_side_by_side(study, tmp_path, visit, only_sections):
    only_sections()
    for name in "abcd":
        (tmp_path / name).mkdir()
        shutil.copy(study / "probes.nc", tmp_path / name)
    shutil.copy(study / "scored.nc", tmp_path / "c")
    page, verdicts = visit(es.report(tmp_path)), es.verdicts(tmp_path).to_dataframe()
    expect(page.locator(".overview th")).to_have_text(["Claim", *"abcd"])
    for statement, rows in verdicts.groupby("statement"):
        outcomes = dict(zip(rows.study, rows.verdict, strict=True))
        row = page.locator(".overview tr", has=page.get_by_text(statement, exact=True))
        expect(row.locator("td")).to_have_text([statement, *(outcomes.get(name, "–") for name in "abcd")])
    evidence = page.locator("#verdicts details").last.locator("li").first
    expect(evidence).to_be_hidden()
    page.locator("#verdicts summary").last.click()
    expect(evidence).to_be_visible()


def test_the_slider_moves_the_circumplex_and_a_hover_reads_a_stimulus(study, visit):
    page, geometry = visit(study / "report.html"), es.read(study / "geometry.nc")
    figure = page.locator(".circumplex")
    figure.scroll_into_view_if_needed()
    dots = figure.locator(".role-mark.mark-symbol path")
    for position, labels in [(0, "real"), (2, "shuffled"), (2, "real")]:
        figure.get_by_role("slider").fill(str(position))
        figure.get_by_label(f"{labels} labels").last.check()
        expect(figure.locator(".role-title-text")).to_have_text(f"Layer {LAYERS[position]}, {labels} labels")
        drawn = dict(dots.evaluate_all("all => all.map(dot => [dot.__data__.datum.text, dot.__data__.x])"))
        true = geometry.projection.sel(labels=labels, target="valence").isel(layer=position)
        assert np.corrcoef([drawn[text] for text in true.text.values], true)[0, 1] > 0.99
    dots.last.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text(geometry.text.values[-1])


@pytest.mark.parametrize("notes", [{"recipe": {"stimuli": {"path": "mine.csv"}}}, {}])
def test_a_users_own_stimuli_are_not_called_model_labelled(study, tmp_path, only_sections, notes):
    only_sections()
    geometry = es.read(study / "geometry.nc")
    es.write(geometry.assign_coords(text=geometry.text + " Mine."), tmp_path / "geometry.nc")
    (tmp_path / "study.json").write_text(json.dumps(notes))
    page = es.report(tmp_path).read_text(encoding="utf-8")
    assert "We used 144 stimulus texts." in page
    assert "model-labelled" not in page
