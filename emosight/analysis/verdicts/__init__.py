"""Judges each claim as supported, contradicted or inconclusive."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import xarray as xr

from emosight.analysis.steering.staleness import CurrentFolder
from emosight.analysis.verdicts.atlas import atlas
from emosight.analysis.verdicts.circumplex import circumplex
from emosight.analysis.verdicts.comparisons import comparisons
from emosight.analysis.verdicts.decoding import decoding, nonlinear
from emosight.analysis.verdicts.steering import steering
from emosight.analysis.verdicts.suppression import behaviour, suppression
from emosight.analysis.verdicts.training import checkpoints
from emosight.analysis.verdicts.verdict import Verdict
from emosight.core.folder import StudyFolder
from emosight.core.provenance import stamp

# In the order in which a report lists their claims: the representation, steering, then the open questions.
JUDGES: list[Callable[[StudyFolder], Iterable[Verdict]]] = [
    decoding,
    circumplex,
    steering,
    comparisons,
    checkpoints,
    nonlinear,
    atlas,
    suppression,
    behaviour,
]


def verdicts(folder: str | Path | StudyFolder) -> xr.Dataset:
    """Judge every claim that the results in a study's folder, and in its subfolders, bear on.

    Returns `statement`, `verdict`, `evidence`, `estimate`, `low` and `high` along `claim`. The coordinate
    `study` names each one's subfolder, and is empty for the top folder.
    """
    top = folder if isinstance(folder, StudyFolder) else CurrentFolder(folder)
    rows = [
        asdict(verdict) | {"study": study.label}
        for study in top.walk()
        for judge in JUDGES
        for verdict in judge(study)
    ]
    types = {field.name: float if field.type is float else str for field in fields(Verdict)} | {"study": str}
    columns = {name: ("claim", np.array([row[name] for row in rows], kind)) for name, kind in types.items()}
    source = next((found for name in ("scored", "probes") if (found := top.get(name)) is not None), None)
    return stamp(xr.Dataset(columns).set_coords("study"), "verdicts", getattr(source, "attrs", {}))
