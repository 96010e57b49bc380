from itertools import permutations

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import emosight as es
from emosight.analysis.ratings.agreement import correlation, krippendorff_alpha
from emosight.core.folder import StudyFolder
from emosight.core.settings.causal import EffectSettings
from emosight.reporting.sections.ratings import human_ratings

GRID = {
    "layer": [2, 4, 6],
    "prompt": [f"prompt {i}" for i in range(12)],
    "alpha": [0, 0.1, 0.2],
    "sign": [-1, 1],
}


def sweep(**more):
    """Each text ends in its true feeling, which the first scorer knows and the second does not."""
    random, coords = np.random.default_rng(0), GRID | more
    blank = xr.DataArray(np.zeros([len(values) for values in coords.values()]), coords)
    start = blank.isel({dim: 0 for dim in coords if dim not in ("prompt", "sample")}, drop=True)
    baseline = start + random.uniform(-0.3, 0.3, start.shape)
    feeling = blank + baseline + blank.sign * 0.4 + random.uniform(-0.2, 0.2, blank.shape)
    scored = xr.Dataset({"coherent": blank == 0}, {"scorer": ["exact", "noise"]})
    for prefix, values in (("", feeling), ("baseline_", baseline)):
        words = ["".join(random.choice(list("abcdefghij"), 20)) for _ in range(values.size)]
        texts = [f"={word} {value}" for word, value in zip(words, values.values.flat, strict=True)]
        scored[f"{prefix}text"] = values.copy(data=np.reshape(np.array(texts, dtype=object), values.shape))
        noise = values.copy(data=random.uniform(-1, 1, values.shape))
        scored[f"{prefix}score"] = xr.concat([values, noise], "scorer")
    return scored


def load(path):
    return pd.read_excel(path) if path.suffix == ".xlsx" else pd.read_csv(path)


def filled(sheet, path, edit=lambda rows: rows, **style):
    rows = load(sheet)
    rows[rows.columns[-1]] = 4 + 3 * rows.text.str.split().str[-1].astype(float)
    edit(rows).to_csv(path, index=False, **style)
    return path


def test_the_sample_is_balanced_paired_blind_and_shuffled(tmp_path):
    scored = sweep()
    rows = load(es.rating_sheet(scored, tmp_path / "s.xlsx", pairs=24))
    assert list(rows) == ["id", "prompt", "text", "rating from 1 (very negative) to 7 (very positive)"]
    assert rows.id.str.fullmatch("[a-z]{12}").all()
    drawn = scored.text.isin(rows.text.to_numpy())
    assert (drawn.sum("prompt") == 2 * (scored.alpha > 0)).all()
    assert (drawn.sum(["layer", "alpha"]) == 1).all()
    is_baseline = rows.text.isin(scored.baseline_text.values)
    assert is_baseline.sum() == 12
    assert abs(np.corrcoef(is_baseline, rows.index)[0, 1]) < 0.4


def test_the_sample_can_be_narrowed_and_never_exceeds_the_sweep(tmp_path):
    scored = sweep()
    rows = load(es.rating_sheet(scored, tmp_path / "s.xlsx", layers="3-5", alphas=0.2, pairs=500))
    assert sorted(rows.text) == sorted(
        [*scored.text.sel(layer=4, alpha=0.2).values.flat, *scored.baseline_text.values]
    )
    with pytest.raises(es.EmosightError, match="no layer 5. Choose from: 2, 4, 6"):
        es.rating_sheet(scored, tmp_path / "t.xlsx", layers=5)
    with pytest.raises(es.EmosightError, match="may hold ratings"):
        es.rating_sheet(scored, tmp_path / "s.xlsx")
    with pytest.raises(es.EmosightError, match="low and high ends"):
        es.rating_sheet(scored.assign_coords(direction="formality"), tmp_path / "t.xlsx")


def test_texts_stay_text(tmp_path):
    scored = sweep()
    scored["baseline_text"][:] = "@SUM(1)\x1b\0\ud800"
    cells = [row[2] for row in openpyxl.load_workbook(es.rating_sheet(scored, tmp_path / "s.xlsx")).active]
    assert {cell.data_type for cell in cells} == {"s"}
    assert r"@SUM(1)\x1b\x00\ud800" in [cell.value for cell in cells]
    assert load(es.rating_sheet(scored, tmp_path / "s.csv")).text.str.startswith("'").all()


