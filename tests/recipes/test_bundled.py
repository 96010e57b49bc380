"""Every bundled recipe, from its file to its report, on tiny random models."""

import json

import pytest
import tiny
import tiny_study
import vl_convert

import emosight as es
from emosight.engine.checkpoint import Checkpoint
from emosight.engine.local import LocalBackend
from emosight.study.recipes.recipe import Recipe
from emosight.study.recipes.recipe_files import bundled, read_tables

SWEEP = {"sweep.nc", "scored.nc", "effects.nc", "windows.nc"}
FOUND = {"activations.nc", "directions.nc"}
ORIGINAL = {"directions.nc", "sweep.nc", "scored.nc", "effects.nc"}
SMALL = {
    "probe": {"permutations": 19},
    "geometry": {"permutations": 19},
    "prompts": {"first": 2},
    "sweep": {"layers": [1, 3], "alphas": [0.2], "max_new_tokens": 3},
    "score": {"scorers": [tiny_study.NOISE]},
    "effects": {"resamples": 100},
    "windows": {"resamples": 100},
    "controls": {
        "directions": 2,
        "resamples": 0,
        "prompting": False,
        "noise_floor": False,
        "cells": ["peak"],
    },
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    # Rasterising is most of a report's time, and the report's own tests cover it.
    monkeypatch.setattr(vl_convert, "svg_to_png", lambda *_: b"")

    def run(name, models=("llama",), changes=None):
        tables = read_tables(bundled()[name])
        small = {f"{table}.{key}": v for table in SMALL if table in tables for key, v in SMALL[table].items()}
        stimuli = None if "stimuli" in tables else tiny_study.write_stimuli(tmp_path / "stimuli.csv")
        models = [tiny.folder(model) if model in tiny.FAMILIES else model for model in models]
        out = tmp_path / "out"
        report = es.run(name, out=out, model=models, stimuli=stimuli, set=small | (changes or {}))
        assert tables["title"] in report.read_text(encoding="utf-8")
        assert any((out / "figures").glob("*.svg"))
        return out

    return run


def files(folder):
    return {path.name for path in folder.glob("*.nc")} - {"verdicts.nc"}


def claims(folder):
    return set(es.read(folder / "verdicts.nc").claim.values)


@pytest.mark.parametrize("name", bundled())
def test_is_valid_as_it_stands(name):
    assert Recipe.parse(read_tables(bundled()[name])).description


def test_quickstart(run):
    out = run("quickstart")
    assert files(out) == FOUND | SWEEP | {"probes.nc", "geometry.nc", "controls.nc"}
    assert {"valence_decodable", "valence_steers"} <= claims(out)
    first = es.read(out / "sweep.nc").prompt.values[0]
    assert first == f"Continue this story in two sentences: {es.read_prompts()[0]}"
    assert json.loads((out / "study.json").read_text())["skipped"]


def test_qwen3_8b_keeps_the_original_protocol_beside_the_calibrated_one(run):
    out = run("qwen3-8b", ["qwen3"])
    assert files(out / "dose-response") == files(out / "layer-sweep") == ORIGINAL
    doses, layers = (es.read(out / name / "sweep.nc") for name in ("dose-response", "layer-sweep"))
    assert doses.prompt.values.tolist() == es.read_prompts()[:8]
    assert (doses.alpha.max(), layers.alpha.item(), layers.text.shape) == (40, 10, (tiny.DEPTH, 4, 1, 2))
    for runs, expected in [
        (doses, ("last", "raw", "input")),
        (layers, ("last", "raw", "input")),
        (es.read(out / "sweep.nc"), ("mean", "relative", "output")),
    ]:
        used = json.loads(runs.attrs["settings"])
        assert (used["directions"]["pooling"], used["sweep"]["unit"], used["sweep"]["site"]) == expected


def test_qwen3_8b_steers_layer_19_of_36():
    from emosight.core.settings.layers import resolve_layers

    recipe = Recipe.parse(read_tables(bundled()["qwen3-8b"]))
    assert resolve_layers(recipe.variants["dose-response"].sweep.layers, 36) == [19]


def test_calibrated(run):
    out = run("calibrated")
    assert files(out / "raw") == SWEEP
    assert "calibrated" in claims(out)


def test_independence(run):
    out = run("independence", changes={"score.scorers": [tiny_study.NOISE, tiny_study.OTHER_NOISE]})
    effects = es.read(out / "effects.nc")
    assert (effects.direction.values.tolist(), effects.sizes["scorer"]) == (["valence", "arousal"], 2)
    assert "independence" in claims(out)


def test_architectures_holds_one_model_at_a_time(run, monkeypatch):
    loaded, most, load, unload = set(), [], LocalBackend.load, LocalBackend.unload
    monkeypatch.setattr(
        LocalBackend, "load", lambda b: (loaded.add(b), most.append(len(loaded)), load(b))[-1]
    )
    monkeypatch.setattr(LocalBackend, "unload", lambda b: (loaded.discard(b), unload(b)))
    out = run("architectures", ["llama", "gpt2"], {"geometry": False})
    assert (max(most), loaded, files(out)) == (1, set(), set())
    for family in ("llama", "gpt2"):
        assert es.read(out / f"{family}-0" / "controls.nc").attrs["model_type"] == family
    assert "architectures" in claims(out)


def test_checkpoints_in_folders_keep_their_order(run):
    out = run("checkpoints", [tiny.folder("gpt_neox", 1), tiny.folder("gpt_neox", 0)], {"geometry": False})
    evidence = es.read(out / "verdicts.nc").sel(claim="valence_emerges").evidence.item()
    assert evidence.startswith("From gpt_neox-1 to gpt_neox-0")


def test_each_revision_reaches_the_loader(run, monkeypatch):
    seeds, find = {"step64": 0, "step512": 1}, Checkpoint.find

    def from_the_hub(name, settings):
        assert name == "lab/model"
        folder = tiny.folder("gpt_neox", seeds[settings.revision])
        return find(str(folder), settings.model_copy(update={"revision": None}))

    monkeypatch.setattr(Checkpoint, "find", from_the_hub)
    out = run("checkpoints", ["lab/model"], {"revisions": list(seeds)})
    for revision, seed in seeds.items():
        attrs = es.read(out / revision / "probes.nc").attrs
        assert (attrs["model_revision"], attrs["model"]) == (revision, str(tiny.folder("gpt_neox", seed)))


def test_nonlinear(run):
    out = run("nonlinear", changes={"extract.layers": [1], "extract.pooling": "mean"})
    assert files(out) == {"activations.nc", "probes.nc"}
    assert es.read(out / "probes.nc").kind.values.tolist() == ["logistic", "rbf", "mlp"]


def test_concept(run):
    out = run("concept", changes={"concept.scorer": tiny_study.FORMALITY})
    scored = es.read(out / "scored.nc")
    assert (scored.direction.item(), scored.scorer.item()) == ("formality", tiny_study.FORMALITY)
    assert es.read(out / "scorer_check.nc").auc == 1
    assert {"formality_decodable", "formality_steers"} <= claims(out)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"concept.scorer": tiny_study.NOISE}, "does not measure these labels"),
        ({"concept.scorer": tiny_study.FORMALITY, "concept.high": "informal"}, "runs the other way"),
    ],
)
def test_a_concepts_scorer_is_checked_before_the_model_runs(run, work, tmp_path, changes, message):
    with pytest.raises(es.EmosightError, match=message):
        run("concept", changes=changes)
    assert work["rows"] == 0
    assert not (tmp_path / "out").exists()
