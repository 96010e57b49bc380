"""Directions for other programs."""

from pathlib import Path

import emosight as es
from emosight.cli import arguments
from emosight.cli.app import command
from emosight.cli.flags import Options, flags
from emosight.cli.outputs import check_output, output
from emosight.core.settings.export import ExportSettings


@command("export directions.nc --direction valence --layer 16 --alpha 0.2 -o valence.gguf")
@arguments.file("directions")
@arguments.direction
@flags("options", ExportSettings)
@output("valence.gguf or valence.safetensors")
def export(
    directions: Path, direction: tuple[str, ...], options: Options, out: Path, overwrite: bool
) -> None:
    """Write a direction and its dose for llama.cpp, or as safetensors.

    DIRECTIONS is the result of `emosight directions`. To choose the layer and the dose, run `emosight tune` on it.
    llama.cpp takes the file with --control-vector.
    """
    from emosight.cli import terminal

    check_output(out, overwrite)
    vector = arguments.read_directions(directions, direction)
    terminal.line(es.export(vector, out, overwrite=overwrite, **options))
