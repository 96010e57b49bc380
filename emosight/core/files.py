"""Paths and files. One that we write is whole or absent, whatever happens to the process."""

import hashlib
import json
import os
import re
import secrets
import shutil
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import BaseFileLock, FileLock, Timeout

from emosight.core.errors import EmosightError

_HOST = f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"
_TEMPORARY = re.compile(r"\.emosight-(?P<host>[0-9a-f]{8})-(?P<pid>\d+)-[0-9a-f]+\.tmp")
_ABANDONED_AFTER_SECONDS = 24 * 3600


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise EmosightError(f"Expected the path of a file, but got {path!r:.60}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111  Path.expanduser fails on a name such as ~$book.xlsx


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, ending in .tmp, that takes the place of `path` if the block succeeds."""
    target = Path(os.path.realpath(as_path(path)))
    temporary = target.parent / f".emosight-{_HOST}-{os.getpid()}-{secrets.token_hex(4)}.tmp"
    require_writable(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(target.parent)
        temporary.touch()
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise EmosightError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            os.truncate(temporary, 0)  # frees the space even if a library that failed still holds the file
            temporary.unlink()


def require_writable(path: str | Path) -> None:
    """Refuse now, and not after hours of work, a place that `replacing` could not write."""
    target = Path(os.path.realpath(as_path(path)))
    nearest = next(place for place in (target, *target.parents) if os.path.exists(place))  # noqa: PTH110  never raises
    if nearest == target and not target.is_file():
        fault = "it is a folder" if target.is_dir() else "it is not a regular file"
    elif nearest != target and not nearest.is_dir():
        fault = f"{nearest} is a file, not a folder"
    elif not all(os.access(place, os.W_OK) for place in (nearest, target.parent) if os.path.exists(place)):  # noqa: PTH110
        fault = "it is read-only, or in a folder that is"
    else:
        return
    raise EmosightError(f"Cannot write {path}: {fault}.")


def held_lock(file: Path, output: Path) -> BaseFileLock:
    """Keeps other runs from `output` until it is released, or the process dies."""
    lock = FileLock(file, blocking=False)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise EmosightError(
            f"Another run is writing {output}. Wait for it, or choose another output."
        ) from None
    except OSError as error:
        cause = "it is a file, not a folder" if output.is_file() and output == file.parent else error.strerror
        raise EmosightError(f"Cannot write {output}: {cause}.") from error
    return lock


def _remove_abandoned(folder: Path) -> None:
    """Delete what killed runs left. Only its age tells whether another machine's file is still in use."""
    for file in folder.glob(".emosight-*.tmp"):
        if owner := _TEMPORARY.fullmatch(file.name):
            with suppress(OSError):
                dead = owner["host"] == _HOST and not psutil.pid_exists(int(owner["pid"]))
                if dead or time.time() - file.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    file.unlink()


def read_json_object(path: Path) -> dict[str, Any]:
    """One of our own records, which a user may have edited or cut short."""
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    raise EmosightError(f"{path} is damaged, or cannot be read. Repair it, or move it away.")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
