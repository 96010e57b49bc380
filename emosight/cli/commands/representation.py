"""Where a model represents a target: activations, probes, directions and geometry."""

from pathlib import Path
from typing import Any

import emosight as es
from emosight.cli import arguments
from emosight.cli.app import command
from emosight.cli.flags import Options, flags
from emosight.cli.outputs import writes
from emosight.core.settings.engine import ExtractSettings
from emosight.core.settings.representation import DirectionSettings, GeometrySettings, ProbeSettings


@command(
    "extract --model gpt2 --stimuli texts.csv -o activations.nc",
    "extract --model gpt2 --stimuli mine.xlsx --text-column Item --valence-column V --midpoint 5 -o acts.nc",
)
@arguments.stimuli
@flags("options", ExtractSettings)
@arguments.model(required=True)
@writes("activations", resumable=True)
def extract(
    model: str, load: Options, stimuli: Path | None, reading: Options, options: Options, store: Options
) -> Any:
    """Record each layer's activations for labelled texts.

    The table needs the column text, and labels such as valence (negative, neutral, positive) or arousal (low,
    neutral, high). Name other columns with --text-column and so on. For ratings, give --midpoint here, and later
    steps will know it.
    """
    texts = es.read_stimuli(stimuli, **reading)
    return es.extract(es.load(model, **load), texts, **options, **store)


@command("probe activations.nc --kinds logistic,rbf -o probes.nc")
@arguments.file("activations")
@flags("options", ProbeSettings)
@writes("probes")
def probe(activations: Path, options: Options) -> Any:
    """Measure how well each layer predicts the labels."""
    return es.probe(es.read(activations), **options)


@command("directions activations.nc -o directions.nc")
@arguments.file("activations")
@flags("options", DirectionSettings)
@writes("directions")
def directions(activations: Path, options: Options) -> Any:
    """Find each target's direction at each layer."""
    return es.directions(es.read(activations), **options)


@command("geometry activations.nc -o geometry.nc")
@arguments.file("activations")
@flags("options", GeometrySettings)
@writes("geometry")
def geometry(activations: Path, options: Options) -> Any:
    """Measure the shape of held-out texts along the directions."""
    return es.geometry(es.read(activations), **options)
