import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import example, given, settings
from hypothesis import strategies as st

import emosight as es
from emosight.core import netcdf
from emosight.core.files import replacing
from emosight.core.provenance import FORMAT, stamp

ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("\0\ud800\ufdd0/ 0"), max_size=12)
ANY_ATTRIBUTE = ANY_TEXT | st.booleans() | st.none() | st.integers() | st.floats() | st.lists(st.integers())


def result(fill=1.0):
    data = xr.Dataset(
        {
            "score": (("layer", "prompt"), np.full((3, 2), fill, dtype="float32")),
            "coherent": ("prompt", [True, False]),
            "text": ("prompt", ["Ça va 🙂\n", ""]),
        },
        {"layer": [0, 4, 8], "prompt": ["None", "007"], "direction": "valence", "chat": True},
    )
    return stamp(data, "scored", {"model": "tiny"})


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(ANY_TEXT, max_size=4), ANY_TEXT, ANY_ATTRIBUTE, st.booleans())
@example(["a\0", "\0", "", "\ufdd00000", "\ufdd0json:1", "\ud83d\ude00"], "a/b", {"a": None}, False)
@example(["x"], "long " * 100, "", True)
@example(["x"], "e\u0301", 2**70, True)
def test_anything_survives_the_round_trip(tmp_path_factory, texts, name, attribute, as_array):
    column = ("row", np.array(texts, dtype=object))
    data = xr.Dataset(
        {"text": (*column, {"note": attribute})},
        {"row": column, name: column, "one": np.array(name, dtype=object)},
        {"note": attribute},
    )
    data = data.text if as_array else data
    path = tmp_path_factory.getbasetemp() / "any.nc"
    es.write(data, path)
    back = es.read(path)
    xr.testing.assert_identical(back, data)
    assert back[name].values.tolist() == texts
    assert type(back.attrs["note"]) is type(attribute)


def test_plain_xarray_shows_the_same(tmp_path):
    es.write(result(), tmp_path / "new" / "folder" / "r.nc")
    for reader in (xr.load_dataset, es.read):
        back = reader(tmp_path / "new" / "folder" / "r.nc")
        xr.testing.assert_identical(back, result())
        assert (back.score.dtype, back.coherent.dtype) == ("float32", bool)


def test_columns_of_a_frame_survive(tmp_path):
    frame = pd.DataFrame({"word": ["a", None], "when": pd.to_datetime(["2024-01-02", None]), "n": [1, 2]})
    es.write(frame.to_xarray(), tmp_path / "r.nc")
    xr.testing.assert_identical(es.read(tmp_path / "r.nc"), frame.to_xarray())


@pytest.mark.parametrize("name", ["vector", None])
@pytest.mark.parametrize("writer", [es.write, xr.DataArray.to_netcdf])
def test_an_array_comes_back_as_one(tmp_path, name, writer):
    vector = xr.DataArray(
        np.eye(2), {"layer": [0, 1], "norm": ("layer", [3.0, 4.0])}, ("layer", "hidden"), name
    )
    for array in (vector, stamp(vector, "directions", {})):
        writer(array, tmp_path / "d.nc")
        xr.testing.assert_identical(es.read(tmp_path / "d.nc"), array)


def test_each_kind_of_bad_file_is_named(tmp_path):
    path = tmp_path / "r.nc"
    es.write(result(), path)
    whole = path.read_bytes()
    for size in (0, 3, 8, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(es.EmosightError, match="truncated"):
            es.read(path)
    path.write_text("text,valence\n")
    with pytest.raises(es.EmosightError, match="not a netCDF file"):
        es.read(path)
    xr.Dataset({"rain": ("lat", [1.0])}).to_netcdf(path)
    with pytest.raises(es.EmosightError, match="another program"):
        es.read(path)
    es.write(result().assign_attrs(emosight_format=FORMAT + 1), path)
    with pytest.raises(es.EmosightError, match="newer emosight"):
        es.read(path)
    with pytest.raises(es.EmosightError, match="No such file"):
        es.read(tmp_path / "absent.nc")


@pytest.mark.parametrize("lazy_bytes", [2**30, 20])
def test_a_held_result_neither_blocks_nor_follows_a_rerun(tmp_path, monkeypatch, lazy_bytes):
    monkeypatch.setattr(netcdf, "LAZY_BYTES", lazy_bytes)
    path = tmp_path / "r.nc"
    es.write(result(1), path)
    with xr.open_dataset(path):
        es.read(path)
        held = es.read(path)
        assert held.score.variable._in_memory == (lazy_bytes > 20)
        es.write(result(2), path)
        xr.testing.assert_identical(es.read(path), result(2))
    xr.testing.assert_identical(held, result(1))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_file_stays_open(tmp_path):
    es.write(result(), tmp_path / "r.nc")
    held = es.read(tmp_path / "r.nc")
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    assert not [fd for fd in Path("/proc/self/fd").iterdir() if str(tmp_path) in os.path.realpath(fd)]
    assert held.score.sum() == 6


def test_a_stream_equals_the_whole(tmp_path):
    values = np.arange(24, dtype="float32").reshape(3, 2, 4)
    pieces = [((slice(None), slice(i, i + 1)), values[:, i : i + 1]) for i in (1, 0)]
    layout = ("activation", ("layer", "prompt", "hidden"), values.shape, "float32")
    rest = result().drop_vars(["score", "coherent", "text"]).assign_coords(norm=("layer", [1.0, 2, 3]))
    es.write(rest, tmp_path / "a.nc", stream=(*layout, iter(pieces)))
    with pytest.raises(ValueError, match="12 values are missing"):
        es.write(rest, tmp_path / "a.nc", stream=(*layout, pieces[:1]))
    for reader in (es.read, xr.load_dataset):
        xr.testing.assert_identical(reader(tmp_path / "a.nc"), rest.assign(activation=(layout[1], values)))


def test_a_write_that_runs_out_of_room_says_so_and_keeps_the_old_file(tmp_path):
    es.write(result(), tmp_path / "r.nc")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, limits[1]))
    try:
        with pytest.raises(es.EmosightError, match=r"Cannot write .*r\.nc: File too large"):
            es.write(xr.DataArray(np.ones(2**20)), tmp_path / "r.nc")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.name for file in tmp_path.iterdir()] == ["r.nc"]
    xr.testing.assert_identical(es.read(tmp_path / "r.nc"), result())


def test_impossible_targets_are_named(tmp_path):
    (tmp_path / "file").touch()
    for target, cause in ((tmp_path, "is a folder"), (tmp_path / "file" / "r.nc", "is a file")):
        with pytest.raises(es.EmosightError, match=cause):
            es.write(result(), target)
    with pytest.raises(es.EmosightError, match="a result and then a path"):
        es.write(tmp_path / "r.nc", result())


def test_a_killed_writer_leaves_the_old_file_and_is_cleaned_up_after(tmp_path):
    path = tmp_path / "note.txt"
    path.write_text("old")
    script = (
        "import os, sys; from emosight.core.files import replacing\n"
        "with replacing(sys.argv[1]) as file: file.write_text('half'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert (path.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)
    with replacing(path) as slower, replacing(path) as faster:
        slower.write_text("slower")
        faster.write_text("faster")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("slower", [path])
