"""Records the ids of submitted jobs, so that a later run collects them and does not send them again."""

import hashlib
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from emosight.core.files import replacing
from emosight.engine.work import Generate, Work


class Journal:
    """A job's rows are known by their content: the next run has other rows, in another order."""

    def __init__(self, folder: Path | None, work: Work, server: str) -> None:
        self._folder = folder
        self._marks = _row_marks(work, server) if folder else []

    def record(self, job: str, rows: list[int]) -> None:
        if self._folder:
            with replacing(self._file(job)) as file:
                file.write_text(json.dumps({"job": job, "rows": [self._marks[row] for row in rows]}))

    def forget(self, job: str) -> None:
        if self._folder:
            self._file(job).unlink(missing_ok=True)

    def jobs(self) -> Iterator[tuple[str, dict[int, int]]]:
        """Each recorded job that has rows of this work, and the place of each such row in its results."""
        unclaimed = defaultdict(list)
        for row, mark in enumerate(self._marks):
            unclaimed[mark].append(row)
        for file in sorted(self._folder.glob("job-*.json")) if self._folder else ():
            record = json.loads(file.read_text())
            places = {unclaimed[mark].pop(): i for i, mark in enumerate(record["rows"]) if unclaimed[mark]}
            if places:
                yield record["job"], places

    def _file(self, job: str) -> Path:
        assert self._folder
        return self._folder / f"job-{_digest(job.encode())}.json"


def _row_marks(work: Work, server: str) -> list[str]:
    # A sweep's table of vectors changes with its grid, so there only those that a row uses count.
    table = work.vectors[:0] if isinstance(work, Generate) else work.vectors
    with np.printoptions(formatter={"all": repr}, threshold=sys.maxsize):
        settings = _digest(repr(replace(work, rows=(), vectors=table)).encode())
    return [_digest(repr((server, settings, content)).encode()) for content in work.contents()]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
