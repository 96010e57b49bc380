"""What a study's folder already holds, so that a run redoes only what is missing or out of date."""

import json
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from emosight.core.errors import EmosightError
from emosight.core.files import checksum, held_lock, replacing
from emosight.core.folder import NOTES, StudyFolder
from emosight.core.settings.engine import GRID_SETTINGS
from emosight.core.store import new_part, parts_folder

Identity = Mapping[str, Any]

SUMMARIES = ("verdicts.nc", "report.html")
"""Made from all the results, at the end of every run."""
FREE_TO_CHANGE = {
    *("extract.layers", "extract.pooling"),
    *(f"sweep.{name}" for name in GRID_SETTINGS),
    *("prompts", "scorer versions"),
    *("suppression.ranges", "suppression.ordinary", "signed_prompts"),
    *("behaviour.layers", "behaviour.alphas", "behaviour.controls", "behaviour.path", "questions"),
}
"""Finished work is stored by these, so a change to one of them replaces none of it."""
_ALTERED = "has been changed or damaged since the run that made it"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    lock = held_lock(folder / ".emosight-run.lock", folder)
    try:
        yield
    finally:
        lock.release()


class Ledger:
    """The `results` entry of study.json: for each file, all that it was made from, and its checksum."""

    def __init__(self, folder: Path, notes: Mapping[str, Any]) -> None:
        self.folder, self.notes = folder, notes
        self.entries: dict[str, dict[str, Any]] = _stored(folder / NOTES)

    def begin(self, wanted: Mapping[str, Identity], resumable: Collection[str], overwrite: bool) -> None:
        """Clear away what is out of date. Stop first if that would cost work, unless told to overwrite."""
        wanted = json.loads(json.dumps(wanted))
        known = {*self.entries, *wanted}
        conflicts = {file: why for file in [*wanted, *self.entries] if (why := self._conflict(file, wanted))}
        if conflicts or not self.entries:
            self._refuse_strays(known)
        if not self.entries:
            conflicts |= {
                file: "was not made by a run" for file in SUMMARIES if (self.folder / file).exists()
            }
        if conflicts and not overwrite:
            file, why = next(iter(conflicts.items()))
            raise EmosightError(
                f"{self.folder / file} {why}. Choose another folder, or replace what differs "
                "with --overwrite (overwrite=True)."
            )
        current = {f: e for f, e in self.entries.items() if f not in conflicts and e["from"] == wanted.get(f)}
        for file in (*SUMMARIES, *sorted(known - current.keys())):
            self._clear(file, keep_work=file in resumable and conflicts.get(file) != _ALTERED)
        self.entries = {file: current.get(file, {"from": made_from}) for file, made_from in wanted.items()}
        self._save()

    def has(self, file: str) -> bool:
        return "sha256" in self.entries[file] and (self.folder / file).exists()

    def record(self, file: str) -> None:
        self.entries[file]["sha256"] = checksum(self.folder / file)
        self._save()

    def _conflict(self, file: str, wanted: Mapping[str, Identity]) -> str | None:
        path, entry = self.folder / file, self.entries.get(file)
        if not path.exists() and not parts_folder(path).exists():
            return None
        if entry is None:
            return "was not made by a run"
        if file not in wanted:
            return "belongs to an earlier recipe, and this one would not make it"
        before, now = entry["from"], wanted[file]
        keys = [key for key in {**before, **now} if key not in FREE_TO_CHANGE]
        if differences := [_difference(key, before, now) for key in keys if before.get(key) != now.get(key)]:
            return f"was made with other settings: {'; '.join(differences)}"
        if self.has(file) and entry["sha256"] != checksum(path):
            return _ALTERED
        return None

    def _refuse_strays(self, known: set[str]) -> None:
        """The report would show these as part of this study, and they are not ours to delete."""
        for part in StudyFolder(self.folder).walk():
            for path in sorted(part.path.glob("*.nc")):
                if path.relative_to(self.folder).as_posix() not in {*known, *SUMMARIES}:
                    raise EmosightError(
                        f"{path} is no part of this recipe, but would end up in its report. "
                        "Move it away, or choose another folder."
                    )

    def _clear(self, file: str, keep_work: bool) -> None:
        """Take a file out of the report's sight. Among its step's parts, what still holds is used again."""
        path = self.folder / file
        try:
            if keep_work and path.exists():
                parts_folder(path).mkdir(exist_ok=True)
                path.rename(new_part(path))
            path.unlink(missing_ok=True)
            if not keep_work and parts_folder(path).exists():
                shutil.rmtree(parts_folder(path))
        except OSError as error:
            raise EmosightError(f"Cannot replace {path}: {error.strerror}.") from error
        for subfolder in Path(file).parents[:-1]:
            with suppress(OSError):
                (self.folder / subfolder).rmdir()

    def _save(self) -> None:
        with replacing(self.folder / NOTES) as temporary:
            temporary.write_text(
                json.dumps({**self.notes, "results": self.entries}, indent=1), encoding="utf-8"
            )


def _stored(path: Path) -> dict[str, dict[str, Any]]:
    if not path.exists():
        return {}
    try:
        entries = {
            file: {**entry, "from": dict(entry["from"])}
            for file, entry in json.loads(path.read_bytes())["results"].items()
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise EmosightError(
            f"{path} is damaged, or was not written by a run. Move it away, or choose another folder."
        ) from None
    # A folder can come from anybody, and what it lists may be deleted.
    inside = path.parent.resolve()
    return {
        f: e
        for f, e in entries.items()
        if f.endswith(".nc") and (inside / f).parent.resolve().is_relative_to(inside)
    }


def _difference(key: str, before: Identity, now: Identity) -> str:
    return f"{key} was {json.dumps(before.get(key))} and is now {json.dumps(now.get(key))}"
