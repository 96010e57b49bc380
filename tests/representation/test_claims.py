"""Planted representations get the right verdicts, and are drawn."""

import json

import numpy as np
import pandas as pd
import pytest
from planted import as_activations, planted, topics

import emosight as es
from emosight.core.folder import StudyFolder
from emosight.reporting.sections.blocks import Figure
from emosight.reporting.sections.representation import decoding, shape, training


def judge(folder, **results):
    folder.mkdir(exist_ok=True)
    for name, result in results.items():
        es.write(result, folder / f"{name}.nc")
    found = es.verdicts(folder)
    top = found.isel(claim=found.study == "")
    return dict(zip(top.claim.values, top.verdict.values, strict=True))


def blocks(path):
    """Each block of the report by name, with its chart checked against Vega-Lite's schema."""
    found = {
        block.name: block for section in (decoding, shape, training) for block in section(StudyFolder(path))
    }
    return {name: b.chart.to_dict() if isinstance(b, Figure) else b.rows for name, b in found.items()}


def quick_probe(acts, **options):
    return es.probe(acts.drop_vars("type", errors="ignore"), permutations=19, **options)


@pytest.mark.parametrize(("valence", "arousal", "expected"), [(1, 0, "supported"), (0, 1, "contradicted")])
def test_the_earlier_axis_is_found(tmp_path, valence, arousal, expected):
    acts = planted(*([0] * late + [6] * (3 - late) for late in (valence, arousal)))
    found = judge(tmp_path, probes=quick_probe(acts))
    assert found == {
        "valence_decodable": "supported",
        "arousal_decodable": "supported",
        "arousal_earlier": expected,
    }


def test_onsets_in_one_gap_between_layers_are_not_called_equal(tmp_path):
    acts = planted((0, 6), (0, 6)).assign_coords(layer=[0, 10])
    assert judge(tmp_path, probes=quick_probe(acts))["arousal_earlier"] == "inconclusive"


def test_noise_and_a_surface_shortcut_support_nothing(tmp_path):
    stimuli = topics().assign(text=lambda s: np.where(s.valence > 0, "Yes!", "No."))
    acts = planted([6], [0], stimuli=stimuli)
    found = judge(tmp_path, probes=quick_probe(acts), geometry=es.geometry(acts, permutations=9))
    assert len(found) == 6
    assert "supported" not in found.values()


@pytest.mark.parametrize(
    ("plant", "expected"),
    [
        ({"neutral": 4}, ("supported", "supported", "supported")),
        ({"cosine": 0.7}, ("contradicted", None, "contradicted")),
        # Noise shrinks this measured cosine to about 0.3, and lifts the neutral texts off the fitted plane.
        ({"cosine": 0.6, "hidden": 1500}, ("contradicted", None, "inconclusive")),
        ({"valence": [0], "arousal": [0], "hidden": 4096}, ("inconclusive", "contradicted", "inconclusive")),
    ],
)
def test_planted_geometry(tmp_path, plant, expected):
    found = judge(tmp_path, geometry=es.geometry(planted(**plant), permutations=9))
    for claim, verdict in zip(
        ("near_orthogonal", "quadrants_separate", "neutral_distinct"), expected, strict=True
    ):
        assert verdict in (None, found[claim]), claim


def test_neutral_texts_off_centre_but_in_the_plane_are_no_state_of_their_own(tmp_path):
    acts = planted()
    acts.activation.values[..., acts.valence.values == 0, 1] -= 4
    assert judge(tmp_path, geometry=es.geometry(acts, permutations=0))["neutral_distinct"] == "contradicted"


def test_projections_are_out_of_fold():
    geometry = es.geometry(planted([0], [0], hidden=4096), permutations=0)
    assert abs((np.sign(geometry.projection) * geometry.side).mean()) < 0.15


def test_only_a_nonlinear_code_shows_a_gain(tmp_path):
    values = np.random.default_rng(0).standard_normal((1, 200, 4))
    values[..., :2] += 2 * np.sign(values[..., :2])
    stimuli = pd.DataFrame(
        {"valence": np.sign(values[0, :, 0] * values[0, :, 1]), "arousal": np.sign(values[0, :, 0])}
    )
    probes = quick_probe(as_activations(values, stimuli), kinds="logistic,rbf,mlp", folds=3)
    found = judge(tmp_path, probes=probes)

    assert (found["valence_nonlinear"], found["arousal_nonlinear"]) == ("supported", "contradicted")
    np.testing.assert_allclose(probes.gain[:, 1:], probes.score[:, 1:] - probes.score[:, 0], atol=1e-9)
    assert probes.gain_low.sel(target="valence", kind=["rbf", "mlp"]).min() > 0.15
    assert "nonlinear_gain" in blocks(tmp_path)


def test_checkpoints_follow_the_recipe(tmp_path):
    steps = {"step512": 0, "step1000": 5, "main": 5}
    for name, strength in steps.items():
        judge(
            tmp_path / f"lm-{name}", probes=quick_probe(planted([strength], [5], stimuli=topics(15)), folds=2)
        )
    notes = {"questions": ["checkpoints"], "recipe": {"models": ["lab/LM"], "revisions": list(steps)}}
    (tmp_path / "study.json").write_text(json.dumps(notes))

    found = judge(tmp_path)
    assert found["valence_emerges"] == "supported"
    assert found["arousal_emerges"] != "supported"
    assert "at lm-step1000" in es.verdicts(tmp_path).evidence.values[0]
    assert blocks(tmp_path)["checkpoints"]["layer"][0]["encoding"]["x"]["sort"] == [
        f"lm-{name}" for name in steps
    ]


@pytest.mark.parametrize(
    ("targets", "figures"),
    [("valence,arousal", {"circumplex", "emergence", "cosine"}), ("valence", {"reliability"})],
)
def test_the_report_has_each_figure_and_counts_the_classes(tmp_path, targets, figures):
    acts, options = planted(stimuli=topics(9)), {"targets": targets, "permutations": 9, "folds": 3}
    judge(tmp_path, probes=es.probe(acts, **options), geometry=es.geometry(acts, **options))
    found = blocks(tmp_path)
    assert set(found) == {"probe_accuracy", "best_probes", "transfer", "classes", "residual_norm"} | figures
    assert found["classes"].groupby("valence").Texts.sum().to_dict() == {"high": 27, "low": 27, "midpoint": 9}
