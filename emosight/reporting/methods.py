"""A methods paragraph, from the settings and versions that the results themselves record."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np

from emosight.analysis.steering.changes import COHERENT
from emosight.analysis.steering.coherence import ORDINARY_PERPLEXITY
from emosight.core.folder import StudyFolder
from emosight.core.inputs.stimuli import read_stimuli
from emosight.core.provenance import MODEL_KEYS, PACKAGES, settings_of
from emosight.core.settings.inputs import BUNDLED_PREFIX
from emosight.reporting.results import present, sweep_file
from emosight.reporting.templating import render

# Each step, and the results to ask for its settings: its own first, then those made from it.
_WITNESSES = {
    "extract": ("activations", "probes", "geometry", "directions"),
    "probe": ("probes",),
    "directions": ("scored", "sweep", "effects", "directions"),
    "geometry": ("geometry",),
    "sweep": ("scored", "sweep", "effects"),
    "score": ("scored", "effects"),
    "effects": ("effects",),
    "windows": ("windows",),
    "controls": ("controls",),
}


def paragraphs(study: StudyFolder) -> dict[str, str]:
    """One for each folder that holds results, by its label."""
    return {folder.label: _paragraph(folder) for folder in study.walk() if present(folder)}


def command(study: StudyFolder) -> str:
    return study.notes.get("command") or f"emosight report {shlex.quote(str(study.path))}"


def _paragraph(folder: StudyFolder) -> str:
    results = present(folder)
    steps = {
        step: next(
            filter(None, (settings_of(results[name], step) for name in names if name in results)), None
        )
        for step, names in _WITNESSES.items()
    }
    grid = results.get(sweep_file(folder) or "effects")
    scored = results.get("scored", results.get("effects"))
    stimuli = max(results.values(), key=lambda result: result.sizes.get("stimulus", 0))
    text = render(
        "methods.txt",
        **steps,
        results=results,
        model={key: r.attrs[key] for r in results.values() for key in MODEL_KEYS if key in r.attrs},
        stimuli=stimuli.sizes.get("stimulus"),
        bundled=_are_bundled(stimuli, folder),
        grid=grid,
        prompts=grid is not None and grid.sizes.get("prompt"),
        scorers=None if scored is None else scored.coords.get("scorer"),
        perplexity=scored is not None and "perplexity" in scored,
        ordinary_perplexity=ORDINARY_PERPLEXITY,
        coherent_share=COHERENT,
        versions=_versions(results),
    )
    return re.sub(r" (?=[,.)](?: |\.|$))", "", " ".join(text.split()))


def _are_bundled(stimuli: Any, folder: StudyFolder) -> bool:
    """The recipe says where the stimuli came from. Without one, their texts tell."""
    if (recipe := folder.notes.get("recipe")) is None:
        return "text" in stimuli.coords and bool(np.isin(stimuli.text, read_stimuli()["text"]).all())
    table = recipe.get("variants", {}).get(folder.path.name, recipe).get("stimuli") or {}
    return not table.get("path") or table["path"].startswith(BUNDLED_PREFIX)


def _versions(results: Mapping[str, Any]) -> list[str]:
    keys = {package: f"{package}_version" for package in PACKAGES}
    found = {name: {r.attrs[key] for r in results.values() if key in r.attrs} for name, key in keys.items()}
    return [f"{package} {' or '.join(sorted(versions))}" for package, versions in found.items() if versions]
