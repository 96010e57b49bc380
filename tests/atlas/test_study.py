"""The atlas, suppression and behaviour from their recipes and commands, and the profile's verdicts."""

import numpy as np
import pytest
import tiny
import tiny_study
import vl_convert
import xarray as xr
from click.testing import CliRunner

import emosight as es
from emosight.analysis.atlas.profile import MEAN_DIFFERENCE
from emosight.cli import main

NOISE = tiny_study.NOISE


@pytest.fixture(autouse=True)
def no_rasters(monkeypatch):
    monkeypatch.setattr(vl_convert, "svg_to_png", lambda *_: b"")


def emosight(*words):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def figures(folder):
    return {file.stem for file in (folder / "figures").glob("*.svg")}


def test_atlas_recipe_and_commands(tmp_path):
    small = {
        "stories": {
            "emotions": "joy,fear,calm,anger",
            "topics": 2,
            "neutral": 3,
            "max_new_tokens": 6,
            "ignore_eos": True,
        },
        "atlas": {"layers": [1], "permutations": 19},
        "prompts.first": 2,
        "atlas_profile": {"scorers": NOISE, "max_new_tokens": 2},
    }
    es.run("atlas", model=tiny.folder(), set=small, out=tmp_path)
    assert figures(tmp_path) == {
        f"atlas_{n}" for n in ("map", "alignment", "similarity", "accuracy", "ratings", "profile")
    }
    assert {"atlas_identifies", "atlas_valence"} <= set(es.read(tmp_path / "verdicts.nc").claim.values)
    atlas, profile = es.read(tmp_path / "atlas.nc"), es.read(tmp_path / "atlas_profile.nc")
    along = atlas.alignment.sel(layer=2, axis="valence").to_series()
    assert profile.direction.values.tolist() == [MEAN_DIFFERENCE, along.idxmax(), along.idxmin()]
    assert repr(atlas.token.sel(direction="joy").values[0]) in emosight(
        "lens", tmp_path / "atlas.nc", "--direction", "joy", "--layers", 2
    )
    emosight("atlas", tmp_path / "stories.nc", "--layers", 1, "-o", tmp_path / "again.nc")
    xr.testing.assert_allclose(es.read(tmp_path / "again.nc").vector, atlas.vector)


def test_own_texts_take_the_place_of_stories(tmp_path, monkeypatch):
    monkeypatch.setattr(es, "report", lambda folder: None, raising=False)
    rows = [
        f"{emotion} text {i} {emotion[::-1] * i},{emotion}"
        for emotion in ("x", "yy", "zed", "neutral")
        for i in (1, 5)
    ]
    (table := tmp_path / "texts.csv").write_text("\n".join(["text,emotion", *rows]))
    options = dict(model=tiny.folder(), stimuli=table, set={"atlas_profile": False, "atlas.layers": [2]})
    assert es.run("atlas", dry_run=True, **options).generations.sum() == 0
    es.run("atlas", out=tmp_path / "out", **options)
    assert es.read(tmp_path / "out" / "atlas.nc").direction.values.tolist() == ["x", "yy", "zed"]


def test_suppression_recipe_and_command(tmp_path):
    small = {
        "directions.controls": 1,
        "prompts.first": 4,
        "suppression": {"scorers": NOISE, "max_new_tokens": 2, "ordinary": 2},
    }
    stimuli, out = tiny_study.write_stimuli(tmp_path / "stimuli.csv"), tmp_path / "out"
    es.run("suppression", model=tiny.folder(), stimuli=stimuli, set=small, out=out)
    assert figures(out) >= {"suppression", "suppression_cost"}
    (tmp_path / "p.csv").write_text("Prompt,Valence\nGood.,positive\nFine.,neutral\nBad.,negative\n")
    flags = [
        "--range",
        "1-2",
        "--scorer",
        NOISE,
        "--max-new-tokens",
        2,
        "--ordinary",
        2,
        "--prompts",
        tmp_path / "p.csv",
    ]
    assert "Affect removed" in emosight("suppression", out / "directions.nc", *flags, "-o", tmp_path / "s.nc")
    found = es.read(tmp_path / "s.nc")
    assert (found.kind.values.tolist(), found.prompt_sign.values.tolist()) == (
        ["own", "shuffled", "random"],
        [1, -1],
    )


def test_behaviour_recipe_and_command(tmp_path):
    (questions := tmp_path / "q.csv").write_text("question,matching,other\nIs it?,Yes,No\nHow many?,7,8\n")
    stimuli, out = tiny_study.write_stimuli(tmp_path / "stimuli.csv"), tmp_path / "out"
    small = {"behaviour.path": str(questions), "behaviour.controls": 1}
    es.run("behaviour", model=tiny.folder(), stimuli=stimuli, set=small, out=out)
    assert "behaviour_1" in figures(out)
    emosight(
        "behaviour", out / "directions.nc", "--questions", questions, "--controls", 0, "-o", tmp_path / "b.nc"
    )
    xr.testing.assert_allclose(
        es.read(tmp_path / "b.nc").effect, es.read(out / "behaviour.nc").effect, atol=1e-3
    )


@pytest.mark.parametrize(
    ("recipe", "changes", "message"),
    [
        ("atlas", {"atlas_profile.emotions": "jolly"}, "Unknown emotion 'jolly'"),
        ("atlas", {"atlas.layers": [1]}, "atlas.layers leaves out"),
        ("suppression", {"suppression.ranges": "2-9"}, "out of range"),
        ("behaviour", {"behaviour.direction": "valance"}, "Did you mean 'valence'"),
    ],
)
def test_a_recipes_mistakes_are_found_without_weights(recipe, changes, message):
    small = {"stories.emotions": "joy,fear,calm"} if recipe == "atlas" else {}
    with pytest.raises(es.EmosightError, match=message):
        es.run(recipe, model=tiny.folder(), set=small | changes, dry_run=True)


def test_profiles_are_alike_only_where_they_were_made_so(tmp_path):
    hill = np.array([0, 0.1, 0.4, 0.6, 0.4, 0.1])
    profiles = np.array([hill, -hill / 2, 0.6 - hill, 0 * hill])
    noise = np.random.default_rng(0).normal(0, 0.1, (1, 4, 6, 20, 1, 2))
    coords = {"scorer": ["s"], "direction": [MEAN_DIFFERENCE, "grief", "awe", "calm"], "layer": range(6)}
    coords |= {"prompt": list(map(str, range(20))), "alpha": [0.2], "sign": [-1, 1]}
    score = xr.DataArray(profiles[..., None, None, None] * [-1, 1] + noise, coords)
    scored = xr.Dataset({"score": score, "baseline_score": (("scorer", "prompt"), np.zeros((1, 20)))})
    es.write(scored.assign_coords(toward=("direction", [1, -1, 1, 1])), tmp_path / "atlas_profile.nc")
    assert es.verdicts(tmp_path).verdict.to_series().to_dict() == {
        "grief_profile": "supported",
        "awe_profile": "contradicted",
        "calm_profile": "inconclusive",
    }
