"""Kills, Ctrl-C, a full disk, damaged files, and two runs at once."""

import os
import resource
import signal
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
import tiny
import xarray as xr
from killing import BATCH_ROWS, GRID, PROMPTS, Trial

import emosight as es
from emosight.core.store import Store

TEXTS = [f"Text {i}" for i in range(40)]


def sweep(model, **where):
    return es.sweep(model, tiny.directions()[0], PROMPTS, **GRID | where)


@contextmanager
def before_storing(batch, action):
    """Call `action` when that batch, counted from 1, is done and not yet stored."""
    count = iter(range(1, 1000))

    def add(self, part, real=Store.add):
        if next(count) == batch:
            action()
        real(self, part)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "add", add)
        yield


def press_ctrl_c():
    raise KeyboardInterrupt


@pytest.mark.parametrize("step", ["extract", "sweep", "score"])
def test_a_killed_step_ends_the_same_and_redoes_at_most_one_batch(tmp_path, step):
    Trial(step, tmp_path).kill_and_resume(np.random.default_rng(len(step)))


def test_after_ctrl_c_the_same_process_goes_on(model, tmp_path, batches):
    out = tmp_path / "sweep.nc"
    with before_storing(3, press_ctrl_c), pytest.raises(KeyboardInterrupt):
        sweep(model, out=out)
    assert not out.exists()
    with pytest.raises(es.EmosightError, match="sweep.nc.parts holds .* seed was 0"):
        sweep(model, out=out, seed=1)
    runs = sweep(model, out=out)
    assert sum(batches) == 36 + len(PROMPTS) + BATCH_ROWS
    xr.testing.assert_identical(runs, sweep(model))


def test_an_interrupted_overwrite_keeps_the_old_result_and_its_own_work(model, tmp_path, batches):
    out = tmp_path / "sweep.nc"
    old = sweep(model, out=out)
    with before_storing(3, press_ctrl_c), pytest.raises(KeyboardInterrupt):
        sweep(model, out=out, seed=1, overwrite=True)
    xr.testing.assert_identical(es.read(out), old)
    batches.clear()
    new = sweep(model, out=out, seed=1, overwrite=True)
    assert sum(batches) == 36 + len(PROMPTS) - 2 * BATCH_ROWS
    xr.testing.assert_identical(new, sweep(model, seed=1))


def test_a_second_run_on_one_output_is_refused_and_harms_nothing(model, tmp_path, batches):
    out, refusals = tmp_path / "acts.nc", []

    def second_run():
        with pytest.raises(es.EmosightError, match="Another run is writing") as refusal:
            es.extract(model, TEXTS, chat=True, out=out, overwrite=True)
        refusals.append(refusal)

    with before_storing(2, second_run):
        acts = es.extract(model, TEXTS, out=out)
    assert refusals
    xr.testing.assert_identical(acts, es.extract(model, TEXTS))


def test_a_result_held_open_neither_blocks_a_rerun_nor_changes(model, tmp_path):
    out = tmp_path / "acts.nc"
    first = es.extract(model, TEXTS[:2], out=out)
    with xr.open_dataset(out) as held:
        assert es.extract(model, TEXTS[:5], out=out).sizes["stimulus"] == 5
        assert es.read(out).sizes["stimulus"] == 5
        np.testing.assert_array_equal(held.activation, first.activation)


def test_a_damaged_part_is_named_and_overwrite_redoes_it_alone(model, tmp_path, batches):
    out = tmp_path / "acts.nc"
    with before_storing(4, press_ctrl_c), pytest.raises(KeyboardInterrupt):
        es.extract(model, TEXTS, out=out)
    os.truncate(part := next(tmp_path.rglob("part-*")), 3000)
    with pytest.raises(es.EmosightError, match=f"{part.name} is truncated"):
        es.extract(model, TEXTS, out=out)
    batches.clear()
    acts = es.extract(model, TEXTS, out=out, overwrite=True)
    assert sum(batches) == len(TEXTS) - 2 * BATCH_ROWS
    xr.testing.assert_allclose(acts, es.extract(model, TEXTS), rtol=1e-4, atol=1e-5)


def test_an_output_that_is_not_ours_is_refused_before_any_work(model, tmp_path, batches):
    (tmp_path / "notes.nc").write_text("my notes")
    os.mkfifo(tmp_path / "pipe")
    refused = {
        "notes.nc": "not a netCDF file",
        "notes.nc/a.nc": "Cannot write",
        "pipe": "regular",
        ".": "a folder",
    }
    for name, message in refused.items():
        with pytest.raises(es.EmosightError, match=message):
            es.extract(model, TEXTS, out=tmp_path / name)
    assert not batches and sorted(path.name for path in tmp_path.iterdir()) == ["notes.nc", "pipe"]


@pytest.fixture(params=["tmpfs", "file size limit"])
def disk(request, tmp_path):
    """Gives a block within which `tmp_path` has room for that many bytes."""

    def mount(options):
        return subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", tmp_path], capture_output=True)

    @contextmanager
    def small_disk(size):
        mount(f"remount,size={size}").check_returncode()
        yield
        mount("remount,size=10m").check_returncode()

    @contextmanager
    def small_files(size):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
        resource.setrlimit(resource.RLIMIT_FSIZE, (size // 2, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    if request.param != "tmpfs":
        yield small_files
    elif mount("size=10m").returncode:
        pytest.skip("needs the right to mount a tmpfs")
    else:
        yield small_disk
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize(
    ("room", "redone"), [(30_000, BATCH_ROWS), (110_000, 0)], ids=["a batch", "the result"]
)
def test_after_a_full_disk_the_same_call_finishes(model, tmp_path, batches, disk, room, redone, capsys):
    out = tmp_path / "acts.nc"
    with disk(room), pytest.raises(es.EmosightError, match="Cannot write .*(No space left|File too large)"):
        es.extract(model, TEXTS, out=out)
    assert not out.exists() and not list(tmp_path.rglob("*.tmp"))
    acts = es.extract(model, TEXTS, out=out)
    assert sum(batches) == len(TEXTS) + redone
    xr.testing.assert_identical(acts, es.extract(model, TEXTS))
