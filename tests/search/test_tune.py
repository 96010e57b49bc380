import warnings

import numpy as np
import pandas as pd
import pytest
import tiny
import xarray as xr
from click.testing import CliRunner

import emosight as es
from emosight.analysis.steering.halving import winners
from emosight.cli import main
from emosight.core.folder import StudyFolder
from emosight.core.settings.search import TuneSettings
from emosight.engine.model import Model
from emosight.engine.work import Generate
from emosight.reporting.sections.search import choosing_a_layer
from emosight.study.search import trials
from emosight.study.search.tuning import races_of

PROMPTS = [f"Day {i}" for i in range(9)]
GATE = dict(max_perplexity_ratio=1e3, max_repetition=1, max_script_drift=1)
GRID = dict(alphas=[0.2, 0.6], max_new_tokens=6, ignore_eos=True)
ALPHAS = (0.1, 0.2, 0.4, 0.8)


def lengths(texts):
    return [np.sin(len(text)) for text in texts]


@pytest.fixture(scope="module")
def model():
    return es.load(tiny.folder(), dtype="float32", device="cpu")


def tune(model, prompts=PROMPTS, **options):
    return es.tune(model, tiny.directions()[0], prompts, **{"scorers": lengths} | GRID | GATE | options)


@pytest.fixture(scope="module")
def tuned(model):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return tune(model)


@pytest.fixture
def written(monkeypatch):
    """The number of rows in each piece of work that generates."""
    counts, run = [], Model.run

    def counting(self, work, *args, **options):
        for rows, results in run(self, work, *args, **options):
            yield rows, results
            counts.append(len(rows) * isinstance(work, Generate))

    monkeypatch.setattr(Model, "run", counting)
    return counts


