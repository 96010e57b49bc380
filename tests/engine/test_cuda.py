"""The engine on a GPU against the reference on the CPU."""

import numpy as np
import pytest
import tiny
import torch
from reference import Reference, adding

import emosight as es

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
PROMPTS = ["Hi.", "I sat at my desk.", "I sat down for a very long time, alone."]
DIRECTION = tiny.directions().sel(direction="valence")


@pytest.mark.parametrize("family", ["qwen3", "llama", "gpt2", "gpt_neox", "gemma2"])
def test_texts_and_activations_equal_the_reference(family):
    model, reference = (
        es.load(tiny.folder(family), device="cuda", dtype="float32"),
        Reference(tiny.folder(family)),
    )
    runs = es.sweep(model, DIRECTION, PROMPTS, layers=[0, 3], alphas=0.6, max_new_tokens=12)
    for (layer, prompt, _, sign), text in runs.text.to_series().items():
        vector = DIRECTION.sel(layer=layer)
        assert text == reference.write(prompt, 12, [adding(layer, sign * 0.6 * vector.norm * vector)])[0]
    last = [reference.run(reference.encode(text, chat=False))[1]["output"][:, -1] for text in PROMPTS]
    acts = es.extract(model, PROMPTS).activation.sel(pooling="last")
    np.testing.assert_allclose(acts, np.stack(last, 1), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("family", ["qwen3", "mistral_window"])
def test_sampling_draws_the_same_as_on_the_cpu(family):
    settings = dict(layers=1, alphas=0.3, temperature=0.8, samples=3, max_new_tokens=10)
    on_gpu, on_cpu = (
        es.sweep(es.load(tiny.folder(family), device=device, dtype="float32"), DIRECTION, PROMPTS, **settings)
        for device in ("auto", "cpu")
    )
    assert on_gpu.text.equals(on_cpu.text)


def test_running_out_of_memory_halves_the_batch_and_changes_nothing():
    model = es.load(tiny.folder("qwen3"), device="cuda", dtype="float32")
    prompts = [f"{i} " + "word " * 40 for i in range(40)]
    settings = dict(alphas=[0.1, 0.2, 0.3], max_new_tokens=4)
    expected = es.sweep(model, DIRECTION, prompts, **settings)
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats()["num_ooms"]
    allowed = torch.cuda.memory_reserved() + 150 * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
    try:
        runs = es.sweep(model, DIRECTION, prompts, **settings)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert runs.text.equals(expected.text)
