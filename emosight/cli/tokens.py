"""A monitored text on stdout, token by token: in colour, or as lines of JSON."""

import json
import math

import click
import numpy as np
import xarray as xr
from rich.color import Color, blend_rgb
from rich.console import Console
from rich.style import Style
from rich.text import Text

from emosight.core.errors import choose
from emosight.core.text import printable
from emosight.reporting import theme
from emosight.reporting.charts.monitoring import TINT, colour_range
from emosight.study.monitoring.monitors import Reading

_LOW, _NONE, _HIGH = (Color.parse(shade).get_truecolor() for shade in theme.DIVERGING)


class TokenPrinter:
    def __init__(self, readout: xr.Dataset, target: str | None, as_json: bool) -> None:
        names = readout["target"].values.tolist()
        self._target = choose("target", target or names[0], {name: name for name in names})
        self._range = colour_range(readout.sel(target=self._target))
        self._as_json, self._console = as_json, Console()
        self._last: Reading | None = None
        self._first_flag: int | None = None

    def __call__(self, reading: Reading) -> None:
        self._last = reading
        if reading.flagged and self._first_flag is None:
            self._first_flag = reading.position
        if self._as_json:
            figures = {name: _plain(getattr(reading, name)) for name in ("value", "running")}
            click.echo(json.dumps(reading._asdict() | figures))
        else:
            self._console.print(Text(printable(reading.token), self._style(reading)), end="", soft_wrap=True)

    def finish(self, stopped: bool) -> None:
        """The closing note goes to stderr, so that a pipe gets the text alone."""
        if not self._as_json:
            click.echo()
        if self._last is None:
            return click.echo("The model wrote nothing.", err=True)
        running = ", ".join(f"{name} {value:.2f}" for name, value in self._last.running.items())
        note = f"After token {self._last.position + 1:,}: {printable(running)}."
        if self._first_flag is not None:
            note += (
                " Stopped at the threshold."
                if stopped
                else f" First flagged at token {self._first_flag + 1:,}."
            )
        return click.echo(note, err=True)

    def _style(self, reading: Reading) -> Style:
        side = float(np.nan_to_num(np.interp(reading.value[self._target], self._range, (-1, 0, 1))))
        shade = blend_rgb(_NONE, _HIGH if side > 0 else _LOW, TINT * abs(side))
        return Style(color=theme.INK, bgcolor=Color.from_triplet(shade), underline=reading.flagged)


def _plain(values: dict[str, float]) -> dict[str, float | None]:
    return {name: None if math.isnan(value) else value for name, value in values.items()}
