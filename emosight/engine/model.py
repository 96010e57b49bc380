"""The studied model: what it is, how it reads text, and where it runs."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from emosight.core.errors import EmosightError
from emosight.core.progress import progress
from emosight.core.settings.base import takes
from emosight.core.settings.engine import LoadSettings
from emosight.engine.architecture import Architecture
from emosight.engine.checkpoint import Checkpoint
from emosight.engine.local import LocalBackend
from emosight.engine.tokens import Tokenizer
from emosight.engine.work import Results, Work


class Backend(Protocol):
    @property
    def provenance(self) -> dict[str, str]:
        """`dtype` and `backend`, and `model_commit` where it is not the checkpoint's."""

    def check(self) -> None:
        """Refuse now what could not run later."""

    def estimate(self, work: Work) -> tuple[int, int]:
        """Bytes of this machine's memory, and requests to a server."""

    def run(self, work: Work, journal: Path | None, bar: Any) -> Iterator[tuple[list[int], Results]]:
        """Yield row numbers and their results as batches finish. `journal` is a folder that outlives a crash."""

    def unload(self) -> None: ...


class Model:
    """A language model. Its weights load on first use."""

    def __init__(self, name: str, settings: LoadSettings) -> None:
        self.settings = settings
        self.checkpoint = Checkpoint.find(name, settings)
        self.name = self.checkpoint.name
        self.architecture = Architecture.of(self.checkpoint.skeleton())
        self.depth, self.hidden = self.architecture.depth, self.architecture.hidden
        self.tokenizer = Tokenizer(self.checkpoint.tokenizer(), self.architecture.context)
        self.stop_tokens = tuple(sorted(self.checkpoint.stop_tokens()))
        self._on_clusters: dict[Any, Any] = {}
        # A GPU that is not here may be a cluster's, so that one is refused only when it is needed here.
        if settings.remote or not (settings.device or "").startswith("cuda"):
            _ = self.backend

    @cached_property
    def backend(self) -> Backend:
        if self.settings.remote:
            from emosight.engine.remote.backend import RemoteBackend

            return RemoteBackend(self.checkpoint, self.architecture, self.settings)
        return LocalBackend(self.checkpoint, self.architecture, self.settings)

    def on(self, client: Any) -> "Model":
        """The same model on the workers of a dask client or scheduler's address; with None, where it is.

        Call this before `check` and `provenance`, which then speak of the workers and not of this machine.
        """
        if client is None:
            return self
        if self.settings.remote:
            raise EmosightError(
                "A remote model runs on NDIF, so it takes no client (--scheduler). Leave out one."
            )
        if not find_spec("distributed"):
            raise EmosightError("Running on a cluster needs dask: pip install 'emosight[cluster]'.")
        from emosight.engine.cluster.backend import ClusterBackend

        key = client if isinstance(client, str) else id(client)
        if key not in self._on_clusters or not self._on_clusters[key].workers.connected:
            self._on_clusters[key] = ClusterBackend(self.checkpoint, self.settings, client)
        there = copy(self)
        there.backend = self._on_clusters[key]
        return there

    @property
    def provenance(self) -> dict[str, Any]:
        return self.description | self.backend.provenance

    @property
    def description(self) -> dict[str, Any]:
        """The part of the provenance that needs no word from a server."""
        return {
            "model": self.name,
            "model_commit": self.checkpoint.commit,
            "model_revision": self.settings.revision or "",
            "model_type": self.checkpoint.config.model_type,
            "model_depth": self.depth,
        }

    def check(self) -> None:
        """Refuse now if the model cannot run where it is meant to."""
        self.backend.check()

    def unload(self) -> None:
        """Free the weights, workers' too. They load again when they are next needed."""
        for backend in filter(None, {vars(self).get("backend"), *self._on_clusters.values()}):
            backend.unload()

    def run(
        self, work: Work, label: str, *, journal: Path | None = None
    ) -> Iterator[tuple[list[int], Results]]:
        """Yield row numbers and their results as batches finish, with a progress bar."""
        if not work.rows:
            return
        with progress(label, len(work.rows), "texts") as bar:
            for rows, results in self.backend.run(work, journal, bar):
                broken = ~results.pop("finite").reshape(len(rows), -1).all(1)
                if broken.any():
                    raise self._overflow(work, rows[broken.argmax()])
                yield rows, results
                bar.update(len(rows))

    def gather(self, work: Work, label: str) -> Results:
        """The results of all rows, in their order."""
        rows, batches = zip(*self.run(work, label), strict=True)
        order = np.argsort(np.concatenate(rows))
        return {name: np.concatenate([batch[name] for batch in batches])[order] for name in batches[0]}

    def _overflow(self, work: Work, number: int) -> EmosightError:
        row, dtype = work.rows[number], self.backend.provenance["dtype"]
        text = self.tokenizer.decode([list(row.tokens[row.start : row.stop])])[0]
        causes = ["float16 overflows easily: try bfloat16 or float32"] * (dtype == "float16")
        causes += ["the dose may be too large"] * bool(row.edits)
        return EmosightError(
            f"{self.name} gave NaN or infinite activations in {dtype} on the text {text[:50]!r}: "
            f"{'; or '.join(causes) or 'its weights may be damaged'}."
        )

    def __repr__(self) -> str:
        where = f"on {'NDIF' if self.settings.remote else self.settings.device}"
        if not self.settings.remote and "backend" in vars(self):
            where = self.backend.provenance["dtype"]
        return (
            f"<Model {self.name}: {self.checkpoint.config.model_type}, {self.depth} layers of {self.hidden:,}, "
            f"{self.architecture.parameters / 1e6:,.0f}M parameters, {where}>"
        )


@takes(LoadSettings)
def load(name_or_folder: str | Path, **options: Any) -> Model:
    """A model from the Hugging Face Hub or a folder. Only its configuration and tokenizer are read for now."""
    return Model(str(name_or_folder), LoadSettings.parse(options))


def require_model(given: Any) -> Model:
    if not isinstance(given, Model):
        raise EmosightError(f"Expected a model from es.load(...), but got a {type(given).__name__}.")
    return given
