"""A methods paragraph, from the settings and versions that the results themselves record."""

import re
from collections.abc import Mapping
from typing import Any

from emosight.analysis.steering.changes import COHERENT
from emosight.analysis.steering.coherence import ORDINARY_PERPLEXITY
from emosight.core.folder import StudyFolder
from emosight.core.provenance import MODEL_KEYS, PACKAGES, settings_of
from emosight.reporting.methods.materials import classes_of, stimuli_used, wording_of
from emosight.reporting.templating import render

_STEERED = ("scored", "sweep", "effects", "tune", "scan", "suppression", "behaviour")
# Each step, and the results to ask for its settings, in order.
_WITNESSES = {
    "extract": ("activations", "probes", "geometry", "directions", "readout", *_STEERED),
    "probe": ("probes",),
    "directions": (*_STEERED, "directions"),
    "read_directions": _STEERED,
    "sweep": ("scored", "sweep", "effects"),
    "score": ("scored", "effects"),
    "monitor": ("monitored",),
    "generate": ("monitored",),
}
_OWN_WITNESS = (
    "geometry readout stories atlas scan tune effects windows controls ratings suppression behaviour"
)


def paragraph(folder: StudyFolder, results: Mapping[str, Any]) -> str:
    """For the `results` of one folder, by name."""
    steps = {
        step: next(
            filter(None, (settings_of(results[name], step) for name in names if name in results)), None
        )
        for step, names in (_WITNESSES | {name: (name,) for name in _OWN_WITNESS.split()}).items()
    }
    split = {"probe": results.get("probes"), "geometry": results.get("geometry"), "directions": None}
    text = render(
        "methods/paragraph.txt",
        **steps,
        results=results,
        model={key: r.attrs[key] for r in results.values() for key in MODEL_KEYS if key in r.attrs},
        stimuli=stimuli_used(folder, results),
        classes={
            step: classes_of(results.get("activations"), used, result)
            for step, result in split.items()
            if (used := steps[step])
        },
        settings_of=settings_of,
        wording_of=wording_of,
        ordinary_perplexity=ORDINARY_PERPLEXITY,
        coherent_share=COHERENT,
        versions=_versions(results),
    )
    return re.sub(r" (?=[,.;)](?: |\.|$))", "", " ".join(text.split()))


def _versions(results: Mapping[str, Any]) -> list[str]:
    keys = {package: f"{package}_version" for package in PACKAGES}
    found = {name: {r.attrs[key] for r in results.values() if key in r.attrs} for name, key in keys.items()}
    return [f"{package} {' or '.join(sorted(versions))}" for package, versions in found.items() if versions]
