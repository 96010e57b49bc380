"""What runs on a worker. The scheduler imports this too, so torch is imported only where it is used."""

import pickle
import threading
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from distributed import Worker, get_worker

from emosight.core.errors import EmosightError
from emosight.core.provenance import PACKAGES
from emosight.core.settings.engine import LoadSettings
from emosight.engine.cluster.copying import NoCopy, copy_folder

if TYPE_CHECKING:
    from emosight.engine.local import LocalBackend


@dataclass(frozen=True)
class Wanted:
    """The model that the client means."""

    name: str
    commit: str
    is_folder: bool
    settings: LoadSettings
    releases: tuple[str, ...]


# A process holds one model, and its threads take turns: traces on one model cannot overlap.
_turn = threading.Lock()
_held: dict[Wanted, "LocalBackend"] = {}


def releases() -> tuple[str, ...]:
    """Without the build, so that a client's torch for CPUs goes with its workers' for GPUs."""
    return tuple(f"{package} {version(package).partition('+')[0]}" for package in PACKAGES)


def serve(request: bytes) -> Any:
    """Call a function on the wanted model's backend. As bytes, dask neither walks nor hashes its rows."""
    import torch

    worker = get_worker()
    with _turn:
        wanted, function, arguments = pickle.loads(request)
        # dask gives each thread one core, and only one thread computes here.
        torch.set_num_threads(worker.state.nthreads)
        try:
            return function(_backend(wanted, worker), *arguments)
        except EmosightError as error:
            raise EmosightError(f"On the worker {worker.address}: {error}") from None


def checked_dtype(backend: "LocalBackend") -> str:
    backend.check()
    return backend.provenance["dtype"]


def run(backend: "LocalBackend", work: Any) -> list[Any]:
    return list(backend.run(work, None, None))


def unload(commit: str) -> None:
    """Weights that are in use stay."""
    if _turn.acquire(blocking=False):
        try:
            for held in _held.values():
                if held.checkpoint.commit == commit:
                    held.unload()
        finally:
            _turn.release()


def _backend(wanted: Wanted, worker: Worker) -> "LocalBackend":
    from emosight.engine.architecture import Architecture
    from emosight.engine.local import LocalBackend

    if wanted in _held:
        return _held[wanted]
    for ours, theirs in zip(releases(), wanted.releases, strict=True):
        if ours != theirs:
            raise EmosightError(f"it has {ours}, and the client {theirs}. Install the same on both.")
    checkpoint = _checkpoint(wanted, worker)
    backend = LocalBackend(checkpoint, Architecture.of(checkpoint.skeleton()), wanted.settings)
    for held in _held.values():
        if _placement(held) == _placement(backend):
            _held[wanted] = held
            return held
    for held in _held.values():
        held.unload()
    _held.clear()
    return _held.setdefault(wanted, backend)


def _placement(backend: "LocalBackend") -> tuple[Any, ...]:
    return backend.checkpoint.commit, backend.dtype, backend.devices


def _checkpoint(wanted: Wanted, worker: Worker) -> Any:
    from emosight.engine.checkpoint import Checkpoint

    if not wanted.is_folder:
        return Checkpoint.find(wanted.name, wanted.settings.model_copy(update={"revision": wanted.commit}))
    for folder in (wanted.name, str(copy_folder(wanted.commit, worker))):
        with suppress(EmosightError, OSError):
            if (
                Path(folder).is_dir()
                and (found := Checkpoint.find(folder, wanted.settings)).commit == wanted.commit
            ):
                return found
    raise NoCopy
