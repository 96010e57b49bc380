"""The backend that leaves the weights, and every choice of hardware, to the workers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from emosight.core.errors import EmosightError
from emosight.core.settings.engine import LoadSettings
from emosight.engine.checkpoint import Checkpoint
from emosight.engine.cluster import worker
from emosight.engine.cluster.workers import Workers
from emosight.engine.local import LocalBackend
from emosight.engine.work import Results, Work


class ClusterBackend:
    def __init__(self, checkpoint: Checkpoint, settings: LoadSettings, client: Any) -> None:
        self.workers = Workers(client)
        is_folder = "revision" not in checkpoint.options
        self._asked = worker.Wanted(
            checkpoint.name, checkpoint.commit, is_folder, settings, worker.releases()
        )

    @property
    def provenance(self) -> dict[str, str]:
        # Workers run the local engine, so their work and one machine's can complete each other.
        return {"dtype": str(self._wanted.settings.dtype), "backend": "local"}

    def check(self) -> None:
        _ = self._wanted

    def estimate(self, work: Work) -> tuple[int, int]:
        """Of one worker."""
        return self._ask_one(LocalBackend.estimate, work)

    def unload(self) -> None:
        self.workers.unload(self._asked.commit)

    def run(self, work: Work, journal: Path | None, bar: Any) -> Iterator[tuple[list[int], Results]]:
        order, wanted = work.order(), self._wanted
        shares = [order[span] for span in self._ask_one(LocalBackend.batches, work.take(order))]
        for share, batches in self.workers.spread(
            shares, lambda rows: (wanted, worker.run, (work.take(rows),))
        ):
            for rows, results in batches:
                yield [share[row] for row in rows], results

    @cached_property
    def _wanted(self) -> worker.Wanted:
        """With the precision that the workers choose, which then binds those that join later."""
        one_each = [[number] for number, _ in enumerate(self.workers.present())]
        answers = self.workers.spread(one_each, lambda _: (self._asked, worker.checked_dtype, ()))
        dtype, *others = sorted({dtype for _, dtype in answers})
        if others:
            raise EmosightError(
                f"Some workers would run {self._asked.name} in {dtype} and others in {others[0]}. "
                "Choose one with dtype= (--dtype)."
            )
        return replace(self._asked, settings=self._asked.settings.model_copy(update={"dtype": dtype}))

    def _ask_one(self, function: Callable[..., Any], work: Work) -> Any:
        wanted = self._wanted
        ((_, answer),) = self.workers.spread([[0]], lambda _: (wanted, function, (work,)))
        return answer
