"""A recipe's [readout] and [monitor] steps."""

from typing import Any

import xarray as xr

import emosight as es
from emosight.analysis.readouts import plan_readout
from emosight.core.settings.engine import DecodingSettings
from emosight.study.cost import Cost
from emosight.study.generation import require_possible
from emosight.study.monitoring.monitors import bounds
from emosight.study.recipes.materials import Materials
from emosight.study.steering.sweeps import plan_sweep


def fit(_: Materials, acts: xr.Dataset, **options: Any) -> xr.Dataset:
    return es.fit_readout(acts, **options)


def monitor(given: Materials, readout: xr.Dataset, **options: Any) -> xr.Dataset:
    return es.generate(given.model, given.prompts, monitor=readout, **options)


def check_fit(given: Materials, table: Any) -> None:
    given.require_pooling("mean")
    plan_readout(given.stimuli, table)


def check_monitor(given: Materials, table: Any) -> Cost:
    """It costs what a sweep's baseline does."""
    require_possible(given.model, table, True, None)
    bounds(table, [fit.target.name for fit in plan_readout(given.stimuli, given.tables.table("readout"))])
    decoding = table.shared_with(DecodingSettings)
    return plan_sweep(given.model, given.prompts, layers=[0], alphas=[0], **decoding)
