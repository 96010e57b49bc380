"""What is stored is used again wherever it still holds, and nowhere else."""

import tracemalloc

import numpy as np
import pytest
import tiny
import xarray as xr
from killing import LENGTH, PROMPTS

import emosight as es
from emosight.core import netcdf, store
from emosight.scoring.scorer import Scorer
from emosight.study import extraction
from emosight.study.steering import sweeps

BOTH = tiny.directions()
SMALL = dict(directions=BOTH[:1], prompts=PROMPTS[:2], layers=[1], alphas=[0.5], signs=[1], max_new_tokens=3)
SMALL |= dict(temperature=1.0)
FEW = dict(stimuli=PROMPTS[:2], layers=[1], pooling=["mean"])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "result.nc"


def assert_same(found, expected):
    xr.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    assert found.attrs == expected.attrs


def stored(out):
    return {path: path.stat().st_size for path in out.parent.rglob("*.nc")}


@pytest.mark.parametrize(
    ("grown", "generations", "norms"),
    [
        ({}, 0, 0),
        (dict(layers=[0, 1, 3]), 4, 2),
        (dict(alphas=[0.9, 0, 0.5]), 2, 0),
        (dict(signs=[-1, 1]), 2, 0),
        (dict(prompts=PROMPTS[2::-1]), 2, 3),
        (dict(samples=3), 8, 0),
        (dict(directions=BOTH[::-1]), 2, 0),
        (dict(directions=BOTH[0]), 0, 0),
    ],
)
def test_a_grown_sweep_writes_only_its_new_cells(model, out, batches, grown, generations, norms):
    es.sweep(model, **SMALL, out=out)
    batches.clear()
    runs = es.sweep(model, **SMALL | grown, out=out)
    assert sum(batches) == generations + norms
    assert_same(runs, es.sweep(model, **SMALL | grown))
    xr.testing.assert_identical(es.read(out), runs)
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize(
    ("grown", "texts"),
    [
        ({}, 0),
        (dict(layers=[0, 1]), 2),
        (dict(pooling=["last", "mean"]), 2),
        (dict(stimuli=[*PROMPTS[::-1], PROMPTS[0]]), 2),
        (dict(stimuli=PROMPTS[:3], layers=[1, 2]), 3),
    ],
)
def test_grown_activations_read_only_the_texts_that_lack_a_cell(model, out, batches, grown, texts):
    first = es.extract(model, **FEW, out=out)
    batches.clear()
    acts = es.extract(model, **FEW | grown, out=out)
    assert sum(batches) == texts
    assert_same(acts, es.extract(model, **FEW | grown))
    kept = acts.sel(layer=[1], pooling=["mean"]).isel(stimulus=[list(acts.text).index(t) for t in first.text])
    assert (kept.activation.values == first.activation.values).all()
    assert (kept.token_norm.values == first.token_norm.values).all()
    assert list(out.parent.iterdir()) == [out]


def test_scoring_a_grown_sweep_measures_only_the_new_texts(model, out, batches):
    small, large = es.sweep(model, **SMALL), es.sweep(model, **SMALL | dict(prompts=PROMPTS))
    counts = []
    for runs, where in ((small, out), (large, out), (large, None)):
        batches.clear()
        counts.append((es.score(runs, scorers=[LENGTH], model=model, out=where), sum(batches)))
    (_, first), (grown, second), (fresh, whole) = counts
    assert first + second == whole > first
    assert_same(grown, fresh)


@pytest.mark.parametrize(
    ("step", "small", "large"),
    [
        (es.sweep, SMALL, SMALL | dict(directions=BOTH, prompts=PROMPTS[:3], layers=[1, 2], samples=2)),
        (es.extract, FEW, dict(stimuli=PROMPTS)),
    ],
)
def test_a_smaller_grid_deletes_nothing_and_repeats_take_no_more_room(
    model, out, batches, step, small, large
):
    whole = step(model, **large, out=out)
    assert_same(step(model, **small, out=out), step(model, **small))
    batches.clear()
    step(model, **small, out=out)
    files = stored(out)
    step(model, **small, out=out, overwrite=True)
    assert stored(out) == files
    xr.testing.assert_identical(step(model, **large, out=out), whole)
    assert not batches and list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize(
    ("changed", "named"),
    [
        (dict(max_new_tokens=4), "max_new_tokens was 3, and is now 4"),
        (dict(temperature=None), "temperature was 1.0, and is now None"),
        (dict(seed=1), "seed was 0, and is now 1"),
        (dict(chat=False), "chat was True, and is now False"),
        (dict(tokens="prompt"), "tokens was 'all', and is now 'prompt'"),
        (dict(unit="raw"), "unit was 'relative', and is now 'raw'"),
        (dict(unit="raw", site="input"), "site was 'output', and is now 'input'"),
        (dict(ignore_eos=True), "ignore_eos was False, and is now True"),
        (dict(directions=tiny.directions(1)[:1]), "direction 'valence' at layer 1 was"),
        (dict(directions=BOTH[:1].assign_coords(norm=BOTH.norm * 2)), "direction 'valence' at layer 1 was"),
    ],
)
def test_a_changed_sweep_stops_and_names_the_difference(model, out, batches, changed, named):
    es.sweep(model, **SMALL, out=out)
    before = out.read_bytes()
    with pytest.raises(es.EmosightError, match=named):
        es.sweep(model, **SMALL | changed, out=out)
    assert out.read_bytes() == before
    batches.clear()
    replaced = es.sweep(model, **SMALL | changed, out=out, overwrite=True)
    assert sum(batches) == 4 + 2
    assert_same(replaced, es.sweep(model, **SMALL | changed))
    assert list(out.parent.iterdir()) == [out]


