"""Whether generated text is still text: five measures, and the gate that they make."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.settings.scoring import ScoreSettings

SPAN = 8
SHORT_TEXT = 64
ORDINARY_PERPLEXITY = 3.0
"""No baseline counts as lower: greedy text is far more predictable than other fluent text."""
_STUTTER = re.compile(rb"(.{1,12}?)\1{3,}")
_ONE_SCRIPT = dict.fromkeys(("HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "IDEOGRAPHIC"), "CJK")


def prefixes(runs: xr.Dataset) -> list[str]:
    """What the names of the steered texts' variables start with, and those of any baseline's."""
    return [prefix for prefix in ("", "baseline_") if f"{prefix}text" in runs]


def coherence(runs: xr.Dataset, settings: ScoreSettings) -> xr.Dataset:
    """`runs` with `coherent` and the measures behind it, and the same for the baseline where there is one.

    The gate asks whether steering broke the text, so it allows what the unsteered model does anyway.
    Perplexity needs the model, so `runs` brings it.
    """
    context = runs["prompt"].astype(object)
    if "baseline_text" in runs:
        context = context + _by_prompt(runs["baseline_text"].astype(object), np.add.reduce)
    runs = runs.copy()
    for prefix in prefixes(runs):
        text = runs[f"{prefix}text"]
        runs[f"{prefix}repetition"] = _each(repetition, float, text)
        runs[f"{prefix}stutter"] = _each(stutter, float, text)
        runs[f"{prefix}empty"] = _each(is_empty, bool, text)
        runs[f"{prefix}script_drift"] = _each(script_drift, float, text, context)
    limits: dict[str, Any] = {"stutter": settings.max_stutter, "script_drift": settings.max_script_drift}
    limits["repetition"] = runs["repetition_limit"] = _repetition_limit(runs, settings)
    limits["perplexity"] = runs["perplexity_limit"] = _perplexity_limit(runs, settings)
    for prefix in prefixes(runs):
        coherent = ~runs[f"{prefix}empty"]
        for measure, limit in limits.items():
            coherent = coherent & (runs[prefix + measure] <= limit)
        runs[f"{prefix}coherent"] = coherent
    return runs


def _repetition_limit(runs: xr.Dataset, settings: ScoreSettings) -> xr.DataArray:
    """Where unsteered text loops, a text must only say half as much that is new.

    Other prompts count too: the smallest push decides which prompts such a model loops on.
    """
    baseline = runs.get("baseline_repetition", xr.DataArray(0.0))
    usual = _by_prompt(baseline, np.max).clip(min=np.quantile(baseline.values, 0.9, method="lower"))
    return xr.where(usual > settings.max_repetition, (1 + usual) / 2, settings.max_repetition)


def _perplexity_limit(runs: xr.Dataset, settings: ScoreSettings) -> xr.DataArray:
    """Sampling and other languages raise the baseline's perplexity, and the limit with it."""
    baseline = runs.get("baseline_perplexity", xr.DataArray(np.nan)).fillna(ORDINARY_PERPLEXITY)
    usual = _by_prompt(baseline, np.median).clip(min=max(np.median(baseline.values), ORDINARY_PERPLEXITY))
    return settings.max_perplexity_ratio * usual


def repetition(text: str) -> float:
    """The share of runs of `SPAN` characters that came earlier in the text. It needs no notion of a word."""
    plain = _plain(text)
    runs = [plain[start : start + SPAN] for start in range(len(plain) - SPAN + 1)]
    return 1 - len(set(runs)) / len(runs) if runs else 0.0


def stutter(text: str) -> float:
    """The share of the text in which a word or two come four times or more in a row."""
    # In UTF-8, a word has about as many bytes in any script. A short cry, "Nooooo!", is no stutter.
    plain = _plain(text).encode(errors="replace")
    return sum(len(found[0]) for found in _STUTTER.finditer(plain)) / max(len(plain), SHORT_TEXT)


def is_empty(text: str) -> bool:
    return not any(character.isalnum() for character in text)


def script_drift(text: str, context: str) -> float:
    """The share of the text's letters whose script `context` does not use."""
    used, expected = _scripts(text), _scripts(context)
    return sum(count for script, count in used.items() if script not in expected) / max(used.total(), 1)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _scripts(text: str) -> Counter[str]:
    return Counter(filter(None, map(_script, text)))


@cache
def _script(character: str) -> str:
    """A letter's Unicode name begins with its script."""
    if not character.isalpha():
        return ""
    name = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "UNNAMED").partition(" ")[0]
    return _ONE_SCRIPT.get(name, name)


def _each(measure: Callable[..., Any], dtype: type, *texts: xr.DataArray) -> xr.DataArray:
    return xr.apply_ufunc(np.vectorize(cache(measure), otypes=[dtype]), *texts, keep_attrs=False)


def _by_prompt(baseline: xr.DataArray, combine: Callable[..., Any]) -> xr.DataArray:
    return baseline.reduce(combine, "sample") if "sample" in baseline.dims else baseline
