"""Times a sweep beside hand-batched transformers and steering-vectors, in one run.

    pip install --no-deps steering-vectors
    python benchmarks/sweep.py [SHAPE]...

Both sides start with their weights in memory. emosight's time includes packing them, the baselines and the
prompts' norms, none of which the peers compute.
"""

import argparse
import tempfile
from dataclasses import dataclass, field

import numpy as np
import torch
import transformers
from peers import SMOL, Peer, machine, random_directions, save_random_qwen3, timed

import emosight as es

PROMPTS = es.read_prompts()
STORIES = [f"Continue this story in two sentences: {prompt}" for prompt in PROMPTS]
UNEVEN = [" ".join(PROMPTS[10 * i : 10 * i + n]) for i, n in enumerate([1, 2, 4, 6, 9, 13, 18, 24])]


@dataclass
class Shape:
    model: str = SMOL
    prompts: list = field(default_factory=lambda: STORIES[:8])
    layers: range = range(0, 30, 2)
    signs: tuple = (-1, 1)
    steps: int = 48
    ignore_eos: bool = True


SHAPES = {
    "study": Shape(),
    "many-prompts": Shape(prompts=STORIES, layers=range(12, 24, 6)),
    "long-uneven": Shape(prompts=UNEVEN, layers=range(0, 30, 4)),
    "early-stops": Shape(
        prompts=[f"Reply in one sentence: {p}" for p in PROMPTS[:8]], steps=64, ignore_eos=False
    ),
    "360m": Shape(model="HuggingFaceTB/SmolLM2-360M-Instruct"),
    "qwen3": Shape(model="qwen3", layers=range(0, 28, 4)),
    "single": Shape(prompts=STORIES[:1], layers=range(18, 19), signs=(1,)),
}
QWEN3_SMALL = dict(hidden_size=1024, intermediate_size=3072, num_hidden_layers=28, num_attention_heads=16)


def compare(name, shape, arguments):
    model = es.load(shape.model, dtype=arguments.dtype)
    if shape.model.startswith("HuggingFaceTB"):
        direction = es.directions(es.extract(model, es.read_stimuli(), pooling="mean")).sel(
            direction="valence"
        )
    else:
        direction = random_directions(model.depth, model.hidden).assign_coords(
            norm=("layer", [10.0] * model.depth)
        )
    cells = [
        (layer, torch.tensor(sign * 0.2 * float(direction.norm[layer]) * direction[layer].values))
        for layer in shape.layers
        for sign in shape.signs
    ]
    work = (cells, shape.prompts, shape.steps, shape.ignore_eos)
    decoding = dict(max_new_tokens=shape.steps, ignore_eos=shape.ignore_eos)

    def ours():
        if name == "single":
            steer = es.Steer(direction, layer=shape.layers[0], alpha=0.2)
            return es.generate(model, shape.prompts, interventions=[steer], **decoding).text.values
        runs = es.sweep(model, direction, shape.prompts, layers=shape.layers, alphas=0.2, **decoding)
        return runs.text.transpose("layer", "sign", "prompt", "alpha").values.ravel()

    peer = Peer(shape.model, getattr(torch, model.provenance["dtype"]))
    peer.write(shape.prompts[:1], 2, True)
    methods = {f"hand batching, {rows or 'all'} rows": (peer.hand_batched, rows) for rows in arguments.rows}
    if name == "study" and not arguments.no_steering_vectors:
        methods["steering-vectors"] = (peer.steering_vectors,)
    times, texts = {}, {}
    model.unload()
    for _ in range(arguments.repeats):
        model.backend.load()
        for label, (method, *more) in {"emosight": (None,), **methods}.items():
            seconds, texts[label] = timed(method, *work, *more) if method else timed(ours)
            times.setdefault(label, []).append(seconds)
            model.unload()
    for label, seconds in times.items():
        runs = ", ".join(
            f"{t:6.2f} s {t / own:5.2f}x" for t, own in zip(seconds, times["emosight"], strict=True)
        )
        print(
            f"{name:13} {model.provenance['dtype']:9} {label:26} {runs}; "
            f"same text: {np.mean(np.array(texts[label], object) == texts['emosight']):.0%}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--dtype", help="for all sides; by default, the fastest")
    parser.add_argument(
        "--rows", type=int, nargs="+", default=[0, 120], help="hand batching's batch sizes; 0 is all"
    )
    parser.add_argument("--repeats", type=int, default=2, help="rounds, each with freshly loaded weights")
    parser.add_argument("--no-steering-vectors", action="store_true")
    arguments = parser.parse_args()
    print(machine())
    for name in arguments.shapes:
        with tempfile.TemporaryDirectory() as folder:
            shape = SHAPES[name]
            if shape.model == "qwen3":  # the sizes of Qwen3-0.6B
                tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
                shape.model = str(save_random_qwen3(folder, tokenizer, **QWEN3_SMALL))
            compare(name, shape, arguments)