def test_a_direction_that_changed_while_out_of_the_grid_is_not_reused(model, out):
    other = SMALL | dict(directions=tiny.directions(1)[:1])
    es.sweep(model, **SMALL, out=out)
    es.sweep(model, **other | dict(layers=[2]), out=out)
    with pytest.raises(es.EmosightError, match=r"result.nc.parts holds .* at layer 1 was"):
        es.sweep(model, **other | dict(layers=[1, 2]), out=out)
    assert_same(es.sweep(model, **other, out=out, overwrite=True), es.sweep(model, **other))


@pytest.mark.parametrize(("step", "given"), [(es.sweep, SMALL), (es.extract, FEW)])
def test_a_model_is_known_by_its_weights_and_dtype_and_not_by_its_folder(
    tmp_path, model, out, batches, step, given
):
    step(model, **given, out=out)
    batches.clear()
    step(es.load(tiny.save(tmp_path / "model")), **given, out=out)
    assert not batches
    with pytest.raises(es.EmosightError, match="dtype was 'float32', and is now 'bfloat16'"):
        step(es.load(tmp_path / "model", dtype="bfloat16"), **given, out=out)
    retrained = es.load(tiny.save(tmp_path / "model", seed=1))
    with pytest.raises(es.EmosightError, match="model_commit was"):
        step(retrained, **given, out=out)
    assert_same(step(retrained, **given, out=out, overwrite=True), step(retrained, **given))


def test_each_stored_file_is_read_once(model, out, monkeypatch):
    es.sweep(model, **SMALL | dict(layers=[1, 2]), out=out)
    es.sweep(model, **SMALL | dict(layers=[1, 3]), out=out)
    before, opened = stored(out), []
    monkeypatch.setattr(store, "read", lambda file: opened.append(file) or es.read(file))
    es.sweep(model, **SMALL | dict(layers=[0, 1, 2]), out=out)
    assert len(before) > 1 and sorted(opened) == sorted(before)


def test_any_text_survives_among_the_parts(model, out):
    grid = SMALL | dict(prompts=["nul\0", "=1+1 \u2028 ü", "[1, 2]"], layers=[1, 2])
    whole = es.sweep(model, **grid)
    es.sweep(model, **grid | dict(layers=[1]), out=out)
    es.sweep(model, **grid | dict(layers=[2]), out=out)
    out.unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweeps, "texts_of", None)
        assert_same(es.sweep(model, **grid, out=out), whole)


def test_a_changed_template_or_scorer_is_named(model, out):
    es.extract(model, **FEW, out=out)
    with pytest.raises(es.EmosightError, match="chat was False, and is now True"):
        es.extract(model, **FEW, chat=True, out=out)
    runs = es.sweep(model, **SMALL)
    with pytest.raises(es.EmosightError, match=r"another kind of result \(activations\)"):
        es.score(runs, scorers=[LENGTH], model=model, out=out)
    es.score(runs, scorers=[LENGTH], model=model, out=out, overwrite=True)
    with pytest.raises(es.EmosightError, match="scorer 'length' was '1', and is now '2'"):
        es.score(runs, scorers=[Scorer("length", LENGTH.rating, version="2")], model=model, out=out)


def test_a_result_that_was_rearranged_and_written_back_is_not_misread(model, out):
    grid = SMALL | dict(layers=[1, 2], signs=[-1, 1], samples=2)
    runs = es.sweep(model, **grid, out=out)
    es.write(runs.isel(sample=[1], layer=0).transpose(), out)
    assert_same(es.sweep(model, **grid, out=out), runs)
    es.write(es.extract(model, PROMPTS).transpose(), out)
    with pytest.raises(es.EmosightError, match="rearranged"):
        es.extract(model, PROMPTS, out=out)


def test_streamed_activations_equal_those_in_memory(model, out, batches, monkeypatch):
    texts = [f"Text {i % 17}" for i in range(20)]
    monkeypatch.setattr(extraction, "_STREAM_ABOVE_BYTES", 0)
    monkeypatch.setattr(netcdf, "LAZY_BYTES", 5000)
    es.extract(model, texts[:9], layers=[0, 1, 3], pooling="mean", out=out)
    assert_same(es.extract(model, texts, out=out), es.extract(model, texts))
    with xr.open_dataset(out) as plain:
        np.testing.assert_allclose(
            plain.activation, es.extract(model, texts).activation, rtol=1e-4, atol=1e-5
        )


def test_streamed_activations_are_never_all_in_memory(tmp_path, out, batches, monkeypatch):
    wide = es.load(tiny.save(tmp_path / "wide", hidden_size=4096))
    texts = [f"{i}" for i in range(128)]
    monkeypatch.setattr(extraction, "_STREAM_ABOVE_BYTES", 2**21)
    monkeypatch.setattr(netcdf, "LAZY_BYTES", 2**21)
    es.extract(wide, texts[:1], out=out)
    for _ in ("computing", "reusing"):
        tracemalloc.start()
        acts = es.extract(wide, texts, out=out)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert acts.activation.nbytes == 2**24 and peak < 2**24 / 2
