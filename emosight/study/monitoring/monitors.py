"""A readout followed token by token: running values, flags, and the result or stream that holds them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from emosight.core.errors import EmosightError, choose
from emosight.core.interventions import point_of
from emosight.core.provenance import require, require_same_model
from emosight.core.settings.layers import resolve_layers
from emosight.core.settings.monitoring import MonitorSettings
from emosight.engine.model import Model
from emosight.engine.spelling import Speller, spell
from emosight.engine.work import Gauges


class Reading(NamedTuple):
    """One token of the text numbered `item`. `value` and `running` go by target."""

    item: int
    position: int
    token: str
    value: dict[str, float]
    running: dict[str, float]
    flagged: bool


def checked_readout(model: Model, readout: Any) -> xr.Dataset:
    """`readout` over (target, hidden), if it suits the model."""
    require(readout, "a readout from fit_readout", "weight", "bias", "layer")
    require_same_model("readout's weights", readout.attrs, model.provenance)
    if readout.sizes.get("hidden") != model.hidden:
        raise EmosightError(
            f"The readout comes from another model: it has {readout.sizes.get('hidden')} dimensions, "
            f"and {model.name} has {model.hidden}."
        )
    readout = readout if "target" in readout.dims else readout.expand_dims("target")
    resolve_layers(readout["layer"], model.depth)
    if not (np.isfinite(readout["weight"]).all() and np.isfinite(readout["bias"]).all()):
        raise EmosightError("The readout holds NaN or infinite weights.")
    return readout.transpose("target", ...)


def source_of(model: Model, readout: xr.Dataset) -> dict[str, Any]:
    """The model as it runs now, and the settings that led to the readout."""
    return model.provenance | {"settings": readout.attrs.get("settings", "{}")}


def bounds(settings: MonitorSettings, targets: list[str]) -> np.ndarray:
    """The lowest and the highest running value of each target that raise no flag."""
    found = np.full((2, len(targets)), [[-np.inf], [np.inf]])
    for side, given in enumerate((settings.below, settings.above)):
        for name, limit in ({targets[0]: given} if isinstance(given, float) else given or {}).items():
            found[side, choose("target", name, {target: i for i, target in enumerate(targets)})] = limit
    return found


class Monitor:
    def __init__(self, model: Model, readout: Any, settings: MonitorSettings) -> None:
        self.model, self.readout, self.settings = model, checked_readout(model, readout), settings
        self.targets = [str(name) for name in self.readout["target"].values]
        self.bias = self.readout["bias"].values.astype(np.float64)
        self._low, self._high = bounds(settings, self.targets)

    @property
    def gauges(self) -> Gauges:
        layers, weights = self.readout["layer"].values, self.readout["weight"].values.astype(np.float32)
        return {point_of(layer): weights * (layers == layer)[:, None] for layer in np.unique(layers)}

    def follow(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The running values of (text, position, target) `values`, and the flags (text, position)."""
        known = np.isfinite(values)
        sums = np.stack([np.where(known, values, 0), known]).cumsum(2)
        if window := self.settings.window:
            sums[:, :, window:] = sums[:, :, window:] - sums[:, :, :-window]
        running = np.where(known, sums[0] / np.maximum(sums[1], 1), np.nan)
        beyond = ((running < self._low) | (running > self._high)).any(-1)
        return running, beyond & (np.arange(values.shape[1]) + 1 >= self.settings.min_tokens)

    def dataset(self, dim: str, tokens: Sequence[Sequence[int]], gauged: np.ndarray) -> xr.Dataset:
        """For texts along `dim`. Past a text's end, tokens are empty and values NaN."""
        lengths = np.array([len(own) for own in tokens])
        real = np.arange(lengths.max()) < lengths[:, None]
        values = np.where(real[..., None], gauged[:, : lengths.max()] + self.bias, np.nan)
        running, flagged = self.follow(values)
        pieces = np.full(real.shape, "", object)
        pieces[real] = np.array([p for own in spell(self.model.tokenizer, tokens) for p in own], object)
        cells, kept = (dim, "position"), [n for n in ("layer", "centre", "spread") if n in self.readout]
        return xr.Dataset(
            {
                "token": (cells, pieces),
                "value": (("target", *cells), values.transpose(2, 0, 1)),
                "running": (("target", *cells), running.transpose(2, 0, 1)),
                "flagged": (cells, flagged),
            },
            {"target": self.targets, "position": np.arange(real.shape[1])}
            | {name: ("target", self.readout[name].values) for name in kept},
        )


class Stream:
    """The engine's listener: hands each token to `on_token` as it is read, and with `stop` ends flagged texts."""

    def __init__(
        self,
        monitor: Monitor,
        streams: list[int],
        steps: int,
        on_token: Callable[..., Any] | None,
        stop: bool,
    ) -> None:
        self._monitor, self._on_token, self._stop = monitor, on_token, stop
        self._items = {stream: item for item, stream in enumerate(streams)}
        self._values = np.full((len(streams), steps, len(monitor.targets)), np.nan)
        self._spellers = [Speller(monitor.model.tokenizer) for _ in streams]
        self._told = np.zeros(len(streams), int)

    def __call__(self, streams: list[int], step: int, tokens: np.ndarray, gauged: np.ndarray) -> np.ndarray:
        items = [self._items[stream] for stream in streams]
        self._values[items, step] = values = gauged + self._monitor.bias
        running, flagged = (found[:, step] for found in self._monitor.follow(self._values[items, : step + 1]))
        for i, item in enumerate(items):
            # A batch that runs out of memory starts again.
            if self._on_token and step == self._told[item]:
                self._told[item] += 1
                token = self._spellers[item].add(int(tokens[i]))
                self._on_token(
                    _reading(self._monitor.targets, item, step, token, values[i], running[i], flagged[i])
                )
        return ~(flagged & self._stop)


def readings(monitored: xr.Dataset) -> Iterator[Reading]:
    """A finished result, as a stream would have given it."""
    targets = monitored["target"].values.tolist()
    for item, position in np.argwhere((monitored["position"] < monitored["n_tokens"]).values.T).tolist():
        cell = (monitored[n].values[..., item, position] for n in ("token", "value", "running", "flagged"))
        yield _reading(targets, item, position, *cell)


def _reading(
    targets: list[str], item: int, position: int, token: Any, value: Any, running: Any, flag: Any
) -> Reading:
    by_target = (dict(zip(targets, found.tolist(), strict=True)) for found in (value, running))
    return Reading(item, position, str(token), next(by_target), next(by_target), bool(flag))
