"""Reversible stand-ins for the strings, names and attributes that netCDF cannot hold."""

import json
import re
import unicodedata
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from emosight.core.text import file_stem

# A Unicode noncharacter: set aside for uses like this one, so ordinary text is stored as it is.
_MARK = "\ufdd0"
_JSON = f"{_MARK}json:"
_UNSTORABLE = re.compile(rf"[\x00\ud800-\udfff{_MARK}]")
_ESCAPE = re.compile(rf"{_MARK}([0-9a-f]{{4}})")
_STORABLE_NAME = re.compile(r"[^\W_][\w.+-]{0,59}")
_TRUE_NAME = "emosight_name"


def escape(data: xr.Dataset) -> xr.Dataset:
    stored = _map_values(data, _escape_value, _escape_attribute)
    names = {name: f"v-{file_stem(name)}" for name in stored.variables if not _is_storable(name)}
    for name in names:
        stored.variables[name].attrs[_TRUE_NAME] = _escape_value(name)
    return stored.rename(names)


def unescape(stored: xr.Dataset) -> xr.Dataset:
    data = _map_values(stored, _unescape_value, _unescape_value)
    renamed = {name: variable for name, variable in data.variables.items() if _TRUE_NAME in variable.attrs}
    return data.rename({name: variable.attrs.pop(_TRUE_NAME) for name, variable in renamed.items()})


def _map_values(data: xr.Dataset, on_text: Callable[[Any], Any], on_attr: Callable[[Any], Any]) -> xr.Dataset:
    """A shallow copy of `data`, with each string and attribute converted."""

    def attributes(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
        return {key: on_attr(value) for key, value in attrs.items()}

    def convert(variable: xr.Variable) -> xr.Variable:
        if variable.dtype.kind in "OUT":
            texts = np.fromiter(map(on_text, variable.to_numpy().flat), dtype=object).reshape(variable.shape)
            variable = xr.Variable(variable.dims, texts if texts.size else texts.astype(str), variable.attrs)
        variable = variable.copy(deep=False)
        variable.attrs, variable.encoding = attributes(variable.attrs), {}
        return variable

    return xr.Dataset(
        {name: convert(data.variables[name]) for name in data.data_vars},
        {name: convert(data.variables[name]) for name in data.coords},
        attributes(data.attrs),
    )


def _is_storable(name: Hashable) -> bool:
    return (
        isinstance(name, str)
        and bool(_STORABLE_NAME.fullmatch(name))
        and unicodedata.is_normalized("NFC", name)
    )


def _escape_attribute(value: Any) -> Any:
    is_number = isinstance(value, int | float | np.number) and np.asarray(value).dtype.kind in "iuf"
    is_vector = isinstance(value, np.ndarray) and value.ndim == 1 < value.size and value.dtype.kind in "iuf"
    return value if is_number or is_vector else _escape_value(value)


def _escape_value(value: Any) -> str:
    if isinstance(value, str):
        return _UNSTORABLE.sub(lambda found: f"{_MARK}{ord(found[0]):04x}", str(value))
    return _JSON + json.dumps(value, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"netCDF cannot hold a {type(value).__name__}")


def _unescape_value(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, str) or _MARK not in value:
        return value
    if value.startswith(_JSON):
        return json.loads(value.removeprefix(_JSON))
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
