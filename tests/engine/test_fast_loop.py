"""What the fast loop fuses, shares and frees."""

import gc
import weakref

import numpy as np
import pytest
import tiny
from reference import Reference, adding

import emosight as es
from emosight.engine import traces
from emosight.engine.fast import cache, shelf, summing, twins

VALENCE = tiny.directions().sel(direction="valence")
PROMPTS = ["Hi.", "I sat at my desk.", "I sat down for a very long time, alone."]


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("llama", dict(attention_bias=True, mlp_bias=True, rms_norm_eps=0.01)),
        ("llama", dict(hidden_act="gelu")),
        ("llama", dict(rope_parameters=dict(rope_type="yarn", factor=4.0, rope_theta=100.0))),
        ("qwen3", dict(rms_norm_eps=0.01)),
        ("qwen2", {}),
        ("mistral", {}),
        ("olmo2", {}),
        ("gpt2", {}),
        ("gpt_neox", {}),
    ],
)
def test_uneven_gains_and_biases_equal_the_reference(family, changes, tmp_path):
    folder = tiny.save(tmp_path, family, uneven=True, **changes)
    model, reference = es.load(folder, dtype="float32", device="cpu"), Reference(folder)
    texts = [f"{i} {PROMPTS[2]}" for i in range(24)]  # more tokens than the MLP takes at a time
    last = [reference.run(reference.encode(text, chat=False))[1]["output"][:, -1] for text in texts]
    found = es.extract(model, texts).activation.sel(pooling="last")
    np.testing.assert_allclose(found, np.stack(last, 1), rtol=1e-3, atol=1e-4)
    written = es.generate(model, PROMPTS, max_new_tokens=5).text.values
    assert list(written) == [reference.write(prompt, 5)[0] for prompt in PROMPTS]


@pytest.mark.parametrize("kind", [shelf.DenseShelf, summing.SummingShelf])
@pytest.mark.parametrize(
    ("site", "tokens"), [("output", "all"), ("input", "generated"), ("output", "prompt")]
)
def test_rows_that_share_blocks_until_their_texts_part_equal_the_reference(kind, site, tokens, monkeypatch):
    entered, enter = [], twins.SharedPass.job
    monkeypatch.setattr(cache, "shelf_for", lambda device: kind)
    monkeypatch.setattr(twins, "_BUNCH", 2)
    monkeypatch.setattr(twins.SharedPass, "job", lambda *a: entered.append(len(a[0].entering)) or enter(*a))
    model, reference = es.load(tiny.folder(), dtype="float32", device="cpu"), Reference(tiny.folder())
    settings = dict(alphas=[0.1, 1.0], unit="raw", site=site, tokens=tokens, max_new_tokens=8)
    runs = es.sweep(model, VALENCE, PROMPTS[:2], **settings)

    assert len(set(entered)) > 1
    for (layer, prompt, alpha, sign), text in runs.text.to_series().items():
        change = adding(layer, sign * alpha * VALENCE.sel(layer=layer), site)
        assert text == reference.write(prompt, 8, [change], tokens)[0]


def test_each_steps_logits_are_freed_before_the_next(monkeypatch):
    """Left to the garbage collector, they and their batch's cache pile up by the gigabyte."""
    earlier, alive, perturb = [], [], traces._perturb

    def watch(logits, *rest):
        alive.append(sum(storage() is not None for storage in earlier))
        earlier.append(weakref.ref(logits.untyped_storage()))
        return perturb(logits, *rest)

    monkeypatch.setattr(traces, "_perturb", watch)
    es.generate(es.load(tiny.folder()), PROMPTS, max_new_tokens=6, ignore_eos=True)
    assert alive == [0] * 6
    assert gc.isenabled()