def race(truth, breaks, prompts, seed=0):
    """Search 30 layers whose effects are known, led by a scan that is off by three layers."""
    random, asked = np.random.default_rng(seed), set()

    def measure(rows):
        asked.update(rows.itertuples(index=False))
        scores = truth(rows.layer, rows.dose) + random.normal(0, 0.1, len(rows))
        return rows.assign(score=scores, baseline_score=0.0, coherent=~breaks(rows))

    slopes = pd.Series(np.exp(-(((np.arange(30) - 15) / 8) ** 2)))
    judging = max(prompts // 3, 4)
    baselines = pd.Series(0.0, map(str, range(prompts - judging)))
    chosen = winners(races_of(slopes, baselines, judging, TuneSettings(alphas=ALPHAS)), measure)
    return chosen, (len(asked) + prompts + 2 * judging) / (prompts * (1 + 30 * 2 * len(ALPHAS)))


def peaked(layer, dose):
    return 2 * dose * np.exp(-(((layer - 18) / 6) ** 2))


@pytest.mark.parametrize("prompts", [8, 13, 100])
def test_a_planted_peak_is_found_within_the_budget(prompts):
    chosen, share = race(peaked, lambda rows: (rows.dose > 0.5) | (rows.dose < -0.3), prompts)
    assert chosen.dose.tolist() == [-0.2, 0.4]
    assert (peaked(chosen.layer, 1) >= 0.85 * peaked(18, 1)).all()
    assert share <= 0.15


def test_a_dose_that_only_late_layers_bear_wins_though_the_scan_ranks_them_low():
    chosen, share = race(lambda _, dose: dose, lambda rows: (rows.dose.abs() > 0.5) & (rows.layer < 26), 16)
    assert chosen.dose.tolist() == [-0.8, 0.8]
    assert share <= 0.15


def test_cells_that_break_on_the_last_prompts_give_way():
    chosen, _ = race(peaked, lambda rows: (rows.dose.abs() > 0.1) & (rows.prompt.astype(int) > 16), 30)
    assert chosen.dose.tolist() == [-0.1, 0.1]


def test_no_coherent_cell_is_an_error():
    with pytest.raises(es.EmosightError, match=r"toward sign \+1.*below 0.1"):
        race(peaked, lambda rows: rows.dose > 0, 8)


def test_the_effect_is_a_sweeps_on_the_held_out_prompts(model, tuned):
    judging = tuned.prompt[tuned.held_out].values
    scored = es.score(
        es.sweep(model, tiny.directions()[0], judging, **GRID), scorers=lengths, model=model, **GATE
    )
    cells = scored.sel(layer=tuned.layer, alpha=tuned.alpha, sign=tuned.sign).squeeze("scorer")
    change = (cells.score - cells.baseline_score).where(cells.coherent, 0)
    np.testing.assert_allclose(tuned.effect, change.mean("prompt"))
    assert tuned.effect.dims == ("sign",)
    assert ((tuned.low < tuned.effect) & (tuned.effect < tuned.high)).all()


def test_held_out_prompts_meet_only_the_winners(tuned):
    judging = tuned.prompt[tuned.held_out].values
    seen = tuned.isel(trial=tuned.trial_prompt.isin(judging))
    winning = {*zip(tuned.layer.values, (tuned.sign * tuned.alpha).values, strict=True)}
    assert {*zip(seen.trial_layer.values, seen.trial_dose.values, strict=True)} == winning | {(-1, 0)}
    assert len(judging) == 4
    assert not tuned.scanned_prompt.isin(judging).any()


@pytest.mark.filterwarnings("ignore:The setting for sign")
def test_text_that_breaks_on_a_held_out_prompt_draws_a_warning(model, tuned, monkeypatch):
    fragile = tuned.prompt[tuned.held_out].values[0]

    def breaking(runs, score=trials.score, **options):
        return score(runs, **options).assign(coherent=runs.prompt != fragile)

    monkeypatch.setattr(trials, "score", breaking)
    with pytest.warns(UserWarning, match=r"sign \+1 .* only 75% of the held-out"):
        tune(model, signs=1)


def test_a_held_out_effect_of_the_wrong_sign_draws_a_warning(model):
    options = dict(layers=[1], alphas=[0.6], max_new_tokens=6, ignore_eos=True)
    unsteered = set(es.sweep(model, tiny.directions()[0], PROMPTS, **options).baseline_text.values)
    with pytest.warns(UserWarning) as caught:
        found = tune(model, scorers=lambda texts: [text not in unsteered for text in texts], **options)
    assert (found.effect > 0).all()
    (message,) = (str(warning.message) for warning in caught if "did not move" in str(warning.message))
    assert "sign -1" in message and f"{found.effect.sel(sign=-1).item():+.2g}" in message


@pytest.mark.filterwarnings("ignore:The setting for sign")
def test_an_interrupted_search_goes_on(model, tuned, written, monkeypatch, tmp_path):
    out, score = tmp_path / "tune.nc", trials.score

    def interrupted(runs, **options):
        if runs.sizes["trial"] > len(PROMPTS):
            raise KeyboardInterrupt
        return score(runs, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trials, "score", interrupted)
        tune(model, out=out)
    xr.testing.assert_allclose(tune(model, out=out), tuned)
    xr.testing.assert_identical(tune(model, out=out), es.read(out))
    assert sum(written) == tuned.generations == tuned.sizes["trial"]
    assert tuned.grid_generations == len(PROMPTS) * (1 + tiny.DEPTH * 2 * 2)
    with pytest.raises(es.EmosightError, match="max_new_tokens was 6"):
        tune(model, out=out, max_new_tokens=5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompts": PROMPTS[:7]}, "at least 8 distinct prompts"),
        ({"alphas": [0]}, "alphas"),
        ({"signs": [0]}, "signs are -1 and 1"),
        ({"scorers": "nope:x"}, "Unknown kind of scorer"),
    ],
)
def test_faults_are_named_before_any_work(model, written, options, message):
    with pytest.raises(es.EmosightError, match=message):
        tune(model, **options)
    assert not written


def test_the_commands_fill_a_section_of_the_report(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    es.write(tiny.directions(), "directions.nc")
    (tmp_path / "prompts.txt").write_text("\n".join(PROMPTS))
    (tmp_path / "level_scorer.py").write_text("def level(texts):\n    return [len(t) / 100 for t in texts]\n")
    given = ["directions.nc", "--model", model.name, "--dtype=float32", "--prompts=prompts.txt"]
    given += ["--high", "yes, please", "--low", "no"]
    tuning = [
        "--scorer=python:level_scorer:level",
        "--signs=1",
        "--alphas=0.1",
        "--max-new-tokens=6",
        "--ignore-eos",
    ]
    tuning += [f"--{name.replace('_', '-')}={value}" for name, value in GATE.items()]
    for words in (["scan", *given, "-o", "scan.nc"], ["tune", *given, *tuning, "-o", "tune.nc"]):
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    expected = es.scan(model, tiny.directions()[0], PROMPTS, contrast=("yes, please", "no"))
    xr.testing.assert_allclose(es.read("scan.nc"), expected)

    scan, table, cells = choosing_a_layer(StudyFolder(tmp_path))
    np.testing.assert_allclose(scan.chart.data.slope, expected.slope.mean("prompt"))
    assert table.rows["Layer"].tolist() == es.read("tune.nc").layer.values.tolist()
    assert cells.chart.data.prompts.max() == 5