@pytest.mark.parametrize("more", [{}, {"direction": ["valence", "arousal"], "sample": [0, 1]}])
def test_raters_who_see_the_truth_give_its_effect(tmp_path, more):
    scored = sweep(**more)
    scored["coherent"].loc[{"layer": 6, "alpha": 0.2}] = False
    sheet = es.rating_sheet(scored, tmp_path / "s.csv", pairs=96)
    first = filled(sheet, tmp_path / "a.csv")
    second = filled(
        sheet, tmp_path / "b.csv", lambda rows: rows[:9:-1].rename(columns=str.upper), sep=";", decimal=","
    )
    result = es.ratings(scored, [first, second])
    drawn = scored.text.isin(load(sheet).text.str[1:].to_numpy())
    change = (scored.score - scored.baseline_score).where(scored.coherent, 0).where(drawn)
    expected = change.mean({"layer", "alpha", "sample"} & {*change.dims}).mean("prompt")
    assert abs(result.scorer_effect - expected).max() < 1e-9
    assert abs(result.effect - expected.sel(scorer="exact")).max() < 1e-9
    assert result.effect.size == expected.size / 2
    assert ((result.low * result.sign > 0) & (result.high * result.sign > 0)).all()
    assert [result.rater_agreement, result.scorer_agreement[0]] == pytest.approx([1, 1])
    assert abs(result.scorer_agreement[1]) < 0.3
    es.write(result, tmp_path / "ratings.nc")
    xr.testing.assert_identical(es.read(tmp_path / "ratings.nc"), result)
    figure, table = human_ratings(StudyFolder(tmp_path))
    assert figure.chart.to_dict()
    assert table.rows.Agreement.tolist() == [result.rater_agreement, *result.scorer_agreement]


def test_a_sheet_from_a_selection_matches_the_whole_and_one_rater_agrees_with_nobody(tmp_path):
    scored = sweep().assign_coords(direction="valence")
    sheet = filled(es.rating_sheet(scored.sel(layer=4, alpha=0.2), tmp_path / "s.xlsx"), tmp_path / "a.csv")
    result = es.ratings(scored, sheet)
    xr.testing.assert_allclose(result.effect, es.ratings(scored.sel(layer=4, scorer="exact"), sheet).effect)
    assert result.n_prompts.values.tolist() == [12, 12]
    assert np.isnan([result.rater_agreement, result.rater_agreement_low]).all()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda rows: rows.assign(id=["zzz", *rows.id[1:]]),
            r"a\.csv, row 2: the id 'zzz' is not in this sweep",
        ),
        (lambda rows: pd.concat([rows[:1], rows]), "row 3: .* also in row 2"),
        (lambda rows: rows.assign(id=sorted(rows.id)), "one column sorted"),
        (lambda rows: rows.assign(**{rows.columns[-1]: 8}), "row 2: ratings run from 1 to 7"),
        (lambda rows: rows.assign(**{rows.columns[-1]: "good"}), "row 2: .*'good' is not one"),
        (lambda rows: rows.assign(**{rows.columns[-1]: ""}), "no ratings yet"),
        (lambda rows: rows.rename(columns={rows.columns[-1]: "rating"}), "Keep the heading"),
        (lambda rows: rows[:1], "together with its baseline"),
    ],
)
def test_a_spoilt_sheet_is_refused(tmp_path, edit, message):
    sheet = filled(es.rating_sheet(sweep(), tmp_path / "s.csv", pairs=10), tmp_path / "a.csv", edit)
    with pytest.raises(es.EmosightError, match=message):
        es.ratings(sweep(), sheet)


def test_agreement_equals_its_definition():
    random = np.random.default_rng(0)
    values = random.integers(1, 5, (30, 1)) + random.integers(0, 4, (30, 3))
    given = pd.DataFrame(np.where(random.random(values.shape) < 0.3, np.nan, values))
    prompts = pd.Series(np.arange(30) // 3)
    units = [unit for row in given.to_numpy() if len(unit := row[~np.isnan(row)]) > 1]
    pooled = np.concatenate(units)
    observed = sum((a - b) ** 2 / (len(unit) - 1) for unit in units for a, b in permutations(unit, 2)) / len(
        pooled
    )
    by_chance = np.mean([(a - b) ** 2 for a, b in permutations(pooled, 2)])
    assert krippendorff_alpha(given, prompts, EffectSettings()).estimate == pytest.approx(
        1 - observed / by_chance
    )
    both = given[[0, 1]].dropna()
    r = correlation(given[0], given[1], prompts, EffectSettings())
    assert r.low < r.estimate.item() == pytest.approx(stats.pearsonr(both[0], both[1]).statistic)
