"""Runs work on NDIF. This machine holds the model's configuration and tokenizer, and no weights."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tenacity

from emosight.core.errors import EmosightError
from emosight.core.provenance import UNKNOWN
from emosight.core.settings.engine import LoadSettings
from emosight.engine.architecture import Architecture
from emosight.engine.checkpoint import Checkpoint
from emosight.engine.remote import slopes
from emosight.engine.remote.client import Client
from emosight.engine.remote.deployment import Deployment, NotDeployed, find_deployment, require_compatible
from emosight.engine.remote.dispatch import Dispatch
from emosight.engine.remote.journal import Journal
from emosight.engine.remote.payloads import Payloads
from emosight.engine.remote.queue import Queue
from emosight.engine.remote.sizing import Sizing
from emosight.engine.work import Generate, Results, Slope, Work

# Families that hand the embedding's output to block 0 as it is. Others scale it, or add positions.
EMBEDDING_IS_INPUT = {
    "llama",
    "mistral",
    "mixtral",
    "olmo2",
    "phi3",
    "qwen2",
    "qwen3",
    "qwen3_moe",
    "gpt_neox",
}


class RemoteBackend:
    def __init__(self, checkpoint: Checkpoint, architecture: Architecture, settings: LoadSettings) -> None:
        self.checkpoint, self.architecture, self._settings = checkpoint, architecture, settings
        self._client = Client()
        self.traffic = self._client.traffic

    @property
    def provenance(self) -> dict[str, str]:
        """NDIF reports the revision that it was given, which names a commit only if it is one."""
        revision = self._deployment.revision
        return {
            "dtype": self._deployment.dtype,
            "backend": f"ndif {self._client.host}",
            "model_commit": revision if re.fullmatch("[0-9a-f]{40}", revision) else UNKNOWN,
            "model_revision": "" if Path(self.checkpoint.name).is_dir() else revision,
        }

    def check(self) -> None:
        """The server is asked once, when its deployment is first needed."""
        asked, served = self._settings.dtype, self._deployment.dtype
        if asked and served not in (asked, UNKNOWN):
            raise EmosightError(
                f"NDIF serves {self.checkpoint.name} in {served}, not {asked}. Leave dtype unset."
            )

    def estimate(self, work: Work) -> tuple[int, int]:
        """Asks the server nothing."""
        self._require_possible(work)
        if isinstance(work, Slope):
            memory, count = self.estimate(slopes.stepped(work, np.ones(len(work.points))))
            return memory, count + 1
        sizing = Sizing(work, self.architecture)
        requests = sizing.requests(work.order())
        # A result is held packed, unpacked, and as arrays.
        return 3 * sizing.result_bytes * max(map(len, requests), default=0), len(requests)

    def unload(self) -> None:
        """There are no weights here to free."""

    def run(self, work: Work, journal: Path | None, bar: Any) -> Iterator[tuple[list[int], Results]]:
        self._require_possible(work)
        self.check()
        deployment = self._deployment
        if isinstance(work, Slope):
            norms = np.concatenate(
                [found["norm"] for _, found in self.run(slopes.norms_work(work), None, bar)]
            )
            steps = slopes.step_sizes(work, norms, deployment.dtype)
            return slopes.differences(work, steps, self.run(slopes.stepped(work, steps), journal, bar))
        sizing = Sizing(
            work, self.architecture, deployment.itemsize, deployment.room(self.architecture.parameters)
        )
        queue = Queue(self._client, self._submit, self._current_deployment, self._empty)
        server = f"{self._client.host} {deployment.model_key} {deployment.dtype}"
        return Dispatch(sizing, self._payloads, queue, Journal(journal, work, server)).run(bar)

    @cached_property
    def _payloads(self) -> Payloads:
        return Payloads(self.checkpoint, self.architecture)

    def _empty(self) -> bytes:
        return self._payloads.of([])

    @cached_property
    def _deployment(self) -> Deployment:
        found = find_deployment(self._client, self.checkpoint.name, self._settings.revision)
        require_compatible(self._client)
        if not self._client.get("/whoami").get("email"):
            # The key is bad, or the server needs none. Only the answer to a job tells which.
            self._client.submit(found.model_key, self._payloads.env, self._empty())
        return found

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(NotDeployed),
        wait=tenacity.wait_fixed(3),
        stop=tenacity.stop_after_delay(60),
        reraise=True,
    )
    def _current_deployment(self) -> Deployment:
        """After a restart, the model takes a while to come back, and may do so in another precision."""
        before = self._deployment
        now = find_deployment(self._client, self.checkpoint.name, self._settings.revision)
        if before.dtype != now.dtype and UNKNOWN not in (before.dtype, now.dtype):
            raise EmosightError(
                f"NDIF served {self.checkpoint.name} in {before.dtype} and now serves it in {now.dtype}. "
                "One result cannot hold both: load the model again and start afresh."
            )
        return now

    def _submit(self, payload: bytes) -> str:
        return self._client.submit(self._current_deployment().model_key, self._payloads.env, payload)

    def _require_possible(self, work: Work) -> None:
        family = self.checkpoint.config.model_type
        at_entry = isinstance(work, Generate) and any(e.point == 0 for row in work.rows for e in row.edits)
        if at_entry and family not in EMBEDDING_IS_INPUT:
            raise EmosightError(
                f"NDIF's sandbox cannot steer the input of layer 0 of a {family} model. "
                "Start at layer 1, use site 'output', or run locally."
            )
