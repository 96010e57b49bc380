"""Time a remote sweep beside one plain nnsight request for each cell.

    scripts/with-ndif python benchmarks/remote.py

Two grids of 240 rows, 48 new tokens each, on the test server's SmolLM2-135M-Instruct in float32.
"""

import argparse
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
TOKENS, SIGNS = 48, (-1, 1)
GRIDS = [(8, range(0, 30, 2), [10.0]), (3, range(5, 25), [10.0, 20.0])]  # prompts, layers, raw doses


class CountingBackend(RemoteBackend):
    def __init__(self, model, traffic):
        super().__init__(model.to_model_key())
        self.traffic = traffic

    def send(self, request, blob):
        self.traffic.requests += 1
        self.traffic.bytes_sent += len(blob)
        return super().send(request, blob)

    def finalize(self, content):
        self.traffic.bytes_received += len(content)
        return super().finalize(content)


def one_cell(model, inputs, layer, push, traffic):
    """As nnsight's users write it: the prompts in one batch, and a blocking request."""
    options = dict(max_new_tokens=TOKENS, do_sample=False, eos_token_id=None)
    with model.generate(**inputs, **options, backend=CountingBackend(model, traffic)) as tracer:
        for _ in tracer.iter[:TOKENS]:
            block = model.model.layers[layer]
            block.output = block.output + push
        written = save(tracer.result)
    return model.tokenizer.batch_decode(written[:, -TOKENS:], skip_special_tokens=True)


def cell_by_cell(direction, prompts, cells):
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model = TransformersModel(MODEL, task="text-generation", tokenizer=tokenizer)
    turns = [[{"role": "user", "content": prompt}] for prompt in prompts]
    inputs = dict(
        tokenizer.apply_chat_template(turns, add_generation_prompt=True, padding=True, return_tensors="pt")
    )
    vectors, traffic = torch.from_numpy(direction.values), Traffic()
    texts = [
        one_cell(model, inputs, layer, sign * alpha * vectors[layer], traffic) for layer, alpha, sign in cells
    ]
    return np.array(texts, object), traffic


def one_sweep(direction, prompts, layers, alphas):
    model = es.load(MODEL, remote=True)
    options = dict(layers=layers, alphas=alphas, unit="raw", max_new_tokens=TOKENS, ignore_eos=True)
    texts = es.sweep(model, direction, prompts, **options)["text"].transpose("layer", "alpha", "sign", ...)
    return texts.values.reshape(-1, len(prompts)), model.backend.traffic


def timed(name, method, *arguments):
    start = time.perf_counter()
    texts, traffic = method(*arguments)
    seconds = time.perf_counter() - start
    print(f"{name}: {texts.size} texts in {seconds:.1f} s, {traffic}", flush=True)
    return texts, texts.size / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=80, help="send only this many cells one by one")
    most = parser.parse_args().cells
    if "EMOSIGHT_TEST_NDIF" not in os.environ:
        sys.exit("Run this through scripts/with-ndif.")
    CONFIG.APP.REMOTE_LOGGING = False
    _ID_CACHE[MODEL] = MODEL  # nnsight would ask the Hub how the name is spelt.
    vectors = np.random.default_rng(0).normal(size=(30, 576)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    direction = xr.DataArray(vectors, {"layer": range(30)}, dims=("layer", "hidden"))

    es.generate(es.load(MODEL, remote=True), ["Hello"], max_new_tokens=1)  # A server's first job is slow.
    for count, layers, alphas in GRIDS:
        prompts, cells = es.read_prompts()[:count], list(product(layers, alphas, SIGNS))
        print(f"{len(cells)} cells of {count} prompts")
        ours, our_rate = timed("emosight", one_sweep, direction, prompts, layers, alphas)
        sample = np.linspace(0, len(cells) - 1, min(most, len(cells))).round().astype(int)
        theirs, their_rate = timed(
            "cell by cell", cell_by_cell, direction, prompts, [cells[i] for i in sample]
        )
        same = (ours[sample] == theirs).sum()
        print(f"{our_rate / their_rate:.1f}× the rate; {same} of {theirs.size} texts are the same.")


if __name__ == "__main__":
    main()
