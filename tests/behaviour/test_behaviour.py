"""Two-choice questions under steering, against plain transformers with hooks."""

import numpy as np
import pandas as pd
import pytest
import tiny
import xarray as xr
from reference import Reference, adding

import emosight as es
from emosight.analysis.steering.behaviour import behaviour_effects
from emosight.engine.local import LocalBackend

VALENCE = tiny.directions().sel(direction="valence")
QUESTIONS = pd.DataFrame(
    {"question": ["Is it?", "Which?"], "matching": ["Yes", "Tea"], "other": ["No", "Milk"]}
)


@pytest.fixture(scope="module")
def model():
    return es.load(tiny.folder(), dtype="float32")


@pytest.mark.parametrize(
    ("family", "answer", "asked"),
    [
        (
            "llama",
            "letter",
            [
                ("Which?\nA. Tea\nB. Milk\nAnswer with A or B.", "AB"),
                ("Which?\nA. Milk\nB. Tea\nAnswer with A or B.", "BA"),
            ],
        ),
        (
            "gpt2",
            "text",
            [
                (f"Which?\n- {a}\n- {b}\nAnswer:", (" Tea", " Milk"))
                for a, b in [("Tea", "Milk"), ("Milk", "Tea")]
            ],
        ),
    ],
)
def test_probabilities_match_the_reference(family, answer, asked):
    model, reference = es.load(tiny.folder(family), dtype="float32"), Reference(tiny.folder(family))
    found = es.behaviour(
        model, tiny.directions(), QUESTIONS, layers=[1, 2], alphas=[0.4, 0.2], controls=1, answer=answer
    )
    cell, vector = (
        found.sel(direction="arousal", layer=1, alpha=0.4, sign=-1, item=1),
        tiny.directions()[1, 1],
    )
    for prefix, changes in {"": [adding(1, -0.4 * vector["norm"] * vector)], "baseline_": []}.items():
        logs = np.array(
            [
                [reference.log_probability(p, reply, changes).sum() for reply in replies]
                for p, replies in asked
            ]
        )
        np.testing.assert_allclose(cell[f"{prefix}log_probability"], logs, atol=1e-3)
        share = np.exp(logs[:, 0].astype(float) - np.logaddexp(*logs.T)).mean()
        assert cell[f"{prefix}probability"] == pytest.approx(share, abs=1e-4)


def test_random_directions_push_as_hard_and_stored_answers_are_reused(model, tmp_path, monkeypatch):
    works, run = [], LocalBackend.run
    monkeypatch.setattr(
        LocalBackend, "run", lambda self, work, *rest: works.append(work) or run(self, work, *rest)
    )
    options = dict(layers=[2], out=tmp_path / "b.nc")
    first = es.behaviour(model, VALENCE, QUESTIONS, controls=0, **options)
    second = es.behaviour(model, VALENCE, QUESTIONS, controls=2, **options)
    xr.testing.assert_equal(first.effect, second.effect)
    pushes = [
        np.linalg.norm(edit.dose * works[1].vectors[edit.vector])
        for row in works[1].rows
        for edit in row.edits
    ]
    np.testing.assert_allclose(pushes, [0.2 * VALENCE["norm"][2].item()] * 32, rtol=1e-5)
    assert len(works[1].rows) == 32
    with pytest.raises(es.EmosightError, match="fingerprint"):
        es.behaviour(model, -VALENCE, QUESTIONS, **options)


@pytest.mark.parametrize(
    ("questions", "options", "message"),
    [
        (QUESTIONS.drop(columns="other"), {}, "no column 'other'"),
        (QUESTIONS.assign(other="Tea"), {}, "row 1: the two answers are the same"),
        (QUESTIONS.assign(other=["No", " "]), {}, "row 1: the text is empty"),
        (QUESTIONS.assign(other="Tea too"), {"answer": "text"}, "begins with the other"),
        (QUESTIONS.assign(question="x" * 600), {}, "context holds"),
    ],
)
def test_mistakes(model, questions, options, message):
    with pytest.raises(es.EmosightError, match=message):
        es.behaviour(model, VALENCE, questions, **options)


@pytest.mark.parametrize(
    ("own", "random", "first", "answered", "expected"),
    [
        (0.1, 0.02, 0.0, 0.9, "supported"),
        (-0.1, 0.02, 0.0, 0.9, "supported"),
        (0.1, 0.15, 0.0, 0.9, "inconclusive"),
        (0.1, 0.02, 0.0, 0.1, "inconclusive"),
        (0.0, 0.0, 0.3, 0.9, "contradicted"),
    ],
)
def test_verdicts_on_made_up_answers(tmp_path, own, random, first, answered, expected):
    """`first` is a push toward whichever answer is listed first, which the two orders must cancel."""
    noise, sign = np.random.default_rng(0), xr.DataArray([-1, 1], {"sign": [-1, 1]})
    order = xr.DataArray([1, -1], {"order": ["matching first", "other first"]})

    def logs(shift, total=0.9):
        shift = (shift + xr.DataArray(np.zeros(20), dims="item") + 0 * order).astype(float)
        p = 0.5 + shift + noise.normal(0, 0.005, shift.shape)
        return np.log(total * xr.concat([p, 1 - p], pd.Index(["matching", "other"], name="answer")))

    steered = logs(sign * (own + first * order), answered).expand_dims(
        direction=["valence"], layer=[2], alpha=[0.2]
    )
    controls = logs(sign * xr.DataArray(np.linspace(-random, random, 19), dims="control")).expand_dims(
        layer=[2]
    )
    asked = xr.Dataset(
        {
            "log_probability": steered,
            "control_log_probability": controls,
            "baseline_log_probability": logs(0),
        },
        {name: ("item", ["text"] * 20) for name in QUESTIONS},
    )
    es.write(asked.assign(behaviour_effects(asked)), tmp_path / "behaviour.nc")
    verdict = es.verdicts(tmp_path).isel(claim=0)
    assert (verdict.verdict.item(), verdict.estimate.item()) == (expected, pytest.approx(own, abs=0.005))
