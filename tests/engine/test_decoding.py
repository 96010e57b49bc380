"""Sampling, long and wide batches, and what may go wrong while writing."""

import numpy as np
import pytest
import scipy.stats
import tiny
import torch
from reference import Reference, adding, holding
from safetensors.torch import load_file, save_file

import emosight as es
from emosight.engine import traces
from emosight.engine.fast import cache, loop, shelf, summing
from emosight.study.generation import stream_of

VALENCE = tiny.directions().sel(direction="valence")
PROMPTS = ["Hi.", "I sat at my desk.", "I sat down for a very long time, alone."]


def load(family="llama"):
    return es.load(tiny.folder(family), dtype="float32", device="cpu")


@pytest.mark.parametrize("kind", [shelf.DenseShelf, summing.SummingShelf])
def test_long_uneven_prompts_and_long_texts_equal_the_reference(kind, monkeypatch):
    """Enough rows and spread for several shelves, bands and passes, and for the cache to grow."""
    monkeypatch.setattr(cache, "shelf_for", lambda device: kind)
    prompts = ["Go.", "ab " * 30, "abc " * 60]
    doses = np.linspace(0.1, 0.5, 6)
    runs = es.sweep(load("qwen3"), VALENCE, prompts, alphas=doses, max_new_tokens=85, ignore_eos=True)
    assert (runs.n_tokens == 85).all()
    for layer, prompt in enumerate(prompts):
        vector = VALENCE.sel(layer=layer)
        change = adding(layer, -0.5 * vector.norm * vector)
        expected = Reference(tiny.folder("qwen3")).write(prompt, 85, [change], ignore_eos=True)[0]
        assert runs.text.sel(layer=layer, prompt=prompt, alpha=0.5, sign=-1) == expected


@pytest.mark.parametrize("family", ["llama", "gemma2", "mixtral"])
def test_a_rows_draws_depend_only_on_seed_prompt_sample_and_step(family):
    model, settings = load(family), dict(temperature=0.7, max_new_tokens=6, seed=3)
    wide = es.sweep(model, VALENCE, PROMPTS, layers=[0, 2], alphas=[1e-9, 0.4], samples=2, **settings)
    assert wide.text.dims == ("layer", "prompt", "alpha", "sign", "sample")
    assert (wide.text.isel(alpha=0) == wide.baseline_text).all()
    assert (wide.baseline_text[:, 0] != wide.baseline_text[:, 1]).any()

    steer = es.Steer(VALENCE, layer=2, alpha=-0.4)
    alone = es.generate(model, PROMPTS[1], interventions=[steer], **settings).text.item()
    assert alone == wide.text.sel(layer=2, prompt=PROMPTS[1], alpha=0.4, sign=-1, sample=0)
    assert es.generate(model, PROMPTS, **settings | {"seed": 4}).text.values.tolist() != list(
        wide.baseline_text[:, 0].values
    )

    def pick(logits, step):
        noise = traces.gumbel_noise(torch.tensor([stream_of(3, PROMPTS[1])]), step, len(logits))
        return (logits / 0.7 + noise[0]).argmax()

    vector = VALENCE.sel(layer=2)
    change = adding(2, -0.4 * vector.norm * vector)
    assert alone == Reference(tiny.folder(family)).write(PROMPTS[1], 6, [change], pick=pick)[0]


def test_draws_follow_the_softmax_and_are_independent_across_steps():
    logits = torch.tensor([0.0, 1.0, 2.0, -1.0])
    streams = torch.tensor([stream_of(0, "a", sample) for sample in range(20_000)])
    first, second = ((logits + traces.gumbel_noise(streams, step, 4)).argmax(1) for step in (0, 1))
    expected = np.outer(*[scipy.special.softmax(logits.double().numpy())] * 2).ravel() * 20_000
    assert scipy.stats.chisquare(np.bincount(first * 4 + second, minlength=16), expected).pvalue > 0.01


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_interventions_compose_in_their_order(family):
    arousal = tiny.directions().sel(direction="arousal")

    interventions = [
        es.Steer(VALENCE, layer=1, alpha=0.9),
        es.Clamp(VALENCE, layers=[1, 2], low=-0.1, high=0.3),
        es.Ablate(arousal, layers=[0, 1]),
    ]
    changes = [adding(1, 0.9 * VALENCE[1].norm * VALENCE[1])]
    changes += [holding(VALENCE, layer, -0.1, 0.3) for layer in (1, 2)] + [
        holding(arousal, i, 0, 0) for i in (0, 1)
    ]
    texts = es.generate(load(family), PROMPTS, interventions=interventions, max_new_tokens=8).text.values
    assert list(texts) == [Reference(tiny.folder(family)).write(prompt, 8, changes)[0] for prompt in PROMPTS]
    assert repr(interventions[1]) == "Clamp(valence, layers=[1, 2], low=-0.1, high=0.3)"


def test_nothing_stays_on_after_an_exception(monkeypatch):
    model = load()
    before = es.generate(model, PROMPTS, max_new_tokens=5)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(traces, "_logits", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        es.sweep(model, VALENCE, PROMPTS, alphas=2)
    assert es.generate(model, PROMPTS, max_new_tokens=5).identical(before)


def test_running_out_of_memory_halves_the_batch_and_changes_nothing(monkeypatch):
    model, real, sizes = load(), loop.generate, []
    expected = es.sweep(model, VALENCE, PROMPTS, max_new_tokens=4)

    def cramped(model, architecture, work, tokens):
        sizes.append(len(work.rows))
        if len(work.rows) > 15:
            raise torch.OutOfMemoryError
        return real(model, architecture, work, tokens)

    monkeypatch.setattr(loop, "generate", cramped)
    assert es.sweep(model, VALENCE, PROMPTS, max_new_tokens=4).text.equals(expected.text)
    assert sizes[:3] == [51, 26, 13]


@pytest.mark.parametrize("family", ["llama", "mixtral"])
def test_activations_that_overflow_stop_with_their_cause(family):
    model = es.load(tiny.folder(family), dtype="float16")
    with pytest.raises(es.EmosightError, match="NaN or infinite.*float16 overflows.*dose"):
        es.sweep(model, VALENCE, PROMPTS, layers=1, alphas=1e6, max_new_tokens=2)


def test_damaged_weights_stop_extraction(tmp_path):
    file = tiny.save(tmp_path) / "model.safetensors"
    weights = load_file(file)
    weights["model.layers.2.mlp.down_proj.weight"] = (
        weights["model.layers.2.mlp.down_proj.weight"] * torch.nan
    )
    save_file(weights, tmp_path / "new", {"format": "pt"})
    (tmp_path / "new").replace(file)
    with pytest.raises(es.EmosightError, match="NaN or infinite.*damaged"):
        es.extract(es.load(tmp_path), PROMPTS)


def test_blocks_spread_over_devices_give_the_same_texts(monkeypatch, tmp_path):
    """Accelerate's hooks, which carry `device="auto"`, here move blocks between disk and the CPU."""
    expected = es.sweep(load(), VALENCE, PROMPTS, max_new_tokens=4)
    model = load()
    places = {"model.embed_tokens": "cpu", "model.rotary_emb": "cpu", "model.norm": "cpu", "lm_head": "cpu"}
    places |= {f"model.layers.{i}": "disk" if i % 2 else "cpu" for i in range(tiny.DEPTH)}
    model.checkpoint.options.update(device_map=places, offload_folder=tmp_path)
    monkeypatch.setattr(model.backend, "_packs", False)
    assert es.sweep(model, VALENCE, PROMPTS, max_new_tokens=4).text.equals(expected.text)
