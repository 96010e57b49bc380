"""Finds a model on the Hub or in a folder, and pins down which one it is."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers.utils import cached_file

from emosight.core.errors import EmosightError
from emosight.core.files import checksum
from emosight.core.settings.engine import LoadSettings

WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin", "*config.json", "modeling_*.py")
TOKENIZER_FILES = ("tokenizer*", "vocab*", "merges.txt", "*.model", "*.jinja", "*_tokens*.json")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    commit: str
    """The Hub's commit, or a fingerprint of a folder's files."""
    config: Any
    options: dict[str, Any]
    """What makes every `from_pretrained` call read the same files."""

    @classmethod
    def find(cls, name: str, settings: LoadSettings) -> "Checkpoint":
        folder = Path(name).expanduser()
        options: dict[str, Any] = {"trust_remote_code": settings.trust_remote_code}
        if folder.is_dir():
            if not (folder / "config.json").exists():
                raise EmosightError(f"The folder {name} holds no model: it has no config.json.")
            if settings.revision:
                raise EmosightError(f"{name} is a folder, so it has no revision {settings.revision!r}.")
            name, commit = str(folder.absolute()), _fingerprint(folder)
        else:
            commit = options["revision"] = _resolve_commit(name, settings.revision)
        with _explained(name, "configuration"):
            config = transformers.AutoConfig.from_pretrained(name, **options)
        return cls(name, commit, config, options)

    def tokenizer(self) -> Any:
        with _explained(self.name, "tokenizer"):
            return transformers.AutoTokenizer.from_pretrained(self.name, **self.options)

    def stop_tokens(self) -> set[int]:
        try:
            config = transformers.GenerationConfig.from_pretrained(
                self.name, revision=self.options.get("revision", "main")
            )
        except OSError:
            config = transformers.GenerationConfig.from_model_config(self.config)
        stops = config.eos_token_id
        return set() if stops is None else {stops} if isinstance(stops, int) else set(stops)

    def skeleton(self) -> Any:
        """The model's modules, without weights."""
        with _explained(self.name, "architecture"), torch.device("meta"):
            return self._auto_class.from_config(
                self.config, trust_remote_code=self.options["trust_remote_code"]
            )

    def weights(self, **placement: Any) -> Any:
        with _explained(self.name, "weights"):
            module, report = self._auto_class.from_pretrained(
                self.name, output_loading_info=True, **placement, **self.options
            )
        if missing := sorted(report["missing_keys"]):
            raise EmosightError(
                f"{self.name} is not a whole language model: it has no weights for {missing[0]}"
                + (f" and {len(missing) - 1} more." if missing[1:] else ".")
            )
        module.generation_config = transformers.GenerationConfig()
        return module.eval().requires_grad_(False)

    @property
    def _auto_class(self) -> Any:
        kind = type(self.config)
        reads_both_ways = kind in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
            self.config, "is_decoder", False
        )
        if not (self.config.is_encoder_decoder or reads_both_ways):
            if kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or hasattr(self.config, "auto_map"):
                return transformers.AutoModelForCausalLM
            if kind in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
                return transformers.AutoModelForImageTextToText
        raise EmosightError(
            f"{self.name} is a {self.config.model_type} model, not a decoder that writes text."
        )


@contextmanager
def _explained(name: str, part: str) -> Iterator[None]:
    """Turn a library's failure to load into one line. Downloads keep their bars, and reading files has none."""
    hook = transformers.logging.set_tqdm_hook(
        lambda bar, args, options: bar(*args, **options | {"disable": True})
    )
    try:
        yield
    except (OSError, ValueError, SafetensorError, RuntimeError) as error:
        if "trust_remote_code" in str(error):
            raise EmosightError(
                f"{name} needs to run Python code of its own. If you trust it, pass trust_remote_code=True "
                "(--trust-remote-code)."
            ) from error
        raise EmosightError(
            f"Cannot load the {part} of {name}: {str(error).strip().splitlines()[0]}"
        ) from error
    finally:
        transformers.logging.set_tqdm_hook(hook)


def _resolve_commit(name: str, revision: str | None) -> str:
    try:
        return Path(str(cached_file(name, "config.json", revision=revision))).parent.name
    except (OSError, ValueError) as error:
        at = f" at revision {revision!r}" if revision else ""
        raise EmosightError(
            f"Cannot find the model {name!r}{at}: it is not a folder, and the Hugging Face Hub did not give it. "
            "Check the spelling and the connection; a gated model needs `hf auth login`."
        ) from error


def _fingerprint(folder: Path) -> str:
    """A hash of every byte that makes the model, so that it is the same model wherever it is copied."""

    patterns = WEIGHT_FILES + TOKENIZER_FILES
    files = sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})
    with ThreadPoolExecutor() as threads:
        return hashlib.sha256(bytes.fromhex("".join(threads.map(checksum, files)))).hexdigest()[:40]
