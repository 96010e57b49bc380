import csv
import html
import io
import json
import re

import altair as alt
import made_up
import pandas as pd
import pytest
import xarray as xr
from playwright.sync_api import expect

import emosight as es
from emosight.analysis.steering.staleness import CurrentFolder
from emosight.reporting import tables, theme
from emosight.reporting.charts import marks
from emosight.reporting.sections.blocks import Figure, Table
from emosight.reporting.sections.cells import every_cell
from emosight.reporting.sections.samples import samples

AWKWARD = '</script><img src=x onerror="alert(1)"><!-- {{ 7 * 7 }} &amp; é😀'


def figure(name, label="a"):
    rows = pd.DataFrame({"label": [label], "value": [1]})
    chart = theme.styled(alt.Chart(rows).mark_bar().encode(y="label:N", x="value:Q", tooltip="label:N"))
    return lambda folder: [Figure(name, label, label, chart)]


def words(path):
    return html.unescape(re.sub(r"(?s)<(script|style).*?</\1>|<.*?>", "", path.read_text(encoding="utf-8")))


@pytest.fixture
def folder(tmp_path, only_sections):
    only_sections()
    es.write(made_up.scored(made_up.sweep()), tmp_path / "scored.nc")
    return tmp_path


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(es.EmosightError, match="holds no results"):
        es.report(tmp_path)
    with pytest.raises(es.EmosightError, match="is not a folder"):
        es.report(tmp_path / "absent")
    assert not any(tmp_path.iterdir())


def test_results_of_two_models_are_refused_and_the_old_report_stays(folder):
    before = es.report(folder).read_bytes()
    es.write(made_up.sweep(model={"model": "another/one", "model_commit": "fedcba"}), folder / "sweep.nc")
    with pytest.raises(es.EmosightError, match="scored.nc.*sweep.nc.*made/up.*another/one"):
        es.report(folder)
    assert (folder / "report.html").read_bytes() == before


def test_a_result_under_another_ones_name_is_refused(folder):
    es.write(made_up.sweep(), folder / "effects.nc")
    with pytest.raises(es.EmosightError, match="effects.nc.*kind 'sweep'"):
        es.report(folder)


def test_methods_state_the_settings_of_the_results(folder):
    text = words(es.report(folder))
    for stated in (
        "made/up (revision 0123456789ab, 12 layers, float32).",
        "the valence direction to the block's output at layers 2, 5 and 8, at every position, with both signs",
        "doses of 0.1 and 0.4 times the layer's median residual norm",
        "up to 37 tokens for 8 prompts, given as user turns in its chat template with thinking off, by greedy",
        "at most 15% of it was a word or two said four times or more in a row",
        f"torch {made_up.sweep().attrs['torch_version']}",
        f"emosight report {folder}",
    ):
        assert stated in text
    assert "probes" not in text.partition("We studied")[2]


def test_results_without_provenance_are_reported_without_invented_settings(folder, only_sections):
    only_sections(Samples=samples)
    bare = made_up.scored(made_up.sweep()).drop_attrs().drop_vars(["direction", "coherent"])
    es.write(bare.sel(alpha=0.4, sign=[-1]), folder / "scored.nc")
    text = words(es.report(folder))
    assert "do not record which model" in text
    assert "steered layer=5 prompt=prompt 0 alpha=0.4 sign=-1" in text
    assert "greedy" not in text


def test_the_table_of_samples_passes_over_a_stronger_incoherent_cell(folder, only_sections):
    only_sections(Samples=samples)
    es.write(made_up.scored(made_up.sweep(layers=(4, 5))), folder / "scored.nc")
    text = words(es.report(folder))
    assert all(f"steered layer=4 prompt=prompt 0 alpha=0.4 sign={sign}" in text for sign in (-1, 1))


def test_stale_figures_go_and_the_users_files_stay(folder, only_sections):
    figures = folder / "figures"
    only_sections(A=figure("kept"), B=figure("stale"), C=figure("edited"))
    es.report(folder)
    assert (figures / "kept.png").read_bytes().startswith(b"\x89PNG")
    (figures / "copy.svg").write_bytes((figures / "stale.svg").read_bytes())
    (figures / "edited.svg").write_text("<svg>retouched</svg>")
    only_sections(A=figure("kept"))
    es.report(folder)
    assert {file.name for file in figures.glob("*.*g")} == {"kept.png", "kept.svg", "copy.svg", "edited.svg"}


