"""Directions to and from other programs: llama.cpp's control vectors (GGUF), and safetensors."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from emosight.core import netcdf
from emosight.core.errors import EmosightError
from emosight.core.exchange.formats import FORMATS, Notes, Tensors, format_of
from emosight.core.files import as_path, replacing
from emosight.core.provenance import MODEL_KEYS, stamp
from emosight.core.settings.base import takes
from emosight.core.settings.export import ExportSettings
from emosight.core.vectors import as_directions, dose_scales, one_direction, unit_vectors

_DEEPEST = 10_000
"""Stands in for the depth of a model that the directions do not name."""


@takes(ExportSettings)
def export(directions: Any, path: str | Path, *, overwrite: bool = False, **options: Any) -> Path:
    """Write one direction, with its dose folded in, as a llama.cpp control vector (.gguf) or as .safetensors."""
    settings, path = ExportSettings.parse(options), as_path(path)
    kind, vectors = format_of(path), _at_layers(one_direction(directions), settings)
    layers = vectors["layer"].values.tolist()
    if layers[0] < kind.first_layer:
        raise EmosightError(
            "A GGUF control vector cannot hold layer 0: llama.cpp adds none to the first block. "
            "Choose a later layer, or export to .safetensors."
        )
    with np.errstate(over="ignore"):
        added = (settings.alpha * dose_scales(vectors, settings.unit)[:, None] * vectors.values).astype(
            np.float32
        )
    if not (np.isfinite(added).all() and added.any(1).all()):
        raise EmosightError(
            f"With alpha {settings.alpha:g}, the vector would be zero or too large for float32."
        )
    if os.path.lexists(path) and not overwrite:
        raise EmosightError(
            f"{path} exists already. Choose another name, or pass overwrite=True (--overwrite)."
        )
    tensors = {f"direction.{layer}": vector for layer, vector in zip(layers, added, strict=True)}
    with replacing(path) as temporary:
        kind.write(temporary, tensors, _notes(vectors, settings))
    return path


def read_directions(path: str | Path) -> xr.DataArray:
    """The directions in a result, a GGUF control vector or an exported .safetensors file, ready to sweep.

    From the last two, `norm` is the length of each stored vector, so a relative dose of 1 adds just what the
    file holds, as a scale of 1 does in llama.cpp. An export with a negative dose comes back as sign -1.
    """
    path = as_path(path)
    if path.suffix.lower() not in FORMATS:
        return as_directions(netcdf.read(path))
    try:
        path.open("rb").close()
        return _directions(path, *format_of(path).read(path))
    except OSError as error:
        raise EmosightError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, LookupError) as error:
        raise EmosightError(
            f"{path} is truncated, or is no {path.suffix} file of vectors: {error}"
        ) from error


def _at_layers(direction: xr.DataArray, settings: ExportSettings) -> xr.DataArray:
    if "model_depth" not in direction.attrs and any("%" in term or term == "all" for term in settings.layer):
        raise EmosightError("The direction does not record its model's depth, so name the layers by number.")
    model = {"model_depth": _DEEPEST} | direction.attrs
    return unit_vectors(direction, settings.layer, model, direction.sizes["hidden"])


def _notes(vectors: xr.DataArray, settings: ExportSettings) -> Notes:
    record: dict[str, Any] = {key: vectors.attrs[key] for key in MODEL_KEYS if key in vectors.attrs}
    record |= {"alpha": settings.alpha, "unit": settings.unit}
    if "direction" in vectors.coords:
        record["direction"] = str(vectors["direction"].item())
    return {"model_hint": record.get("model_type", "unknown"), "emosight": json.dumps(record, default=int)}


def _directions(path: Path, tensors: Tensors, notes: Notes) -> xr.DataArray:
    by_layer = {}
    for name, tensor in tensors.items():
        if not (match := re.fullmatch(r"direction\.(0|[1-9]\d{0,3})", name)):
            raise EmosightError(f"{path} is no control vector: it holds {name!r}, not direction.N.")
        if tensor.ndim != 1 or tensor.dtype.kind != "f" or not np.isfinite(tensor).all():
            raise EmosightError(f"In {path}, {name} is not one row of finite floating-point numbers.")
        # Some programs fill the layers that they leave alone with zeros.
        if tensor.any():
            by_layer[int(match[1])] = tensor
    if len({tensor.shape for tensor in by_layer.values()}) != 1:
        raise EmosightError(f"{path} holds {'vectors of different lengths' if by_layer else 'no direction'}.")
    layers = sorted(by_layer)
    vectors = np.array([by_layer[layer] for layer in layers], np.float64)
    lengths = np.linalg.norm(vectors, axis=1)
    record = json.loads(notes.get("emosight", "{}"))
    # A negative dose was folded in too. Undone, the direction points to its high end, as every other does.
    sign = -1 if record.get("alpha", 1) < 0 else 1
    result = xr.DataArray(
        (sign * vectors / lengths[:, None]).astype(np.float32),
        {"layer": layers, "norm": ("layer", lengths), "direction": record.get("direction", path.stem)},
        dims=("layer", "hidden"),
        name="vector",
    )
    origin = {"file": path.name, "model_hint": notes.get("model_hint", "")}
    return stamp(result, "directions", record, read_directions=origin)
