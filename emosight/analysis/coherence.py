"""Whether generated text is still text: four measures, and the gate that they make."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.settings.scoring import ScoreSettings

SPAN = 8
ORDINARY_PERPLEXITY = 3.0
_ONE_SCRIPT = dict.fromkeys(("HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "IDEOGRAPHIC"), "CJK")


def coherence(runs: xr.Dataset, settings: ScoreSettings) -> xr.Dataset:
    """`runs` with `coherent` and the measures behind it, and the same for the baseline where there is one.

    The gate asks whether steering broke the text, so it allows what the unsteered model does anyway.
    Perplexity needs a model, and counts where `runs` has it.
    """
    prefixes = [prefix for prefix in ("", "baseline_") if f"{prefix}text" in runs]
    context = runs["prompt"].astype(object)
    if "baseline_text" in runs:
        context = context + _by_prompt(runs["baseline_text"].astype(object), np.add.reduce)
    runs = runs.copy()
    for prefix in prefixes:
        text = runs[f"{prefix}text"]
        runs[f"{prefix}repetition"] = _each(repetition, float, text)
        runs[f"{prefix}empty"] = _each(is_empty, bool, text)
        runs[f"{prefix}script_drift"] = _each(script_drift, float, text, context)
    limits = _limits(runs, settings)
    for prefix in prefixes:
        coherent = ~runs[f"{prefix}empty"]
        for measure, limit in limits.items():
            coherent = coherent & (runs[prefix + measure] <= limit)
        runs[f"{prefix}coherent"] = coherent
    return runs


def _limits(runs: xr.Dataset, settings: ScoreSettings) -> dict[str, Any]:
    limits: dict[str, Any] = {
        "repetition": settings.max_repetition,
        "script_drift": settings.max_script_drift,
    }
    if "perplexity" in runs:
        usual = ORDINARY_PERPLEXITY
        if "baseline_perplexity" in runs:
            usual = _by_prompt(runs["baseline_perplexity"].fillna(usual), np.median).clip(min=usual)
        limits["perplexity"] = settings.max_perplexity_ratio * usual
    return limits


def repetition(text: str) -> float:
    """The share of runs of `SPAN` characters that came earlier in the text. It needs no notion of a word."""
    plain = " ".join(text.casefold().split())
    runs = [plain[start : start + SPAN] for start in range(len(plain) - SPAN + 1)]
    return 1 - len(set(runs)) / len(runs) if runs else 0.0


def is_empty(text: str) -> bool:
    return not any(character.isalnum() for character in text)


def script_drift(text: str, context: str) -> float:
    """The share of the text's letters whose script `context` does not use."""
    used, expected = _scripts(text), _scripts(context)
    return sum(count for script, count in used.items() if script not in expected) / max(used.total(), 1)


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
