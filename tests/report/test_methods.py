"""The methods paragraph, against what the results were made with."""

import shutil
from pathlib import Path

import made_up
import numpy as np
import pytest
import xarray as xr

import emosight as es
from emosight.core.folder import RESULTS, StudyFolder
from emosight.core.provenance import FORMAT, stamp
from emosight.reporting.methods import paragraph
from emosight.reporting.page.contents import present

SAMPLES = {file.stem: file for file in (Path(__file__).parents[1] / f"stored/format-{FORMAT}").rglob("*.nc")}
# As tests/stored/make_samples.py ran each step.
STATED = {
    "activations": "We used 30 stimulus texts. They form 6 groups",
    "probes": "The labels for valence gave 12 high and 12 low texts; 6 at the midpoint",
    "directions": "the mean-difference method with mean pooling",
    "geometry": "(5 folds, mean pooling, 19 label shuffles)",
    "readout": "Readouts of valence and arousal were ridge regressions",
    "monitored": "each token of 2 existing texts",
    "scan": "We scanned the valence direction at layers 1 and 2 on 2 prompts",
    "tune": "on 4 prompts, and each sign's winner was measured on 4 others",
    "sweep": "are bundled with emosight; each was worded as “Continue this story in two sentences: …”.",
    "scored": "scored from −1 to 1 by python:tiny_study:noise",
    "effects": "Its 95% interval is a t interval over prompts",
    "windows": "A causal window is",
    "controls": "On 3 prompts held out from the choice of cells, steering was compared with 2 random",
    "ratings": "from 1 (very negative) to 7 (very positive)",
    "stories": "each of 5 bundled topics for each of 4 emotions, and for 4 neutral texts",
    "atlas": "50% of the variance of 4 neutral texts",
    "atlas_profile": "directions, one at a time, at layer 1, with both signs, at a dose of 0.2 times",
    "suppression": "over layers 1-2. The model wrote up to 3 tokens for 4 positive and 4 negative prompts",
    "behaviour": "2 two-choice questions",
}


def methods(path, **results):
    for name, result in results.items():
        es.write(result, path / f"{name}.nc")
    folder = StudyFolder(path)
    return paragraph(folder, present(folder))


@pytest.mark.parametrize("name", RESULTS)
def test_each_result_by_itself_is_described(tmp_path, name):
    shutil.copy(SAMPLES[name], tmp_path)
    text = methods(tmp_path)
    assert STATED[name] in text
    assert not any(slip in text for slip in ("None", " ,", " .", "..", "{", "[", "xarray"))


def test_what_steps_share_is_said_again_only_where_it_differs(tmp_path):
    for name in RESULTS:
        shutil.copy(SAMPLES[name], tmp_path)
    text = methods(tmp_path)
    assert all(text.count(STATED[name]) == 1 for name in ("probes", "scored"))
    # Between the atlas's profile and the sweep comes the search, which had a limit of its own.
    assert [part.split()[0] for part in text.split("unsteered model was at most ")[1:]] == ["4", "1e+09", "4"]


@pytest.fixture
def acts():
    ratings, outlook = np.repeat([1.5, 4, 5, 6, 9, np.nan], [5, 4, 3, 2, 6, 1]), ["dim", "bright", "dim"] * 7
    values = np.random.default_rng(0).normal(size=(1, 1, len(ratings), 4))
    return xr.Dataset(
        {"activation": (("pooling", "layer", "stimulus", "hidden"), values)},
        {
            "pooling": ["mean"],
            "layer": [0],
            "valence": ("stimulus", ratings),
            "outlook": ("stimulus", outlook),
        },
        {"midpoint": '{"valence": 5}'},
    )


def test_each_steps_midpoint_and_class_sizes_are_stated(tmp_path, acts):
    probes, vectors = es.probe(acts, permutations=0), es.directions(acts, midpoint=4)
    text = methods(tmp_path, activations=acts, probes=probes, directions=vectors)
    assert "(from 1.5 to 9) were split at 5, which gave 8 high and 9 low texts; 4 at the midpoint" in text
    assert "were split at 4, which gave 11 high and 5 low texts; 5 at the midpoint" in text


def test_the_high_label_of_a_concept_is_named(tmp_path, acts):
    text = methods(
        tmp_path, activations=acts, directions=es.directions(acts, targets="outlook", high="bright")
    )
    assert "outlook gave 7 high (“bright”) and 14 low texts." in text


def test_activations_that_have_changed_since_lend_the_probes_no_midpoint(tmp_path, acts):
    probes = es.probe(acts, permutations=0)
    text = methods(tmp_path, activations=acts.assign_attrs(midpoint='{"valence": 4}'), probes=probes)
    assert "8 high and 9 low" in text and "split at" not in text


def test_ratings_that_were_only_regressed_on_have_no_classes(tmp_path, acts):
    acts = acts.drop_attrs()
    probes = es.probe(acts, kinds="ridge", permutations=0)
    assert " low texts" not in methods(tmp_path, activations=acts, probes=probes)
    (tmp_path / "activations.nc").unlink()
    assert " low texts" not in methods(tmp_path)


def test_thresholds_and_interventions_of_a_monitored_run_are_stated(tmp_path):
    found = es.read(SAMPLES["monitored"])
    wrote = dict(max_new_tokens=8, chat=False, interventions=["Ablate(valence)"])
    watched = dict(window=4, below={"valence": 2.7}, above=3.5, min_tokens=6, stop=True)
    text = methods(tmp_path, monitored=stamp(found, "monitored", {}, generate=wrote, monitor=watched))
    for stated in (
        "under Ablate(valence).",
        "last 4 tokens",
        "below 2.7 for valence.",
        "above 3.5 for valence.",
    ):
        assert stated in text


def test_a_users_own_prompts_are_not_called_bundled(tmp_path):
    assert "bundled" not in methods(tmp_path, sweep=made_up.sweep(prompts=[es.read_prompts()[0], "Mine."]))