@pytest.mark.parametrize("colour", [marks.colour("label", []), alt.Color("label:N")])
def test_a_chart_with_an_empty_legend_is_exported(folder, only_sections, colour):
    chart = theme.styled(alt.Chart(pd.DataFrame({"label": []})).mark_point().encode(color=colour))
    only_sections(Empty=lambda folder: [Figure("empty", "", "", chart)])
    es.report(folder)
    assert (folder / "figures" / "empty.png").read_bytes().startswith(b"\x89PNG")


def test_csv_has_no_formulas_and_keeps_its_numbers():
    rows = pd.DataFrame({"=name": ["=1+1", " @x", "\t-2", "+a", 'plain, "quoted"\nline'], "n": [-1.5] * 5})
    header, *body = csv.reader(io.StringIO(tables.to_csv(rows).decode("utf-8-sig")))
    assert header == ["'=name", "n"]
    assert body == [[text, "-1.5"] for text in ("'=1+1", "' @x", "'\t-2", "'+a", 'plain, "quoted"\nline')]


def test_a_long_table_says_so_and_exports_every_row(folder, only_sections, visit):
    rows = pd.DataFrame({"n": range(250), "third": [n / 3 for n in range(250)]})
    only_sections(Long=lambda folder: [Table("long", "Long", "", rows)])
    page = visit(es.report(folder))
    expect(page.locator("#long")).to_contain_text("Showing the first 100 of 250 rows")
    with page.expect_download() as download:
        page.locator("#long").get_by_role("link", name="CSV").click()
    assert download.value.suggested_filename == "long.csv"
    pd.testing.assert_frame_equal(pd.read_csv(download.value.path()), rows)


def test_text_stays_text(folder, only_sections, visit):
    text, shown = f"{AWKWARD}\x00\x1b\ud800", rf"{AWKWARD}\x00\x1b\ud800"
    only_sections(Chart=figure(text, text), Samples=samples)
    runs = made_up.sweep(prompts=[text, "b"], filler=text, model={"model": text})
    es.write(made_up.scored(runs), folder / "scored.nc")
    notes = {"title": text, "description": text, "assumptions": [text], "skipped": [text], "command": text}
    (folder / "study.json").write_text(json.dumps(notes))
    page = visit(es.report(folder))
    for place in ("h1", ".lead", "aside li", "pre", ".methods", ".prompt", ".steered .text", "td"):
        expect(page.locator(place).first).to_contain_text(shown)
    page.locator(".chart .mark-rect path").hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text(shown)
    expect(page.locator("img")).to_have_count(0)
    assert len(list((folder / "figures").glob("*.png"))) == 1


def test_a_scan_alone_is_reported_and_one_of_another_model_refused(folder, tmp_path_factory, only_sections):
    only_sections()
    scan = xr.Dataset({"slope": (("layer", "prompt"), [[1.0, 2.0]])}, {"layer": [0], "prompt": ["a", "b"]})
    alone = tmp_path_factory.mktemp("alone")
    for place in (alone, folder):
        es.write(scan.assign_attrs(model="another/one", model_commit="fedcba"), place / "scan.nc")
    assert "another/one" in words(es.report(alone))
    with pytest.raises(es.EmosightError, match="scan.nc.*another/one"):
        es.report(folder)


@pytest.mark.parametrize("step", [es.report, es.verdicts])
@pytest.mark.parametrize("name", ["probes", "controls", "atlas"])
def test_a_misnamed_result_is_refused_by_every_reader_of_a_folder(folder, step, name):
    es.write(made_up.sweep(), folder / f"{name}.nc")
    with pytest.raises(es.EmosightError, match=f"{name}.nc.*kind 'sweep'"):
        step(folder)


@pytest.mark.parametrize("content", ['{"title": "cut sho', "[]"])
@pytest.mark.parametrize("name", ["study.json", "figures/.emosight-figures"])
def test_a_damaged_record_is_named(folder, only_sections, name, content):
    only_sections()
    (folder / "figures").mkdir(exist_ok=True)
    (folder / name).write_text(content)
    with pytest.raises(es.EmosightError, match=f"{name} is damaged"):
        es.report(folder)


def test_effects_left_from_fewer_prompts_are_not_shown(folder):
    scored = es.read(folder / "scored.nc")
    scored["score"] = scored.score.where(scored.prompt != scored.prompt[-1], -0.5)
    es.write(scored, folder / "scored.nc")
    es.write(es.effects(scored.isel(prompt=slice(-1))), folder / "effects.nc")
    (table,) = every_cell(CurrentFolder(folder))
    assert sorted(table.rows.effect) == pytest.approx(sorted(es.effects(scored).effect.values.flat))
