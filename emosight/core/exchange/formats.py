"""The files that other programs steer with. Each holds tensors `direction.N`, to add to the output of block N."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emosight.core.errors import EmosightError

Tensors = dict[str, np.ndarray]
Notes = dict[str, str]
"""`model_hint` is the model's type, and `emosight` is our own record, as JSON."""

_GGUF_KEYS = {"model_hint": "controlvector.model_hint", "emosight": "emosight.record"}


class Format(NamedTuple):
    write: Callable[[Path, Tensors, Notes], None]
    read: Callable[[Path], tuple[Tensors, Notes]]
    """Raises ValueError or LookupError for a damaged file."""
    first_layer: int


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise EmosightError(f"The name {path} must end in {' or '.join(FORMATS)}, which chooses the format.")
    return FORMATS[path.suffix.lower()]


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise EmosightError(f"This format needs {error.name}: pip install 'emosight[export]'.") from error


def _write_gguf(path: Path, tensors: Tensors, notes: Notes) -> None:
    writer = _library("gguf").GGUFWriter(path, "controlvector")
    for name, text in notes.items():
        writer.add_string(_GGUF_KEYS[name], text)
    writer.add_uint32("controlvector.layer_count", len(tensors))
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _read_gguf(path: Path) -> tuple[Tensors, Notes]:
    reader = _library("gguf").GGUFReader(path)
    notes = {name: reader.fields[key].contents() for name, key in _GGUF_KEYS.items() if key in reader.fields}
    return {tensor.name: tensor.data for tensor in reader.tensors}, notes


def _write_safetensors(path: Path, tensors: Tensors, notes: Notes) -> None:
    path.write_bytes(_library("safetensors.numpy").save(tensors, notes))


def _read_safetensors(path: Path) -> tuple[Tensors, Notes]:
    library = _library("safetensors")
    try:
        with library.safe_open(path, "numpy") as file:
            # A model's weights, given by mistake, are refused by their names and stay unread.
            names = file.keys()
            tensors = {n: file.get_tensor(n) if n.startswith("direction.") else np.empty(0) for n in names}
            return tensors, file.metadata() or {}
    except (library.SafetensorError, TypeError) as error:
        raise ValueError(error) from error


FORMATS = {
    ".gguf": Format(_write_gguf, _read_gguf, first_layer=1),
    ".safetensors": Format(_write_safetensors, _read_safetensors, first_layer=0),
}
