"""An interval that a result holds as `name`, `name_low` and `name_high`."""

import xarray as xr


def interval_of(data: xr.Dataset, name: str) -> xr.Dataset:
    """The reverse of `named`."""
    return xr.Dataset({"estimate": data[name], "low": data[f"{name}_low"], "high": data[f"{name}_high"]})


def named(interval: xr.Dataset, name: str) -> xr.Dataset:
    """An interval's variables as `name`, `name_low` and `name_high`."""
    return interval.rename({key: name if key == "estimate" else f"{name}_{key}" for key in interval})
