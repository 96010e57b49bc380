"""The tokens that a direction favours when the model's final norm and head read it directly."""

from typing import Any

import numpy as np
import xarray as xr

from emosight.core.provenance import stamp
from emosight.core.settings.atlas import LensSettings
from emosight.core.settings.base import takes
from emosight.core.vectors import naming, unit_vectors
from emosight.engine.lens import Lens
from emosight.engine.model import Model, require_model


@takes(LensSettings)
def lens(model: Model, directions: Any, *, client: Any = None, **options: Any) -> xr.Dataset:
    """Each vector's top tokens: `token`, `token_id` and `logit` over (direction, layer, rank)."""
    model, settings = require_model(model).on(client), LensSettings.parse(options)
    vectors = unit_vectors(directions, settings.layers, model.provenance, model.hidden)
    work = Lens.of(vectors.values.reshape(-1, model.hidden), settings.top, model.architecture.vocabulary)
    model.check()
    found = model.gather(work, "Reading the logit lens")
    tokens = np.array(model.tokenizer.raw.batch_decode(found["token"].reshape(-1, 1).tolist()), object)
    values = {"token": tokens, "token_id": found["token"], "logit": found["logit"]}
    dims, shape = (*vectors.dims[:-1], "rank"), (*vectors.shape[:-1], work.top)
    result = xr.Dataset(
        {name: (dims, value.reshape(shape)) for name, value in values.items()},
        naming(vectors) | {"layer": vectors["layer"].values, "rank": np.arange(1, work.top + 1)},
    )
    return stamp(result, "lens", vectors.attrs | model.provenance, lens=settings.model_dump())
