"""Charts as PNG and SVG files in a study's `figures` folder."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import altair as alt
import vl_convert

from emosight.core.files import checksum, read_json_object, replacing
from emosight.core.text import printable

VEGA_LITE = ".".join(alt.VEGALITE_VERSION.split(".")[:2])
PNG_SCALE = 2
_BOUNDLESS = 1e300
LEDGER = ".emosight-figures"
"""The checksums of the files that the last report drew, which tell them from the user's own."""


@dataclass(frozen=True)
class Drawing:
    spec: dict[str, Any]
    svg: str
    width: float
    height: float


def draw(chart: alt.TopLevelMixin) -> Drawing:
    # The data goes inline and the look is ours, whatever the user has enabled in Altair.
    with alt.data_transformers.enable("default", max_rows=None), alt.theme.enable("none"):
        spec = _drawable(chart.to_dict(validate=False))
    drawing = _render(spec)
    if max(drawing.width, drawing.height) < _BOUNDLESS:
        return drawing
    # Vega gives a legend without entries, and so the whole picture, a size that nothing can draw.
    return _render(spec | {"config": spec.get("config", {}) | {"legend": {"disable": True}}})


def _render(spec: dict[str, Any]) -> Drawing:
    svg = vl_convert.vegalite_to_svg(spec, vl_version=VEGA_LITE, allowed_base_urls=[])
    root = ElementTree.fromstring(svg).attrib
    return Drawing(spec, svg, float(root["width"]), float(root["height"]))


def _drawable(part: Any) -> Any:
    """SVG is XML, which cannot hold control characters."""
    if isinstance(part, dict):
        return {_drawable(key): _drawable(value) for key, value in part.items()}
    if isinstance(part, list):
        return [_drawable(value) for value in part]
    return printable(part) if isinstance(part, str) else part


@cache
def runtime() -> str:
    """The JavaScript that draws a spec in a page."""
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", vl_version=VEGA_LITE)


def export(drawings: Mapping[str, Drawing], folder: Path) -> None:
    """Write each drawing as SVG and PNG under its stem. Remove earlier figures that are not among them."""
    files = {f"{stem}.svg": drawn.svg.encode() for stem, drawn in drawings.items()}
    files |= {f"{stem}.png": vl_convert.svg_to_png(drawn.svg, PNG_SCALE) for stem, drawn in drawings.items()}
    ledger = folder / LEDGER
    if ledger.exists():
        earlier = read_json_object(ledger)
        for file in folder.iterdir():
            if file.name not in files and file.name in earlier and earlier[file.name] == checksum(file):
                file.unlink()
    checksums = json.dumps({name: hashlib.sha256(content).hexdigest() for name, content in files.items()})
    for name, content in {LEDGER: checksums.encode(), **files}.items():
        with replacing(folder / name) as temporary:
            temporary.write_bytes(content)
