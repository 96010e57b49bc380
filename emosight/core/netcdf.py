"""Results to and from netCDF4, unchanged by the round trip."""

import math
import mmap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from emosight.core.errors import EmosightError
from emosight.core.escaping import escape, unescape
from emosight.core.files import as_path, replacing
from emosight.core.provenance import FORMAT

LAZY_BYTES = 2**30
_SIGNATURES = (b"\x89HDF\r\n\x1a\n", b"CDF\x01", b"CDF\x02", b"CDF\x05")
_CONTAINER = "emosight_container"
_UNNAMED = "__xarray_dataarray_variable__"
_OUR_DIMENSIONS = {"layer", "hidden", "stimulus", "prompt", "direction", "target", "scorer", "item", "sign"}


class Stream(NamedTuple):
    """One more variable, too large for memory. Its `(index, values)` pieces cover each element once."""

    name: str
    dims: Sequence[str]
    shape: Sequence[int]
    dtype: DTypeLike
    pieces: Iterable[tuple[Any, np.ndarray]]


def write(
    data: xr.Dataset | xr.DataArray, path: str | Path, *, stream: tuple[Any, ...] | None = None
) -> None:
    """Store a result as netCDF4. The file is whole or absent, and an older one stays until then."""
    if not isinstance(data, xr.Dataset | xr.DataArray):
        raise EmosightError(f"write takes a result and then a path, but got a {type(data).__name__} first.")
    with replacing(path) as temporary:
        try:
            _write_whole(data, temporary, path)
            if stream:
                _write_stream(Stream(*stream), temporary)
        except RuntimeError as error:
            if not str(error).startswith("NetCDF"):
                raise
            # HDF5 hides why a write failed. One of our own meets the same full disk or quota, and says so.
            with temporary.open("ab") as file:
                file.write(bytes(2**20))
            raise OSError(f"{error}, which usually means a full disk") from error


def _write_whole(data: xr.Dataset | xr.DataArray, temporary: Path, path: str | Path) -> None:
    try:
        if isinstance(data, xr.DataArray):
            name = _UNNAMED if data.name is None else data.name
            data = data.to_dataset(name=name, promote_attrs=True).assign_attrs({_CONTAINER: "DataArray"})
        elif "emosight_format" not in data.attrs:
            data = data.assign_attrs({_CONTAINER: "Dataset"})
        escape(data).to_netcdf(temporary, engine="netcdf4")
    except (TypeError, ValueError, AttributeError, NotImplementedError) as error:
        raise EmosightError(f"Cannot write {path}: {error}") from error


def _write_stream(stream: Stream, temporary: Path) -> None:
    with netCDF4.Dataset(temporary, "a") as file:
        for dim, size in zip(stream.dims, stream.shape, strict=True):
            if dim not in file.dimensions:
                file.createDimension(dim, size)
        variable = file.createVariable(
            stream.name, np.dtype(stream.dtype).str[1:], stream.dims, fill_value=False
        )
        missing = math.prod(stream.shape)
        for index, values in stream.pieces:
            variable[index] = values
            missing -= values.size
    if missing:
        raise ValueError(f"The pieces of {stream.name} do not cover it: {missing} values are missing.")


def read(path: str | Path) -> Any:
    """The Dataset or DataArray stored at `path`, with its strings as Python objects.

    A variable above 1 GiB is read as it is used, from the file as it was at this call.
    """
    image = _map(path)
    try:
        # From memory, HDF5 takes no lock and shares nothing with other handles on the same file.
        file = netCDF4.Dataset("result", memory=image)
        stored = _load(file)
    except (OSError, RuntimeError, ValueError, AttributeError) as error:
        raise EmosightError(f"{path} is truncated or damaged. Copy it again, or make it anew.") from error
    if all(variable.nbytes <= LAZY_BYTES for variable in stored.variables.values()):
        file.close()
    return _recognise(unescape(stored), path)


def _map(path: str | Path) -> mmap.mmap:
    try:
        with as_path(path).open("rb") as file:
            head = file.read(8)
            if head.startswith(_SIGNATURES):
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise EmosightError(f"Cannot read {path}: {error.strerror}.") from error
    if _SIGNATURES[0].startswith(head):
        raise EmosightError(f"{path} is truncated: it is {'almost ' if head else ''}empty.")
    raise EmosightError(f"{path} is not an emosight result: it is not a netCDF file.")


def _load(file: netCDF4.Dataset) -> xr.Dataset:
    variables, attrs = xr.backends.NetCDF4DataStore(file).load()
    for variable in variables.values():
        if variable.encoding.get("dtype") is str:
            del variable.encoding["dtype"]  # or xarray pads every string to the length of the longest
        if variable.nbytes <= LAZY_BYTES:
            variable.load()
    stored = xr.decode_cf(xr.Dataset(variables, attrs=attrs))
    for variable in stored.variables.values():
        if variable.nbytes <= LAZY_BYTES:
            variable.load()
    return stored


def _recognise(data: xr.Dataset, path: str | Path) -> xr.Dataset | xr.DataArray:
    """What was written, by `write` or by plain xarray, which puts an array's attrs on its variable."""
    container = data.attrs.pop(_CONTAINER, None)
    result: xr.Dataset | xr.DataArray = data
    if len(data.data_vars) == 1:
        (array,) = data.data_vars.values()
        unmarked = not container and "emosight_format" not in data.attrs
        was_array = array.name in ("vector", _UNNAMED) or "emosight_format" in array.attrs
        if container == "DataArray" or (unmarked and was_array):
            result = array.assign_attrs(data.attrs | array.attrs)
            result.name = None if array.name == _UNNAMED else array.name
    version = result.attrs.get("emosight_format")
    if version is None and not container and _OUR_DIMENSIONS.isdisjoint(data.dims):
        raise EmosightError(f"{path} is not an emosight result: it is netCDF from another program.")
    if version is not None and not (isinstance(version, int) and version <= FORMAT):
        raise EmosightError(
            f"{path} has format {version}, from a newer emosight; this one reads up to {FORMAT}. Upgrade it."
        )
    return result
