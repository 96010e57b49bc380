"""`emosight show`, on the stored sample of each kind of result."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import emosight as es
from emosight.cli import main
from emosight.core.provenance import FORMAT

SAMPLES = {file.stem: file for file in (Path(__file__).parents[1] / f"stored/format-{FORMAT}").rglob("*.nc")}


def headline(file):
    """What follows the table of variables, settings and versions."""
    shown = CliRunner().invoke(main, ["show", str(file)], catch_exceptions=False).stdout
    assert shown.startswith(f"{file}: {file.stem}")
    return shown.partition("\nversions ")[2].partition("\n")[2]


@pytest.mark.parametrize("kind", sorted(SAMPLES))
def test_every_kind_has_a_headline(kind):
    assert headline(SAMPLES[kind]).strip()


def test_a_scan_lists_its_steepest_layer_first():
    slopes = es.read(SAMPLES["scan"]).slope.mean("prompt")
    assert re.search(rf"─\n{int(slopes.idxmax())} +{float(slopes.max()):.3g}", headline(SAMPLES["scan"]))


def test_tuning_gives_each_signs_setting():
    best = es.read(SAMPLES["tune"]).sel(sign=-1)
    row = rf"\n-1 +{int(best.layer)} +{float(best.alpha):g} +{float(best.effect):.3g} "
    assert re.search(row, headline(SAMPLES["tune"]))


@pytest.mark.parametrize("kind", sorted(SAMPLES.keys() - {"verdicts"}))
def test_a_slice_of_a_result_is_shown_too(kind, tmp_path):
    result = es.read(SAMPLES[kind])
    es.write(result.isel(dict.fromkeys(set(result.dims) - {"hidden"}, 0)), tmp_path / f"{kind}.nc")
    headline(tmp_path / f"{kind}.nc")
