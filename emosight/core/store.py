"""Keeps a long step's finished work, so that the same call again does only what is missing.

Appending to netCDF does not survive a kill. So each batch goes into an immutable file in `<out>.parts/`, and
`out` is assembled from those, and from an earlier `out`, and renamed into place.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import xarray as xr

from emosight.core.errors import EmosightError
from emosight.core.files import as_path, checksum, held_lock, replacing, require_writable
from emosight.core.netcdf import read, write
from emosight.core.provenance import FORMAT, UNKNOWN, name_and_revision


def model_identity(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """What of a model affects its results. Its name and revision do only where its commit is unknown."""
    named = {"model": name_and_revision(provenance)} if provenance["model_commit"] == UNKNOWN else {}
    return {key: provenance[key] for key in ("model_commit", "dtype", "backend")} | named


def parts_folder(out: Path) -> Path:
    return Path(f"{out}.parts")


def new_part(out: Path, name: str = "") -> Path:
    """Where a piece of the work on `out` goes. An earlier result that is moved there counts as one."""
    return parts_folder(out) / f"part-{name or uuid4().hex}.nc"


class Store:
    """Use in a `with` block. Ask for its `parts` before any work. Without `out`, they stay in memory.

    `identity` holds all that affects the stored values. Stored work is reused if it agrees on every key that
    both have, so a key such as one layer's direction can come and go as the grid changes.
    """

    def __init__(
        self, out: str | Path | None, kind: str, identity: Mapping[str, Any], overwrite: bool = False
    ) -> None:
        self.out = None if out is None else as_path(out)
        self.folder = None if self.out is None else parts_folder(self.out)
        self.kind, self.overwrite = kind, overwrite
        self.identity = json.loads(json.dumps(dict(identity)))
        self._in_memory: list[xr.Dataset] = []
        self._unchecked: list[Path] = []
        self._files: list[Path] = []
        self._replaced: list[Path] = []

    def __enter__(self) -> Self:
        if self.out is None or self.folder is None:
            return self
        require_writable(self.out)
        self._lock = held_lock(self.folder / "lock", self.out)
        oldest_first = sorted(self.folder.glob("part-*.nc"), key=lambda part: part.stat().st_mtime_ns)
        self._unchecked = [*[self.out] * self.out.exists(), *oldest_first]
        return self

    def __exit__(self, *_: Any) -> None:
        if self.folder is None:
            return
        with suppress(OSError):
            if [path.name for path in self.folder.iterdir()] == ["lock"]:
                (self.folder / "lock").unlink()
        self._lock.release()
        with suppress(OSError):
            self.folder.rmdir()

    def parts(self) -> Iterator[xr.Dataset]:
        """All finished work, one piece at a time: an earlier result, then what was added, oldest first."""
        yield from self._in_memory
        yield from map(read, list(self._files))
        yield from self._check()

    def add(self, part: xr.Dataset) -> None:
        if self.out is None:
            self._in_memory.append(part)
            return
        file = new_part(self.out)
        write(self._marked(part), file)
        self._files.append(file)

    def within(self, name: str) -> Path | None:
        """The `out` for another step that this one calls. Its work stays among the parts until the whole is done."""
        return self.folder and self.folder / f"{name}.nc"

    def finish(self, result: xr.Dataset, *, holds_all: bool, stream: Any = None) -> xr.Dataset:
        """Store the result. Unless it `holds_all` of the finished work, that work stays for a later call."""
        result = self._marked(result)
        if self.out is None or self.folder is None:
            return result
        list(self._check())
        if not holds_all and self.out in self._files:
            self._keep(self.out)
        write(result, self.out, stream=stream)
        spare = set(self.folder.iterdir()) - {self.folder / "lock"} if holds_all else set(self._replaced)
        for file in spare - {self.out}:
            shutil.rmtree(file) if file.is_dir() else file.unlink()
        return read(self.out) if stream else result

    def _keep(self, result: Path) -> None:
        """Among the parts, named by its content, so that running again and again does not fill the disk."""
        part = new_part(result, checksum(result)[:32])
        if part not in self._files:
            with replacing(part) as copy:
                shutil.copyfile(result, copy)
            self._replaced = [file for file in self._replaced if file != part]

    def _marked(self, data: xr.Dataset) -> xr.Dataset:
        return data.assign_attrs(
            emosight_format=FORMAT, emosight_kind=self.kind, identity=json.dumps(self.identity)
        )

    def _check(self) -> Iterator[xr.Dataset]:
        """Read the files that were there at the start, and yield those that can be used again."""
        while self._unchecked:
            file = self._unchecked.pop(0)
            try:
                part = read(file)
                fault = self._difference(part.attrs)
            except EmosightError as error:
                fault = f"cannot be continued. {str(error).rstrip('.')}"
            if not fault:
                self._files.append(file)
                yield part
            elif self.overwrite:
                self._replaced.append(file)
            else:
                place = self.out if file == self.out else self.folder
                raise EmosightError(
                    f"{place} {fault}. Choose another output, or pass overwrite=True (--overwrite)."
                )

    def _difference(self, attrs: Mapping[str, Any]) -> str | None:
        if attrs.get("emosight_kind") != self.kind or "identity" not in attrs:
            return f"already holds another kind of result ({attrs.get('emosight_kind', 'unmarked')})"
        stored = json.loads(attrs["identity"])
        changed = [f"{key} was {stored[key]!r}, and is now {value!r}" for key, value in self.identity.items()
                   if stored.get(key, value) != value]  # fmt: skip
        return f"holds work done with other settings: {'; '.join(changed[:3])}" if changed else None
