"""The real server, in its sandbox, gives what the local engine gives."""

import os

import numpy as np
import pytest
import tiny
import xarray as xr
from nnsight import TransformersModel, save
from nnsight.intervention.backends.remote import RemoteBackend
from perplexities import perplexity

import emosight as es
from emosight.engine.remote.deployment import Deployment

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["Hi", "Say only the word yes.", "Tell me about the long walk home after the last train had gone."]
LAST = tiny.DEPTH - 1


def assert_same_sweep(found, expected):
    for name in ("text", "n_tokens", "baseline_text"):
        xr.testing.assert_equal(found[name].reset_coords(drop=True), expected[name].reset_coords(drop=True))
    np.testing.assert_allclose(found["site_norm"], expected["site_norm"], rtol=1e-4)
    assert (expected["text"] != expected["baseline_text"]).mean() > 0.4


def test_the_server_runs_traces_in_its_sandbox(remote):
    model = TransformersModel(remote.name, task="text-generation", tokenizer=tiny.tokenizer())
    with model.session(backend=RemoteBackend(remote.backend._deployment.model_key)):
        device = save(model.lm_head.weight.device.type)
    assert device == "meta"


@pytest.fixture(scope="module")
def smollm2s(ndif):
    return es.load(SMOLLM2, remote=True), es.load(SMOLLM2, dtype="float32", device="cpu")


def test_smollm2_activations_come_back_in_one_result_over_8_mib(smollm2s):
    stimuli = es.read_stimuli()[:80]
    found, expected = (es.extract(model, stimuli) for model in smollm2s)
    error = np.linalg.norm(found["activation"] - expected["activation"], axis=-1)
    assert (error / np.linalg.norm(expected["activation"], axis=-1)).max() < 1e-4
    np.testing.assert_allclose(found["norm"], expected["norm"], rtol=1e-4)

    traffic = smollm2s[0].backend.traffic
    assert traffic.requests == 1
    assert 8 * 2**20 < traffic.bytes_received < 1.1 * expected["activation"].nbytes
    assert found.attrs["backend"] == f"ndif {os.environ['NDIF_HOST']}"
    recorded = [found.attrs[key] for key in ("dtype", "model_revision", "model_commit")]
    assert recorded == ["float32", "main", "unknown"]


@pytest.mark.parametrize("site", ["output", "input"])
def test_smollm2_greedy_texts(smollm2s, site):
    vectors = np.random.default_rng(0).normal(size=(30, 576))
    direction = xr.DataArray(vectors, {"layer": range(30)}, dims=("layer", "hidden"))
    options = dict(layers=[0, 29], alphas=[3, 400], signs=[1], unit="raw", site=site, max_new_tokens=12)
    found, expected = (es.sweep(model, direction, PROMPTS, **options) for model in smollm2s)
    assert_same_sweep(found, expected)
    assert expected["n_tokens"].min() < 12 == expected["n_tokens"].max()


@pytest.mark.parametrize(
    "options",
    [
        dict(site="output"),
        dict(site="input", unit="raw", tokens="generated", ignore_eos=True),
        dict(temperature=0.8, samples=2, seed=5, tokens="prompt"),
    ],
    ids=["output", "input", "sampled"],
)
def test_qwen3_texts_in_many_narrow_passes(remote, local, options, monkeypatch):
    monkeypatch.setattr(Deployment, "room", lambda *_: 3e6)
    options = options | dict(layers=[0, LAST], alphas=[0.5, 3], max_new_tokens=10)
    found, expected = (es.sweep(model, tiny.directions(), PROMPTS, **options) for model in (remote, local))
    assert_same_sweep(found, expected)
    assert (expected["n_tokens"].min() == 10) == options.get("ignore_eos", False)
    assert remote.backend.traffic.requests == 2


def test_generate_under_composed_interventions_when_every_row_stops_early(remote, local):
    valence, arousal = tiny.directions()
    interventions = [
        es.Steer(valence, layer=1, alpha=-0.2),
        es.Ablate(arousal, layers=[0, 1]),
        es.Clamp(valence, layers=[LAST], low=-0.1, high=0.1),
    ]
    found, expected = (
        es.generate(model, PROMPTS, interventions=interventions, max_new_tokens=200)
        for model in (remote, local)
    )
    xr.testing.assert_equal(found, expected)
    assert 0 < expected["n_tokens"].max() < 199


def test_qwen3_activations_and_perplexity_in_many_narrow_passes(remote, local, monkeypatch):
    monkeypatch.setattr(Deployment, "room", lambda *_: 1e5)
    found, expected = (es.extract(model, PROMPTS, layers=[0, LAST], chat=True) for model in (remote, local))
    xr.testing.assert_allclose(found, expected, atol=1e-4)
    texts = ["Good.", "No, never again", "It rained"]
    np.testing.assert_allclose(
        perplexity(remote, PROMPTS, texts), perplexity(local, PROMPTS, texts), rtol=1e-4
    )
