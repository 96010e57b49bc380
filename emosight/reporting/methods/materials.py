"""What a methods paragraph says of a study's texts: where they come from, and how they fell into classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from emosight.analysis.fitting.activations import stimuli_of, usable
from emosight.analysis.fitting.folds import groups_of
from emosight.analysis.fitting.targets import Target, read_targets
from emosight.analysis.probes.kinds import KINDS
from emosight.core.errors import EmosightError
from emosight.core.folder import StudyFolder
from emosight.core.inputs.labelled import read_questions, read_signed_prompts
from emosight.core.inputs.prompts import read_prompts
from emosight.core.inputs.stimuli import read_stimuli
from emosight.core.settings.inputs import BUNDLED_PREFIX
from emosight.core.settings.representation import TargetSettings


@dataclass(frozen=True)
class Stimuli:
    count: int
    groups: int | None
    source: str
    """"bundled", "emobank" or "own"."""


@dataclass(frozen=True)
class Classes:
    name: str
    high: int
    low: int
    neither: int
    high_label: str | None = None
    midpoint: float | None = None
    """Where ratings, from `lowest` to `highest`, were split. None for labels."""
    lowest: float | None = None
    highest: float | None = None


def stimuli_used(folder: StudyFolder, results: Mapping[str, Any]) -> Stimuli | None:
    fullest = max(results.values(), key=lambda result: result.sizes.get("stimulus", 0))
    if "stimulus" not in fullest.dims:
        return None
    groups = groups_of(stimuli_of(fullest)).max() + 1 if "group" in fullest.coords else None
    return Stimuli(fullest.sizes["stimulus"], groups, _source(fullest, folder))


def _source(stimuli: xr.Dataset, folder: StudyFolder) -> str:
    """The recipe says where the stimuli came from. Without one, their texts tell."""
    if (recipe := folder.notes.get("recipe")) is None:
        bundled = "text" in stimuli.coords and np.isin(stimuli.text, read_stimuli()["text"]).all()
        return "bundled" if bundled else "own"
    table = recipe.get("variants", {}).get(folder.path.name, recipe).get("stimuli") or {}
    path = table.get("path") or BUNDLED_PREFIX
    return "bundled" if path.startswith(BUNDLED_PREFIX) else "emobank" if path.endswith(":emobank") else "own"


def classes_of(acts: xr.Dataset | None, used: Mapping[str, Any], result: xr.Dataset | None) -> list[Classes]:
    """Each target's classes in a step that `used` these settings.

    The sides that its `result` holds come first. The activations add the scale, where they still agree with those.
    """
    if "kinds" in used and all(KINDS[kind].rated for kind in used["kinds"]):
        return []  # regression makes no classes
    settings = TargetSettings.parse({key: used[key] for key in TargetSettings.model_fields if key in used})
    targets = {target.name: target for target in _targets(acts, settings)}
    if result is None or "side" not in result:
        sides = {name: target.sides for name, target in targets.items()}
    else:
        side = result["side"].isel(labels=0, missing_dims="ignore")
        sides = dict(zip(np.ravel(side["target"]), np.atleast_2d(side), strict=True))
    found = []
    for name, own in sides.items():
        high, low, target = int((own > 0).sum()), int((own < 0).sum()), targets.get(name)
        if target is None or not np.array_equal(own, target.sides, equal_nan=True):
            found.append(Classes(name, high, low, len(own) - high - low))
        elif target.midpoint is not None:
            found.append(Classes(name, high, low, len(own) - high - low, **_scale(target, settings)))
    return found


def _targets(acts: xr.Dataset | None, settings: TargetSettings) -> list[Target]:
    try:
        return [] if acts is None else read_targets(stimuli_of(usable(acts)), settings)
    except EmosightError:
        return []  # the activations are of other stimuli by now


def _scale(target: Target, settings: TargetSettings) -> dict[str, Any]:
    values = target.values[np.isfinite(target.values)]
    if target.midpoint != 0 or not set(values) <= {-1, 0, 1}:
        return {"midpoint": target.midpoint, "lowest": values.min(), "highest": values.max()}
    if isinstance(settings.high, dict):
        return {"high_label": settings.high.get(target.name)}
    return {"high_label": None if target.name in ("valence", "arousal") else settings.high}


def wording_of(prompts: xr.DataArray) -> str:
    """The words around each bundled text, with … in its place. Empty unless all are bundled and worded alike."""
    wordings = set()
    for prompt in map(str, prompts.values.flat):
        if (held := next((text for text in _bundled_prompts() if text in prompt), None)) is None:
            return ""
        wordings.add(prompt.replace(held, "…"))
    return wordings.pop() if len(wordings) == 1 else ""


@cache
def _bundled_prompts() -> list[str]:
    return [*read_questions()["question"], *read_signed_prompts()["text"], *read_prompts()]
