"""The independent reference: plain transformers with hooks, one text at a time, and no cache."""

from contextlib import ExitStack
from functools import cache

import numpy as np
import torch
import transformers

_BLOCKS = ("model.layers", "transformer.h", "gpt_neox.layers", "model.language_model.layers")
_BLOCKS += ("model.decoder.layers", "backbone.layers")


@cache
class Reference:
    def __init__(self, folder, device="cpu"):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.module = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, attn_implementation="eager"
        ).to(device)
        modules = dict(self.module.named_modules())
        self.blocks = next(modules[path] for path in _BLOCKS if path in modules)
        self.stops = np.atleast_1d(self.module.generation_config.eos_token_id).tolist()

    def encode(self, text, chat=None):
        if chat or (chat is None and self.tokenizer.chat_template):
            turn = [{"role": "user", "content": text}]
            options = dict(add_generation_prompt=True, enable_thinking=False, return_dict=False)
            return self.tokenizer.apply_chat_template(turn, **options)
        return self.tokenizer(text)["input_ids"]

    @torch.no_grad()
    def run(self, tokens, changes=()):
        """Logits, and each block's input and output. A change is (layer, site, function of the hidden states)."""
        seen = {"input": [], "output": []}

        def visit(layer, site, value):
            hidden = value if torch.is_tensor(value) else value[0]
            for change in changes:
                if change[:2] == (layer, site):
                    hidden = change[2](hidden[0].cpu()).to(hidden)[None]
            seen[site].append(hidden[0].cpu().numpy())
            return hidden if torch.is_tensor(value) else (hidden, *value[1:])

        with ExitStack() as hooks:
            for i, block in enumerate(self.blocks):
                hooks.enter_context(block.register_forward_pre_hook(lambda _, x, i=i: visit(i, "input", x)))
                hooks.enter_context(block.register_forward_hook(lambda _, __, x, i=i: visit(i, "output", x)))
            logits = self.module(torch.tensor([tokens], device=self.module.device), use_cache=False).logits[0]
        return logits.cpu(), {site: np.stack(values) for site, values in seen.items()}

    def write(self, prompt, steps, changes=(), tokens="all", chat=None, ignore_eos=False, pick=None):
        """The greedy text and its number of tokens."""
        sequence = self.encode(prompt, chat)
        start = len(sequence)

        def limited(function):
            def change(hidden):
                generated = torch.arange(len(hidden))[:, None] >= start
                reached = {"all": generated | True, "prompt": ~generated, "generated": generated}[tokens]
                return torch.where(reached, function(hidden), hidden)

            return change

        for step in range(steps):
            logits = self.run(sequence, [(layer, site, limited(f)) for layer, site, f in changes])[0][-1]
            token = int(pick(logits, step) if pick else logits.argmax())
            if token in self.stops and not ignore_eos:
                break
            sequence.append(token)
        return self.tokenizer.decode(sequence[start:], skip_special_tokens=True), len(sequence) - start

    def log_probability(self, prompt, text, changes=(), chat=None):
        """Of each token of the text, after the prompt."""
        opening, rest = self.encode(prompt, chat), self.tokenizer(text, add_special_tokens=False)["input_ids"]
        logits = self.run(opening + rest, changes)[0][len(opening) - 1 : -1]
        return logits.log_softmax(-1)[range(len(rest)), rest].numpy()


def holding(direction, layer, low=0.0, high=0.0):
    """Keep the component between two relative doses about neutral, at every position but the first."""
    at = direction.sel(layer=layer)
    unit, bounds = torch.tensor(at.values), [float(at.neutral + dose * at.norm) for dose in (low, high)]

    def change(hidden):
        along = hidden[1:] @ unit
        return torch.cat([hidden[:1], hidden[1:] + torch.outer(along.clamp(*bounds) - along, unit)])

    return layer, "output", change


def adding(layer, vector, site="output"):
    push = torch.tensor(np.asarray(vector), dtype=torch.float32)
    return (int(layer), site, lambda hidden: hidden + push)
