"""Reading a recipe, and refusing a faulty one before the model runs."""

import json
import re
import shlex
import shutil

import pytest
import tiny

import emosight as es
from emosight.engine.checkpoint import Checkpoint
from emosight.study.recipes.plan import checkpoints
from emosight.study.recipes.recipe import Recipe
from emosight.study.recipes.recipe_files import parse_change, read_tables, spell_change


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sweep.alpahs": 1}, "sweep: unknown setting 'alpahs'. Did you mean 'alphas'?"),
        ({"probes.folds": 3}, "Did you mean 'probe'?"),
        ({"variants.raw.sweep.units": "raw"}, "variants.raw.sweep: unknown setting 'units'"),
        ({"variants": {"../up": {}}}, "variants"),
        ({"sweep": 3}, "sweep: Input should be"),
        ({"models": None}, "models: Field required"),
        ({"prompts.template": "no slot"}, "where the prompt goes"),
        ({"sweep.layers": 9}, "Layer 9 is out of range"),
        ({"variants.late.sweep.layers": 9}, "[sweep] for late: Layer 9"),
        ({"extract.layers": 2}, "needs layer 1, which extract.layers leaves out"),
        ({"extract.pooling": "last"}, "needs 'mean' pooling"),
        ({"sweep.direction": "valance"}, "Did you mean 'valence'?"),
        ({"sweep.max_new_tokens": 600}, "context"),
        ({"probe.targets": "mood"}, "no column 'mood'"),
        ({"probe.folds": 7}, "Too few texts for 7 folds"),
        ({"probe.kinds": "tree"}, "Unknown kind of probe"),
        ({"score.scorers": "python:absent:rate"}, "Cannot load the scorer"),
        ({"stimuli.path": "absent.csv"}, "absent.csv"),
        ({"sweep.alphas": 0, "controls": {}}, "a dose above 0"),
        (dict.fromkeys(["sweep", "score", "effects"], False), "names no step"),
    ],
)
def test_a_fault_is_named_before_any_work(recipe, work, tmp_path, changes, message):
    with pytest.raises(es.EmosightError, match=re.escape(message)):
        es.run(recipe, out=tmp_path / "out", set=changes)
    assert work["rows"] == 0
    assert not (tmp_path / "out").exists()


def test_the_last_model_is_checked_before_the_first_runs(recipe, work, tmp_path):
    with pytest.raises(es.EmosightError, match="holds no model"):
        es.run(recipe, out=tmp_path / "out", model=[tiny.folder(), recipe.parent])
    assert work["rows"] == 0


def test_an_unknown_or_broken_recipe(tmp_path):
    with pytest.raises(es.EmosightError, match="Did you mean 'quickstart'"):
        es.run("quickstrat", dry_run=True)
    (tmp_path / "broken.toml").write_text("title = 'x'\n[sweep\n")
    with pytest.raises(es.EmosightError, match="not valid TOML.*line 2"):
        es.run(tmp_path / "broken.toml", dry_run=True)


def test_a_dry_run_counts_generations_without_weights(recipe, monkeypatch):
    monkeypatch.setattr(Checkpoint, "weights", None)
    needed = es.run(
        recipe, dry_run=True, set={"variants.wide.sweep.layers": "all", "score.scorers": "absent"}
    )
    assert needed.generations.to_dict() == {
        "activations.nc": 0,
        "sweep.nc": 2 + 2 * 2,
        "wide/sweep.nc": 2 + 2 * 2 * tiny.DEPTH,
        "total": 24,
    }


def test_paths_are_relative_to_the_recipe(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "rate.py").touch()
    (tmp_path / "r.toml").write_text(
        'models = ["mine", "lab/model"]\nvariants.a.prompts.path = "p.txt"\n'
        'score.scorers = ["python:rate.py:f", "nli:a/b@mine", "nli:a/b", "python:json:loads"]'
    )
    recipe = Recipe.parse(read_tables(tmp_path / "r.toml"))
    assert recipe.models == (str(tmp_path / "mine"), "lab/model")
    assert recipe.variants["a"].prompts.path == str(tmp_path / "p.txt")
    own = f"python:{tmp_path / 'rate.py'}:f", f"nli:a/b@{tmp_path / 'mine'}"
    assert recipe.score.scorers == (*own, "nli:a/b", "python:json:loads")


def test_models_of_one_name_get_folders_of_their_own():
    assert list(checkpoints(Recipe.parse({"models": ["a/Model", "b/model"]}))) == ["1-Model", "2-model"]
    both = Recipe.parse({"models": ["a/x", "a/y"], "revisions": ["one"]})
    assert checkpoints(both) == {"x-one": ("a/x", "one"), "y-one": ("a/y", "one")}


@pytest.mark.parametrize(
    "value", [1, 0.5, False, None, "a b", "12", "true", [0.1, "5%"], {"path": 'a "b".csv'}]
)
def test_a_change_is_spelled_as_it_is_read(value):
    assert parse_change(spell_change("key", value)) == ("key", value)


def test_the_recorded_command_gives_the_same_study(recipe, work, no_report, tmp_path):
    from click.testing import CliRunner

    from emosight.cli import main

    (prompts := tmp_path / "my prompts.txt").write_text("One.\nTwo.\nThree.\n")
    out = tmp_path / "out"
    es.run(recipe, out=out, prompts=prompts, dtype="float32", set={"sweep.alphas": (0.1, 0.3)})
    assert es.read(out / "sweep.nc").prompt.values.tolist() == ["One.", "Two.", "Three."]
    first = json.loads((out / "study.json").read_text())
    shutil.rmtree(out)
    assert CliRunner().invoke(main, shlex.split(first["command"])[1:]).exit_code == 0
    assert json.loads((out / "study.json").read_text())["recipe"] == first["recipe"]
