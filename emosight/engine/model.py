"""The studied model: what it is, how it reads text, and where it runs."""

from collections.abc import Iterator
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
        self.backend: Backend
        if settings.remote:
            from emosight.engine.remote.backend import RemoteBackend

            self.backend = RemoteBackend(self.checkpoint, self.architecture, settings)
        else:
            self.backend = LocalBackend(self.checkpoint, self.architecture, settings)

    @property
    def provenance(self) -> dict[str, Any]:
        return {
            "model": self.name,
            "model_commit": self.checkpoint.commit,
            "model_revision": self.settings.revision or "",
            "model_type": self.checkpoint.config.model_type,
            "model_depth": self.depth,
        } | self.backend.provenance

    def check(self) -> None:
        """Refuse now if the model cannot run where it is meant to."""
        self.backend.check()

    def unload(self) -> None:
        """Free the weights. They load again when they are next needed."""
        self.backend.unload()

    def run(
        self, work: Work, label: str, *, journal: Path | None = None, client: Any = None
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

    def gather(self, work: Work, label: str, *, client: Any = None) -> Results:
        """The results of all rows, in their order."""
        rows, batches = zip(*self.run(work, label, client=client), strict=True)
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
        where = "on NDIF" if self.settings.remote else self.backend.provenance["dtype"]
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
