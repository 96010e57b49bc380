"""What earlier releases stored keeps opening, whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import vl_convert
import xarray as xr
from click.testing import CliRunner

import emosight as es
from emosight.cli import main
from emosight.core.provenance import FORMAT

HERE = Path(__file__).parent
FORMATS = [HERE / f"format-{version}" for version in range(1, FORMAT + 1)]


def test_every_format_has_its_samples():
    for folder in FORMATS:
        assert {es.read(file).attrs["emosight_format"] for file in folder.rglob("*.nc")} == {
            FORMATS.index(folder) + 1
        }


@pytest.mark.parametrize("file", sorted(HERE.rglob("*.nc")), ids=lambda file: str(file.relative_to(HERE)))
def test_a_sample_opens_with_every_value_that_plain_xarray_sees(file):
    result = es.read(file)
    assert result.attrs["emosight_kind"] == file.stem
    ours = result.to_dataset() if isinstance(result, xr.DataArray) else result
    for name, stored in xr.load_dataset(file).variables.items():
        # Plain xarray shows escaped characters as they are stored.
        plain = np.array(["\ufdd0" not in str(value) for value in stored.values.flat]).reshape(stored.shape)
        np.testing.assert_equal(ours[name].values[plain].tolist(), stored.values[plain].tolist())
    assert CliRunner().invoke(main, ["show", str(file)], catch_exceptions=False).exit_code == 0


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_later_steps_take_the_samples(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(vl_convert, "svg_to_png", lambda *_, **__: b"")
    study = Path(shutil.copytree(folder / "study", tmp_path / "study"))
    np.testing.assert_allclose(
        es.directions(es.read(study / "activations.nc")), es.read(study / "directions.nc"), atol=1e-5
    )
    np.testing.assert_allclose(
        es.effects(es.read(study / "scored.nc")).effect, es.read(study / "effects.nc").effect
    )
    assert es.read(folder / "scores.nc").text.values.tolist() == ["=1+1", "nul\0", "ünï"]
    assert "Valence is decodable" in es.report(study).read_text(encoding="utf-8")
