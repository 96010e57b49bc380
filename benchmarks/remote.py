"""Time a remote sweep beside one plain nnsight request for each cell.

    scripts/with-ndif python benchmarks/remote.py

8 prompts × 15 layers × 2 signs, 48 new tokens each, on the test server's SmolLM2-135M-Instruct in float32.
"""

import os
import sys
import time
from itertools import product

import numpy as np
import torch
import transformers
import xarray as xr
from nnsight import CONFIG, TransformersModel, save
from nnsight.intervention.backends.remote import RemoteBackend
from nnsight.modeling.huggingface import _ID_CACHE

import emosight as es
from emosight.engine.remote.client import Traffic

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYERS, SIGNS, ALPHA, TOKENS = range(0, 30, 2), (-1, 1), 10.0, 48


class CountingBackend(RemoteBackend):
    traffic = Traffic()

    def send(self, request, blob):
        self.traffic.requests += 1
        self.traffic.bytes_sent += len(blob)
        return super().send(request, blob)

    def finalize(self, content):
        self.traffic.bytes_received += len(content)
        return super().finalize(content)


def one_cell(model, inputs, layer, push):
    """As nnsight's users write it: the prompts in one batch, and a blocking request."""
    options = dict(max_new_tokens=TOKENS, do_sample=False, eos_token_id=None)
    with model.generate(**inputs, **options, backend=CountingBackend(model.to_model_key())) as tracer:
        for _ in tracer.iter[:TOKENS]:
            block = model.model.layers[layer]
            block.output = block.output + push
        written = save(tracer.result)
    return model.tokenizer.batch_decode(written[:, -TOKENS:], skip_special_tokens=True)


def cell_by_cell(direction, prompts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model = TransformersModel(MODEL, task="text-generation", tokenizer=tokenizer)
    turns = [[{"role": "user", "content": prompt}] for prompt in prompts]
    inputs = dict(
        tokenizer.apply_chat_template(turns, add_generation_prompt=True, padding=True, return_tensors="pt")
    )
    pushes = torch.from_numpy(ALPHA * direction.values)
    texts = [one_cell(model, inputs, layer, sign * pushes[layer]) for layer, sign in product(LAYERS, SIGNS)]
    return np.array(texts, object), CountingBackend.traffic


def one_sweep(direction, prompts):
    model = es.load(MODEL, remote=True)
    options = dict(layers=LAYERS, alphas=[ALPHA], unit="raw", max_new_tokens=TOKENS, ignore_eos=True)
    texts = es.sweep(model, direction, prompts, **options)["text"].transpose("layer", "sign", ...)
    return texts.values.reshape(-1, len(prompts)), model.backend.traffic


def main():
    if "EMOSIGHT_TEST_NDIF" not in os.environ:
        sys.exit("Run this through scripts/with-ndif.")
    CONFIG.APP.REMOTE_LOGGING = False
    _ID_CACHE[MODEL] = MODEL  # nnsight would ask the Hub how the name is spelt.
    vectors = np.random.default_rng(0).normal(size=(30, 576)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    direction = xr.DataArray(vectors, {"layer": range(30)}, dims=("layer", "hidden"))
    prompts = es.read_prompts()[:8]

    seconds, texts = [], []
    print(f"{'method':<26}{'seconds':>9}{'requests':>10}{'bytes sent':>12}{'received':>10}")
    for name, method in (("emosight", one_sweep), ("one request for each cell", cell_by_cell)):
        start = time.perf_counter()
        written, traffic = method(direction, prompts)
        seconds.append(time.perf_counter() - start)
        texts.append(written)
        counts = f"{traffic.requests:>10}{traffic.bytes_sent:>12,}{traffic.bytes_received:>10,}"
        print(f"{name:<26}{seconds[-1]:>9.1f}{counts}", flush=True)
    same = (texts[0] == texts[1]).sum()
    print(f"{seconds[1] / seconds[0]:.1f}× faster; {same} of {texts[0].size} texts are the same.")


if __name__ == "__main__":
    main()
