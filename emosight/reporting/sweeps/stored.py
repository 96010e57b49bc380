"""Which of a folder's results speak for its sweep."""

import xarray as xr

from emosight.analysis.steering.effects import effects
from emosight.core.folder import StudyFolder


def sweep_file(folder: StudyFolder) -> str | None:
    """The name of the result that holds the folder's generations: scored if they have been."""
    return next((name for name in ("scored", "sweep") if "text" in (folder.get(name) or ())), None)


def current_effects(folder: StudyFolder) -> xr.Dataset | None:
    """The folder's effects or, if it has none, those of its scores."""
    stored, scored = folder.get("effects"), folder.get("scored")
    return effects(scored) if stored is None and scored is not None else stored
