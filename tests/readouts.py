"""A made-up readout for the tiny models."""

import numpy as np
import tiny
import xarray as xr


def random_readout(layers=(1, 3)):
    weights = np.random.default_rng(0).normal(0, 0.1, (2, tiny.HIDDEN))
    return xr.Dataset(
        {
            "weight": (("target", "hidden"), weights),
            "bias": ("target", [3.0, 5.0]),
            "layer": ("target", list(layers)),
        },
        {"target": ["valence", "arousal"]},
    )
