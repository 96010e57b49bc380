"""The perplexities that `score` measures, as an array."""

from collections import ChainMap

import numpy as np

from emosight.study.likelihood import perplexities


def perplexity(model, prompts, texts, *, chat=None):
    """Of each text after its prompt, in their order."""
    pairs = list(zip(map(str, prompts), map(str, texts), strict=True))
    found = dict(ChainMap(*perplexities(model, sorted(set(pairs)), chat)))
    return np.array([found[pair] for pair in pairs])
