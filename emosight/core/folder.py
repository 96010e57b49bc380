"""A study's folder: the results in it, its notes, and its subfolders."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from emosight.core.errors import EmosightError
from emosight.core.files import as_path, read_json_object
from emosight.core.netcdf import read
from emosight.core.provenance import require

NOTES = "study.json"
# Each file, in the order in which a study makes them, and a variable that it must have.
RESULTS = {
    "activations": "activation",
    "probes": "score",
    "directions": None,
    "geometry": "projection",
    "readout": "weight",
    "monitored": "token",
    "scan": "slope",
    "tune": "trial_score",
    "sweep": "text",
    "scored": "score",
    "effects": "effect",
    "windows": "found",
    "controls": "kind",
    "ratings": "rating",
    "stories": "text",
    "atlas": "position",
    "atlas_profile": "score",
    "suppression": "removed",
    "behaviour": "effect",
}


class StudyFolder:
    """Reads whichever results a folder has, each at most once."""

    def __init__(self, path: str | Path, parent: "StudyFolder | None" = None) -> None:
        self.path = as_path(path)
        self.parent = parent
        self._results: dict[str, Any] = {}
        if not self.path.is_dir():
            raise EmosightError(f"{self.path} is not a folder.")

    def get(self, name: str) -> Any:
        """The result in `<name>.nc`, or None."""
        if name not in self._results:
            self._results[name] = self._read(name)
        return self._results[name]

    def _read(self, name: str) -> Any:
        file = self.path / f"{name}.nc"
        result = read(file) if file.exists() else None
        if result is not None and (variable := RESULTS[name]):
            require(result, f"{file} to hold {name} results", variable)
        return result

    @property
    def label(self) -> str:
        """The path from the study's top folder, which itself has an empty label."""
        return f"{self.parent.label}/{self.path.name}".lstrip("/") if self.parent else ""

    @cached_property
    def notes(self) -> dict[str, Any]:
        """What the recipe said about the study. Empty for results that were made step by step."""
        file = self.path / NOTES
        if file.exists():
            return read_json_object(file)
        return self.parent.notes if self.parent else {}

    @cached_property
    def children(self) -> dict[str, "StudyFolder"]:
        """The subfolders that hold results: one for each further sweep or model."""
        found = (p for p in sorted(self.path.iterdir()) if p.suffix != ".parts" and any(p.glob("*.nc")))
        return {path.name: type(self)(path, self) for path in found}

    def walk(self) -> Iterator["StudyFolder"]:
        yield self
        for child in self.children.values():
            yield from child.walk()
