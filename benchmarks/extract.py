"""Times extraction of 2,000 uneven texts beside transformers' `output_hidden_states` in padded batches of 32.

Both sides start with their weights in memory, and keep the last token and the mean at every layer.
"""

import numpy as np
import torch
from peers import SMOL, Peer, machine, timed

import emosight as es

random = np.random.default_rng(0)
words = " ".join(es.read_stimuli()["text"]).split()
lengths = random.lognormal(2.5, 0.7, 2000).clip(2, 120).astype(int)  # like sentences in a corpus
texts = [" ".join(random.choice(words, length)) for length in lengths]


@torch.inference_mode()
def padded_batches(peer, texts):
    pooled = []
    for first in range(0, len(texts), 32):
        inputs = peer.tokenizer(
            texts[first : first + 32], padding=True, padding_side="right", return_tensors="pt"
        )
        states = peer.module.model(**inputs, output_hidden_states=True, use_cache=False).hidden_states[1:]
        mask = inputs.attention_mask
        weights = torch.nn.functional.pad(mask[:, 1:], (1, 0))[:, None] / (mask.sum(1)[:, None, None] - 1)
        ends = (torch.arange(len(mask)), mask.sum(1) - 1)
        pooled += [(state[ends].float(), weights @ state.float()) for state in states]
    return pooled


model = es.load(SMOL)
model.backend.load()
peer = Peer(SMOL, getattr(torch, model.provenance["dtype"]))
padded_batches(peer, texts[:2])
ours, acts = timed(es.extract, model, texts)
print(
    f"{machine()}; {model.provenance['dtype']}; {int(acts.n_tokens.sum()):,} tokens\nemosight {ours:26.1f} s"
)
for label, given in {"as they come": texts, "sorted by length": sorted(texts, key=len)}.items():
    seconds, _ = timed(padded_batches, peer, given)
    print(f"transformers, {label:16} {seconds:4.1f} s {seconds / ours:.2f}x")
