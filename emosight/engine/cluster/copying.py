"""Sends a model's folder to workers that lack it. They check its fingerprint before they use it."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from emosight.core.errors import EmosightError

log = logging.getLogger(__name__)

PIECE_BYTES = 2**25


class NoCopy(Exception):
    """The worker has no folder with the model's very files."""


def copy_folder(commit: str, worker: Any) -> Path:
    """dask deletes it with the worker."""
    return Path(worker.local_directory, f"emosight-{commit}")


def send_folder(client: Any, folder: str, commit: str, lacking: set[str], sent_to: set[str]) -> None:
    if lacking & sent_to:
        raise EmosightError(f"The files in {folder} have changed since it was loaded. Load it again.")
    sent_to |= lacking
    log.info("Copying %s to %s", folder, ", ".join(sorted(lacking)))
    for piece in _pieces(Path(folder)):
        answers = client.run(_receive, commit, *piece, workers=list(lacking), on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, str):
                raise EmosightError(f"Cannot copy {folder} to the worker {address}: {answer}.")
        # One that does not answer has died, and its share goes to another.
        if not (lacking := {address for address, answer in answers.items() if answer is None}):
            return


def _pieces(folder: Path) -> Iterator[tuple[str, int, bytes]]:
    from emosight.engine.checkpoint import TOKENIZER_FILES, WEIGHT_FILES

    patterns = (*WEIGHT_FILES, *TOKENIZER_FILES, "*.index.json", "configuration_*.py")
    for path in {path for pattern in patterns for path in folder.glob(pattern) if path.is_file()}:
        with path.open("rb") as file:
            for offset in range(0, path.stat().st_size or 1, PIECE_BYTES):
                yield path.name, offset, file.read(PIECE_BYTES)


def _receive(commit: str, name: str, offset: int, content: bytes, dask_worker: Any) -> str | None:
    """Write one piece on a worker, or say why not."""
    folder = copy_folder(commit, dask_worker)
    try:
        folder.mkdir(exist_ok=True)
        with os.fdopen(os.open(folder / name, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(offset)
            file.write(content)
    except OSError as error:
        return error.strerror
    return None
