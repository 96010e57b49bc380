"""Loads a scorer's transformer, and runs it on texts of any length."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from emosight.core.errors import EmosightError

BATCH_TOKENS = {"cpu": 2048}
ACCELERATOR_BATCH_TOKENS = 16384
LONGEST_WINDOW = 8192
OTHER_SCORERS = (
    "A scorer can also be a folder that holds a classifier, or the built-in 'valence' or 'arousal'."
)


class Encoder:
    """A tokenizer and a float32 model from the Hub or a folder. A repository's own code never runs."""

    def __init__(self, source: str, auto_class: Any) -> None:
        where = str(Path(source).expanduser()) if source.startswith("~") else source
        if (Path(where).is_absolute() or where.startswith(".")) and not Path(where).is_dir():
            raise EmosightError(f"Cannot load the scorer {source!r}: there is no such folder.")
        with _loading(source):
            model, report = auto_class.from_pretrained(
                where, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(where, trust_remote_code=False)
        # transformers fills in what a checkpoint lacks, with random weights or an empty vocabulary.
        if missing := sorted(report["missing_keys"]):
            raise EmosightError(f"{source!r} is not a trained scorer: it has no weights for {missing[0]}.")
        if len(self.tokenizer) <= len(self.tokenizer.all_special_tokens):
            raise EmosightError(f"Cannot load the scorer {source!r}: it has no tokenizer files.")
        self.config = model.config
        self.version = _fingerprint(model, self.tokenizer)
        self.window = min(self.tokenizer.model_max_length, _positions(model))
        self.device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self.model = model.to(self.device).eval()
        if self.device.type == "cpu" and torch.backends.mkldnn.is_available():
            for module in self.model.modules():
                if type(module) is torch.nn.Linear:
                    module.__class__ = _OneDnnLinear

    @torch.inference_mode()
    def average(
        self, texts: list[str], read: Callable[[Any], torch.Tensor], pair: str | None = None
    ) -> np.ndarray:
        """`read` of the model's output for each text, with `pair` as its second segment.

        A text that is too long for the model is read in consecutive windows, weighted by their tokens.
        """
        windows = self.tokenizer(
            [text.encode(errors="replace").decode() for text in texts],
            None if pair is None else [pair] * len(texts),
            max_length=self.window,
            truncation="only_first",
            return_overflowing_tokens=True,
            split_special_tokens=True,
        )
        owners = np.array(windows.pop("overflow_to_sample_mapping"))
        values: list[Any] = [None] * len(owners)
        for rows in self._batches(windows["input_ids"]):
            inputs = {
                key: torch.tensor([column[row] for row in rows], device=self.device)
                for key, column in windows.items()
            }
            for row, value in zip(rows, read(self.model(**inputs)).cpu().numpy(), strict=True):
                values[row] = value
        weights = np.array([max(windows.sequence_ids(row).count(0), 1) for row in range(len(owners))])
        starts = np.searchsorted(owners, np.arange(len(texts)))
        return (
            np.add.reduceat(np.array(values).T * weights, starts, axis=-1) / np.add.reduceat(weights, starts)
        ).T

    def _batches(self, windows: list[list[int]]) -> Iterator[list[int]]:
        """Rows of one length go together, so there is no padding to compute or to change a score."""
        by_length = defaultdict(list)
        for row, tokens in enumerate(windows):
            by_length[len(tokens)].append(row)
        budget = BATCH_TOKENS.get(self.device.type, ACCELERATOR_BATCH_TOKENS)
        for length, rows in by_length.items():
            # Decoder-based classifiers that name no pad token refuse more than one row.
            size = (
                1 if getattr(self.config, "pad_token_id", None) is None else max(budget // max(length, 1), 1)
            )
            yield from (rows[start : start + size] for start in range(0, len(rows), size))


class _OneDnnLinear(torch.nn.Linear):
    """The same float32 product through oneDNN, which is up to twice as fast as torch's default BLAS."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


def _positions(model: Any) -> int:
    """How many tokens fit. RoBERTa's family keeps the positions up to its padding index unused."""
    positions = getattr(model.config, "max_position_embeddings", -1)
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1
    return positions if 0 < positions < LONGEST_WINDOW else LONGEST_WINDOW


def _fingerprint(model: Any, tokenizer: Any) -> str:
    digest = hashlib.sha256(tokenizer.backend_tokenizer.to_str().encode())
    digest.update(repr((model.config.id2label, model.config.problem_type)).encode())
    for weights in model.parameters():
        digest.update(weights.detach().contiguous().numpy())
    return digest.hexdigest()[:16]


@contextmanager
def _loading(source: str) -> Iterator[None]:
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # A damaged or foreign file raises whatever its parser does.
        cause = str(error).strip().partition("\n")[0]
        raise EmosightError(f"Cannot load the scorer {source!r}. {cause} {OTHER_SCORERS}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
