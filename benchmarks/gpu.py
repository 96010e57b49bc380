"""Qwen3-8B's size on one GPU, with random weights: a sweep beside hand-batched transformers.

    python benchmarks/gpu.py FOLDER

FOLDER keeps the 16 GB of weights. Both sides start with them on the GPU.
"""

import argparse

import torch
import transformers
from peers import SMOL, Peer, machine, random_directions, save_random_qwen3, timed

import emosight as es

# As long as Qwen3's own with thinking off: no system turn, and an empty thought.
TEMPLATE = "<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n<|im_start|>assistant\n<>\n</>\n"
STEPS, ALPHA = 64, 10.0

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("folder")
parser.add_argument("--tokenizer", default=SMOL)
parser.add_argument("--rows", type=int, nargs="*", default=[1200, 2400], help="hand batching's batch sizes")
arguments = parser.parse_args()

tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.tokenizer, chat_template=TEMPLATE)
folder = save_random_qwen3(arguments.folder, tokenizer, "cuda")
prompts = es.read_prompts()
model = es.load(folder)
direction = random_directions(model.depth, model.hidden)
cells = [(layer, torch.tensor(s * ALPHA * direction[layer].values)) for layer in range(36) for s in (-1, 1)]
new_tokens = len(cells) * len(prompts) * STEPS
lengths = [len(row.tokens) for row in model.tokenizer.encode(prompts, True)]
print(f"{machine()}; prompts of {min(lengths)} to {max(lengths)} tokens")

model.backend.load()
settings = dict(alphas=ALPHA, unit="raw", max_new_tokens=STEPS, ignore_eos=True)
ours, _ = timed(es.sweep, model, direction, prompts, **settings)
peak = torch.cuda.max_memory_allocated() / 2**30
print(
    f"emosight                 {ours:6.1f} s {new_tokens / ours:7,.0f} tokens/s, peak {peak:.0f} GiB",
    flush=True,
)
model.unload()

for rows in arguments.rows:
    peer = Peer(folder, torch.bfloat16, "cuda")
    peer.write(prompts[:1], 2, True)
    try:
        seconds, _ = timed(peer.hand_batched, cells, prompts, STEPS, True, rows)
        print(
            f"hand batching, {rows} rows {seconds:6.1f} s {new_tokens / seconds:7,.0f} tokens/s {seconds / ours:.2f}x"
        )
    except torch.OutOfMemoryError:
        print(f"hand batching, {rows} rows: out of memory")
    del peer
    torch.cuda.empty_cache()
