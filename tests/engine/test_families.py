"""Every family against plain transformers with hooks."""

import numpy as np
import pytest
import tiny
from perplexities import perplexity
from reference import Reference, adding

import emosight as es

PROMPTS = ["Hi.", "I sat at my desk.", "I sat down for a very long time, alone."]
MAIN = ["qwen3", "llama", "gpt2", "gpt_neox"]
LAST = tiny.DEPTH - 1


def load(family):
    return es.load(tiny.folder(family), dtype="float32"), Reference(tiny.folder(family))


def check_sweep(family, prompts, **settings):
    model, reference = load(family)
    direction = tiny.directions().sel(direction="valence")
    settings = dict(layers=[0, LAST], alphas=[0, 3.0], unit="raw", max_new_tokens=7) | settings
    runs = es.sweep(model, direction, prompts, **settings)
    site, tokens = settings.get("site", "output"), settings.get("tokens", "all")

    assert runs.text.dims == ("layer", "prompt", "alpha", "sign")
    assert (runs.text.sel(alpha=0) == runs.baseline_text).all()
    assert (runs.text != runs.baseline_text).any()
    for prompt in prompts:
        assert runs.baseline_text.sel(prompt=prompt) == reference.write(prompt, 7)[0]
    for (layer, prompt, sign), cell in (
        runs.isel(alpha=1).to_dataframe(["layer", "prompt", "sign"]).iterrows()
    ):
        vector = direction.sel(layer=layer)
        scale = vector.norm if settings["unit"] == "relative" else 1
        change = adding(layer, sign * settings["alphas"][1] * scale * vector, site)
        assert (cell.text, cell.n_tokens) == reference.write(prompt, 7, [change], tokens)

    states = [reference.run(reference.encode(prompt))[1][site][[0, LAST], 1:] for prompt in prompts]
    norms = np.median([np.median(np.linalg.norm(s, axis=-1), axis=1) for s in states], axis=0)
    np.testing.assert_allclose(runs.site_norm, norms, rtol=1e-4)
    return runs


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_activations_norms_texts_and_perplexity_equal_the_reference(family):
    model, reference = load(family)
    acts = es.extract(model, PROMPTS)
    states = [reference.run(reference.encode(text, chat=False))[1]["output"] for text in PROMPTS]
    for pooling, pool in {"last": lambda s: s[:, -1], "mean": lambda s: s[:, 1:].mean(1)}.items():
        expected = np.stack([pool(s) for s in states], 1)
        np.testing.assert_allclose(acts.activation.sel(pooling=pooling), expected, rtol=1e-3, atol=1e-4)
    norms = [np.median(np.linalg.norm(s[:, 1:], axis=-1), axis=1) for s in states]
    np.testing.assert_allclose(acts.norm, np.median(norms, axis=0), rtol=1e-4)

    check_sweep(family, PROMPTS, unit="relative", alphas=[0, 0.6])

    pairs = [(PROMPTS[0], "So it goes."), (PROMPTS[0], "So what"), (PROMPTS[2], "Yes")]
    expected = [np.exp(-reference.log_probability(*pair).mean()) for pair in pairs]
    np.testing.assert_allclose(perplexity(model, *zip(*pairs, strict=True)), expected, rtol=1e-3)


@pytest.mark.parametrize("tokens", ["all", "prompt", "generated"])
@pytest.mark.parametrize("site", ["output", "input"])
@pytest.mark.parametrize("family", [*MAIN, "granite"])
def test_every_site_and_tokens_mode_equals_the_reference(family, site, tokens):
    check_sweep(family, PROMPTS, site=site, tokens=tokens)


@pytest.mark.parametrize("family", [*MAIN, "mistral_window"])
def test_rows_that_stop_early_leave_the_others_as_they_were(family):
    runs = check_sweep(family, [f"Story {'ab' * i} {i}" for i in range(6)], alphas=[0, 6.0])
    assert runs.n_tokens.min() < 7 == runs.n_tokens.max()


def test_only_families_with_plain_attention_take_the_fast_loop():
    fast = {family for family in tiny.FAMILIES if es.load(tiny.folder(family)).architecture.packable}
    assert fast == {*MAIN, "qwen2", "olmo2", "mistral"}
