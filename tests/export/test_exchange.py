"""Exported files as their own libraries read them, and other programs' files as directions."""

import json
import subprocess
import sys

import gguf
import numpy as np
import pytest
import tiny
from click.testing import CliRunner
from reference import Reference, adding
from safetensors import safe_open
from safetensors.numpy import save_file

import emosight as es
from emosight.cli import main

ABOUT = dict(model="some/model", model_commit="abc", model_type="llama", model_depth=np.int64(tiny.DEPTH))
BOTH = tiny.directions().assign_attrs(ABOUT)
VALENCE = BOTH.sel(direction="valence")


def write_like_repeng(path, tensors):
    writer = gguf.GGUFWriter(path, "controlvector")
    writer.add_string("controlvector.model_hint", "llama")
    writer.add_uint32("controlvector.layer_count", len(tensors))
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor)
    (
        writer.write_header_to_file(),
        writer.write_kv_data_to_file(),
        writer.write_tensors_to_file(),
        writer.close(),
    )
    return path


def test_a_control_vector_has_the_dose_folded_in(tmp_path):
    file = gguf.GGUFReader(es.export(VALENCE * 7, tmp_path / "v.gguf", layer=2, alpha=-0.25))
    assert file.fields["general.architecture"].contents() == "controlvector"
    assert file.fields["controlvector.model_hint"].contents() == "llama"
    assert file.fields["controlvector.layer_count"].contents() == 1
    (tensor,) = file.tensors
    assert (tensor.name, tensor.tensor_type.name) == ("direction.2", "F32")
    np.testing.assert_allclose(tensor.data, -0.25 * 8.0 * VALENCE[2], rtol=1e-6)


def test_safetensors_hold_layer_0_and_raw_doses(tmp_path):
    path = es.export(VALENCE, tmp_path / "v.safetensors", layer=[0, "100%"], alpha=3, unit="raw")
    with safe_open(path, "numpy") as file:
        assert file.keys() == ["direction.0", "direction.3"]
        np.testing.assert_allclose(file.get_tensor("direction.3"), 3 * VALENCE[3], rtol=1e-6)
        assert file.metadata()["model_hint"] == "llama"
        assert json.loads(file.metadata()["emosight"]).items() >= ABOUT.items()


@pytest.mark.parametrize("alpha", [0.5, -0.5])
@pytest.mark.parametrize("name", ["v.gguf", "v.safetensors"])
def test_an_export_comes_back_as_the_same_direction_of_the_same_model(tmp_path, name, alpha):
    back = es.read_directions(es.export(VALENCE, tmp_path / name, layer="1-2", alpha=alpha))
    np.testing.assert_allclose(back, VALENCE[1:3], rtol=1e-6)
    np.testing.assert_allclose(back.norm, [3.0, 4.0], rtol=1e-6)
    assert (back.direction, back.layer.values.tolist()) == ("valence", [1, 2])
    with pytest.raises(es.EmosightError, match="another model"):
        es.sweep(es.load(tiny.folder()), back, ["Hi."])


def test_a_repeng_file_sweeps_as_its_vectors_times_the_dose(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(2, tiny.HIDDEN)).astype(np.float32)
    tensors = {"direction.3": vectors[1], "direction.2": 0 * vectors[0], "direction.1": vectors[0]}
    happy = es.read_directions(write_like_repeng(tmp_path / "happy.gguf", tensors))
    runs = es.sweep(es.load(tiny.folder()), happy, ["Hi."], alphas=[1.5], max_new_tokens=6)
    assert (runs.direction, runs.layer.values.tolist()) == ("happy", [1, 3])
    assert (runs.text != runs.baseline_text).all()
    for layer in (1, 3):
        for sign in (-1, 1):
            change = adding(layer, sign * 1.5 * tensors[f"direction.{layer}"])
            assert (
                runs.text.sel(layer=layer, sign=sign) == Reference(tiny.folder()).write("Hi.", 6, [change])[0]
            )


