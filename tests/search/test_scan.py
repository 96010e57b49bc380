import numpy as np
import pytest
import tiny
import torch
import xarray as xr
from reference import Reference, adding

import emosight as es
from emosight.engine.local import LocalBackend
from emosight.engine.model import Model

PROMPTS = ["Hi", "Hi there, you", "A long walk home"]
CONTRAST = {"high": ["glad", "glee, joy"], "low": ["sad day"]}


def load(family="llama"):
    return es.load(tiny.folder(family), dtype="float32", device="cpu")


@pytest.fixture(scope="module")
def model():
    return load()


@pytest.fixture
def scanned(monkeypatch):
    """The number of prompts in each piece of work that reaches the model."""
    counts, run = [], Model.run

    def counting(self, work, *args, **options):
        counts.append(len({row.stream for row in work.rows}))
        return run(self, work, *args, **options)

    monkeypatch.setattr(Model, "run", counting)
    return counts


def by_differences(family, direction, layer, prompt, step=2e-3):
    reference = Reference(tiny.folder(family))
    space = "" if reference.tokenizer.chat_template else " "
    vector = direction.sel(layer=layer)

    def contrast(dose):
        push = [adding(layer, dose * vector.norm.item() * vector.values)]
        high, low = (
            np.mean(
                [reference.log_probability(prompt, space + text, push).sum(dtype=float) for text in texts]
            )
            for texts in CONTRAST.values()
        )
        return high - low

    return (contrast(step) - contrast(-step)) / (2 * step)


@pytest.mark.parametrize("family", ["qwen3", "gpt2", "gemma2", "lfm2"])
def test_slopes_equal_finite_differences(family):
    direction = tiny.directions().sel(direction="valence")
    slope = es.scan(load(family), direction, PROMPTS, contrast=CONTRAST).slope
    assert slope.dims == ("layer", "prompt")
    expected = [[by_differences(family, direction, layer, p) for p in PROMPTS] for layer in range(tiny.DEPTH)]
    np.testing.assert_allclose(slope, expected, rtol=0.02, atol=0.005 * np.abs(expected).max())


def test_a_prompt_may_span_batches(model, monkeypatch):
    whole = es.scan(model, tiny.directions(), PROMPTS)
    monkeypatch.setattr(LocalBackend, "_pass_tokens", lambda *_: 100)
    xr.testing.assert_allclose(es.scan(model, tiny.directions(), PROMPTS), whole, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_the_model_is_unchanged(family):
    model, direction = load(family), tiny.directions().sel(direction="valence")
    before = es.sweep(model, direction, PROMPTS, layers=[1], max_new_tokens=4)
    module = model.backend._model._module
    weights = {name: value.clone() for name, value in module.state_dict().items()}

    def hooks():
        return [
            (len(m._forward_hooks), len(m._forward_pre_hooks), len(m._backward_hooks))
            for m in module.modules()
        ]

    hooked = hooks()
    es.scan(model, direction, PROMPTS)
    assert hooks() == hooked
    assert not any(weight.requires_grad or weight.grad is not None for weight in module.parameters())
    assert all(torch.equal(value, weights[name]) for name, value in module.state_dict().items())
    xr.testing.assert_identical(es.sweep(model, direction, PROMPTS, layers=[1], max_new_tokens=4), before)


def test_gradients_work_where_the_caller_has_turned_them_off(model):
    expected = es.scan(model, tiny.directions()[0], PROMPTS[:1])
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            xr.testing.assert_allclose(es.scan(load(), tiny.directions()[0], PROMPTS[:1]), expected)


def test_the_contrast_follows_the_direction(model):
    vector = tiny.directions().isel(direction=0, drop=True)
    names = ["valence", "arousal", "joy", "valence control"]
    same = vector.expand_dims(direction=names).assign_coords(target=("direction", [*names[:3], "valence"]))
    slope = es.scan(model, same, PROMPTS[:1]).slope
    assert slope.dims == ("direction", "layer", "prompt")
    np.testing.assert_array_equal(slope[0], slope[3])
    assert len(np.unique(slope[:3, 0])) == 3
    for unknown in (vector, vector.assign_coords(direction="formality")):
        with pytest.raises(es.EmosightError, match="no built-in contrast"):
            es.scan(model, unknown, PROMPTS)


def test_units_and_ends(model):
    direction = tiny.directions()[0]
    relative = es.scan(model, direction, PROMPTS, contrast=("well, yes", "no")).slope
    raw = es.scan(model, direction.drop_vars("norm"), PROMPTS, contrast=("no", "well, yes"), unit="raw").slope
    np.testing.assert_allclose(relative, -raw * direction.norm, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"contrast": {"high": ["a"]}}, "contrast.low"),
        ({"contrast": ("a", " ")}, "contrast.low"),
        ({"contrast": ("a", "a")}, "contrast nothing"),
        ({"contrast": ("a", "b" * 600)}, "context holds"),
        ({"layers": [9]}, "out of range"),
    ],
)
def test_faults_are_named_before_any_work(model, scanned, options, message):
    with pytest.raises(es.EmosightError, match=message):
        es.scan(model, tiny.directions(), PROMPTS, **options)
    assert not scanned


def test_a_stored_scan_grows_and_shrinks(model, scanned, tmp_path):
    direction, out = tiny.directions()[0], tmp_path / "scan.nc"
    es.scan(model, direction, PROMPTS[1:], out=out)
    grown = es.scan(model, direction, PROMPTS, out=out)
    es.scan(model, direction, PROMPTS[:1], layers=[2], out=out)
    xr.testing.assert_identical(es.scan(model, direction, PROMPTS, out=out), grown)
    assert scanned == [2, 1]
    xr.testing.assert_identical(es.read(out), grown)
    xr.testing.assert_allclose(grown, es.scan(model, direction, PROMPTS), rtol=1e-3, atol=1e-3)
    with pytest.raises(es.EmosightError, match="the contrast of direction 'valence'"):
        es.scan(model, direction, PROMPTS, contrast=CONTRAST, out=out)
    with pytest.raises(es.EmosightError, match="fingerprint"):
        es.scan(model, tiny.directions(1)[0], PROMPTS, out=out)
