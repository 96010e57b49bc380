"""Activations with a known geometry, laid out like the bundled stimuli."""

import numpy as np
import pandas as pd
import xarray as xr


def topics(count=24):
    """Each topic holds every class, and one neutral text."""
    cells = [(v, a) for v in (-1, 1) for a in (-1, 0, 1)] + [(0, 0)]
    rows = [(v, a, f"topic {topic}", "abc"[topic % 3]) for topic in range(count) for v, a in cells]
    stimuli = pd.DataFrame(rows, columns=["valence", "arousal", "group", "type"])
    return stimuli.assign(text=[f"Text {i}." for i in stimuli.index])


def as_activations(values, stimuli):
    """`values` is (layer, stimulus, hidden)."""
    coords = {name: ("stimulus", stimuli[name].to_numpy()) for name in stimuli}
    layers = {"layer": range(len(values)), "norm": ("layer", np.linalg.norm(values, axis=-1).mean(axis=-1))}
    activation = ("pooling", "layer", "stimulus", "hidden"), np.float32(values)[None]
    return xr.Dataset({"activation": activation}, {"pooling": ["mean"], **layers, **coords})


def planted(valence=(3.0,), arousal=(3.0,), *, cosine=0.0, neutral=0.0, hidden=32, seed=0, stimuli=None):
    """Unit noise plus, at each layer, that much valence along axis 0 and arousal at `cosine` to it.

    Neutral texts lie `neutral` off that plane, along axis 2.
    """
    stimuli = topics() if stimuli is None else stimuli
    values = np.random.default_rng(seed).standard_normal((len(valence), len(stimuli), hidden))
    aroused = np.outer(arousal, stimuli.arousal)
    values[..., 0] += np.outer(valence, stimuli.valence) + cosine * aroused
    values[..., 1] += np.sqrt(1 - cosine**2) * aroused
    values[..., 2] += neutral * ((stimuli.valence == 0) & (stimuli.arousal == 0)).to_numpy()
    return as_activations(values, stimuli)