@pytest.mark.parametrize(
    ("direction", "name", "options", "message"),
    [
        (VALENCE, "v.gguf", dict(layer=0), "cannot hold layer 0"),
        (VALENCE, "v.gguf", dict(layer="0-2"), "cannot hold layer 0"),
        (VALENCE, "v.gguf", dict(layer=4), "out of range"),
        (VALENCE, "v.gguf", dict(layer=-1), "count from 0"),
        (VALENCE[:2], "v.gguf", dict(layer=2), "no vector for layer 2"),
        (VALENCE.drop_attrs(), "v.gguf", dict(layer="50%"), "name the layers by number"),
        (VALENCE.drop_vars("norm"), "v.gguf", {}, "no 'norm'"),
        (VALENCE, "v.gguf", dict(alpha=0), "zero or too large"),
        (VALENCE, "v.gguf", dict(alpha=1e300), "zero or too large"),
        (VALENCE, "v.gguf", dict(alpha=np.nan), "finite"),
        (VALENCE, "v.bin", {}, "must end in .gguf or .safetensors"),
        (BOTH, "v.gguf", {}, "Expected one direction"),
    ],
)
def test_what_cannot_be_exported_leaves_no_file(tmp_path, direction, name, options, message):
    with pytest.raises(es.EmosightError, match=message):
        es.export(direction, tmp_path / name, **dict(layer=1, alpha=0.2) | options)
    assert not list(tmp_path.iterdir())


def test_a_file_is_replaced_only_when_asked_and_only_whole(tmp_path, monkeypatch):
    path = es.export(VALENCE, tmp_path / "v.gguf", layer=1, alpha=1)
    with pytest.raises(es.EmosightError, match="exists already"):
        es.export(VALENCE, path, layer=2, alpha=1)
    with monkeypatch.context() as patch:
        patch.setattr(gguf.GGUFWriter, "write_tensors_to_file", lambda _: sys.exit())
        with pytest.raises(SystemExit):
            es.export(VALENCE, path, layer=2, alpha=1, overwrite=True)
    assert es.read_directions(path).layer == 1 and list(tmp_path.iterdir()) == [path]
    assert es.read_directions(es.export(VALENCE, path, layer=2, alpha=1, overwrite=True)).layer == 2


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"token_embd.weight": np.ones(4)}, "no control vector: it holds 'token_embd.weight'"),
        ({"direction.1": np.ones((2, 4))}, "not one row"),
        ({"direction.1": np.array([1, np.nan])}, "finite"),
        ({"direction.1": np.ones(4), "direction.2": np.ones(5)}, "different lengths"),
        ({"direction.1": np.zeros(4)}, "no direction"),
    ],
)
def test_files_that_are_no_control_vectors_are_refused(tmp_path, tensors, message):
    save_file(tensors, tmp_path / "v.safetensors")
    for path in (tmp_path / "v.safetensors", write_like_repeng(tmp_path / "v.gguf", tensors)):
        with pytest.raises(es.EmosightError, match=message):
            es.read_directions(path)


@pytest.mark.parametrize("name", ["v.gguf", "v.safetensors"])
def test_missing_and_truncated_files_are_refused(tmp_path, name):
    path = tmp_path / name
    with pytest.raises(es.EmosightError, match="No such file"):
        es.read_directions(path)
    whole = es.export(VALENCE, path, layer=1, alpha=1).read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(es.EmosightError, match="truncated"):
            es.read_directions(path)


def test_the_command_exports_without_torch(tmp_path):
    es.write(BOTH, tmp_path / "d.nc")
    words = ["export", str(tmp_path / "d.nc"), "--direction", "arousal", "--layer", "2", "--alpha", "-0.2"]
    words += ["-o", str(tmp_path / "a.gguf")]
    without_torch = "import sys; sys.modules['torch'] = None; from emosight.cli import main; main()"
    subprocess.run([sys.executable, "-c", without_torch, *words], check=True)
    np.testing.assert_allclose(
        gguf.GGUFReader(tmp_path / "a.gguf").tensors[0].data, -1.6 * BOTH[1, 2], rtol=1e-6
    )
    again = CliRunner().invoke(main, words)
    assert again.exit_code == 1 and "exists already" in again.stderr
