"""Running a recipe again into the same folder."""

import pytest
import tiny
import xarray as xr

import emosight as es
from emosight.study.recipes.ledger import locked

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def out(recipe, tmp_path, no_report, work):
    es.run(recipe, out=tmp_path / "out")
    work.update(generated=0, rows=0)
    return tmp_path / "out"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.suffix in (".nc", ".json")}


def test_nothing_is_done_twice(recipe, out, work):
    written = {path: path.stat().st_mtime_ns for path in out.glob("*.nc") if path.stem != "verdicts"}
    es.run(recipe, out=out)
    assert work["rows"] == 0
    assert {path: path.stat().st_mtime_ns for path in written} == written


def test_a_grown_grid_generates_only_its_new_cells(recipe, out, work, tmp_path):
    grown = {"sweep.alphas": [0.2, 0.4]}
    es.run(recipe, out=out, set=grown)
    assert work["generated"] == 2 * 2
    es.run(recipe, out=out)
    es.run(recipe, out=out, set=grown)
    assert work["generated"] == 2 * 2
    es.run(recipe, out=tmp_path / "fresh", set=grown)
    xr.testing.assert_allclose(es.read(out / "effects.nc"), es.read(tmp_path / "fresh" / "effects.nc"))


def test_a_changed_setting_is_named_and_harms_nothing(recipe, out):
    before = contents(out)
    with pytest.raises(es.EmosightError, match=r"sweep\.nc .* sweep\.max_new_tokens was 3 and is now 4"):
        es.run(recipe, out=out, set={"sweep.max_new_tokens": 4})
    with pytest.raises(es.EmosightError, match="model_commit was"):
        es.run(recipe, out=out, model=tiny.folder(seed=1))
    stimuli = recipe.with_name("stimuli.csv")
    stimuli.write_text(stimuli.read_text().replace("pos hig", "glad"))
    with pytest.raises(es.EmosightError, match="stimuli was"):
        es.run(recipe, out=out)
    assert contents(out) == before


def test_overwriting_redoes_only_what_differs(recipe, out, work):
    es.run(recipe, out=out, set={"effects.confidence": 0.8}, overwrite=True)
    assert work["rows"] == 0
    assert '"confidence": 0.8' in es.read(out / "effects.nc").attrs["settings"]


def test_an_interrupted_overwrite_leaves_nothing_stale_and_resumes(recipe, out, work, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    other = tiny.folder(seed=1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(es, "score", interrupt, raising=False)
        es.run(recipe, out=out, model=other, overwrite=True)
    models = {path.stem: es.read(path).attrs["model"] for path in out.glob("*.nc")}
    assert models == dict.fromkeys(["activations", "directions", "sweep"], str(other))
    work["generated"] = 0
    es.run(recipe, out=out, model=other)
    assert (work["generated"], es.read(out / "effects.nc").attrs["model"]) == (0, str(other))


def test_a_dropped_variant_goes_only_when_told_and_takes_no_other_file(recipe, out):
    variants = {f"variants.{name}.sweep.unit": "raw" for name in ("plain", "annotated")}
    es.run(recipe, out=out, set=variants)
    (out / "annotated" / "notes.txt").write_text("mine")
    with pytest.raises(es.EmosightError, match="earlier recipe"):
        es.run(recipe, out=out)
    es.run(recipe, out=out, overwrite=True)
    assert not (out / "plain").exists()
    assert [path.name for path in (out / "annotated").iterdir()] == ["notes.txt"]


def test_a_damaged_result_is_noticed(recipe, out):
    whole = es.read(out / "scored.nc")
    es.write(whole.assign(score=whole.score * 0), out / "scored.nc")
    with pytest.raises(es.EmosightError, match="changed or damaged"):
        es.run(recipe, out=out)
    es.run(recipe, out=out, overwrite=True)
    xr.testing.assert_allclose(es.read(out / "scored.nc").score, whole.score)


def test_a_folder_of_other_work_is_refused(recipe, out, tmp_path):
    with pytest.raises(es.EmosightError, match="no part of this recipe"):
        es.run(recipe, out=out.parent, overwrite=True)
    (mine := tmp_path / "mine").mkdir()
    (mine / "report.html").write_text("mine")
    with pytest.raises(es.EmosightError, match="report.html was not made by a run"):
        es.run(recipe, out=mine)
    with pytest.raises(es.EmosightError, match="it is a file, not a folder"):
        es.run(recipe, out=mine / "report.html")
    assert (mine / "report.html").read_text() == "mine"


def test_a_second_run_on_one_folder_is_refused(recipe, tmp_path):
    with locked(tmp_path / "out"), pytest.raises(es.EmosightError, match="Another run"):
        es.run(recipe, out=tmp_path / "out")
