"""Each prompt's change from its own baseline: what every statistic of a sweep starts from."""

from typing import Any

import numpy as np
import xarray as xr

from emosight.analysis.steering.resampling import Scale
from emosight.core.errors import EmosightError
from emosight.core.provenance import require

COHERENT = 0.9
"""The share of a cell's texts that must be coherent for a finding to rest on it."""

_SUREST = 0.999


def checked(scored: xr.Dataset) -> xr.Dataset:
    """`score`, `baseline_score` and `coherent` alone. A text without a score counts as incoherent."""
    require(scored, "a scored sweep", "score", "baseline_score")
    if "prompt" not in scored.score.dims or not scored.score.size:
        raise EmosightError("The scores need a `prompt` dimension, and at least one text.")
    kept = scored[["score", "baseline_score"]].astype(float)
    scoreless = ~np.isfinite(kept.score - kept.baseline_score)
    coherent = ~scoreless.any([dim for dim in scoreless.dims if dim == "scorer"])
    if "coherent" in scored:
        coherent = coherent & (scored.coherent == 1)
    return kept.assign(coherent=coherent)


def by_prompt(values: xr.DataArray) -> xr.DataArray:
    """A prompt's samples are not independent, so they are averaged before anything else."""
    return values.mean("sample") if "sample" in values.dims else values


def change(scored: xr.Dataset) -> xr.DataArray:
    """An incoherent text counts as no change: to drop it would select on the outcome."""
    return by_prompt((scored.score - scored.baseline_score).where(scored.coherent, 0))


def coherence(scored: xr.Dataset) -> xr.DataArray:
    return by_prompt(scored.coherent).mean("prompt")


def usable(scored: xr.Dataset) -> xr.DataArray:
    """The cells that are coherent enough for a finding."""
    return coherent_enough(coherence(scored))


def coherent_enough(share: Any) -> Any:
    return share >= COHERENT - 1e-9


def two_sided(data: xr.Dataset | xr.DataArray) -> bool:
    return data.sizes.get("sign") == 2


def odd_part(changes: xr.DataArray) -> xr.DataArray:
    """What follows the sign: (Δ₊ − Δ₋) / 2. With one sign, the change in that sign's direction."""
    return (changes * changes.sign).mean("sign")


def even_part(changes: xr.DataArray) -> xr.DataArray:
    """What both signs share: (Δ₊ + Δ₋) / 2."""
    return changes.mean("sign")


def score_scale(scored: xr.Dataset) -> Scale:
    """A scorer that puts most baselines near ±1 can flip any text, whether or not one flipped here."""
    extreme = abs(scored.baseline_score) > 0.9
    jump = (extreme.mean([dim for dim in extreme.dims if dim != "scorer"]) > 0.5) * 1.5
    limit = max(1.0, reach(scored))  # Hand-built scores may be on a wider scale.
    return Scale(jump, -limit, limit)


def change_scale(scored: xr.Dataset) -> Scale:
    """Of a change, and of the even part: as far as from one end of the scores to the other."""
    jump, low, high = score_scale(scored)
    return Scale(jump, low - high, high - low)


def odd_scale(scored: xr.Dataset) -> Scale:
    """The odd part takes its share of one sign's change, and none of the baseline's."""
    jump, low, high = change_scale(scored)
    return Scale(jump / scored.sign.size, low / scored.sign.size, high / scored.sign.size)


def reach(scored: xr.Dataset) -> float:
    """The farthest from 0 that the scorer put a coherent text."""
    scores = (scored.score.where(scored.coherent), scored.baseline_score)
    return max(1e-6, *(float(abs(values).fillna(0).max()) for values in scores))


def equal_room(scored: xr.Dataset, limit: float) -> xr.Dataset:
    """Cut the scores at one distance either side of the median baseline: that to the nearer of ±`limit`.

    Then a scorer that levels off cannot favour the sign that has more room.
    """
    middle = float(scored.baseline_score.median())
    room = limit - abs(middle)
    return scored.assign(scored[["score", "baseline_score"]].clip(middle - room, middle + room))


def log_odds(scored: xr.Dataset, limit: float) -> xr.Dataset:
    """Scores within ±`limit` as log-odds, with `equal_room`: a real scorer levels off in log-odds too."""
    odds = {
        name: 2 * np.arctanh(_SUREST * (scored[name] / limit).clip(-1, 1))
        for name in ("score", "baseline_score")
    }
    return equal_room(scored.assign(odds), 2 * np.arctanh(_SUREST))


def paired_signs(scored: xr.Dataset) -> xr.Dataset:
    """Where either sign's text is incoherent both count as no change, or gibberish would look uneven."""
    return scored.assign(coherent=scored.coherent.all("sign").broadcast_like(scored.coherent))
