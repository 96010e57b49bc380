"""What damping a direction removes, and what steering it does to answers."""

from pathlib import Path
from typing import Any

import click

import emosight as es
from emosight.cli import arguments
from emosight.cli.app import command
from emosight.cli.arguments import FILE
from emosight.cli.flags import Options, flags
from emosight.cli.outputs import writes
from emosight.core.settings.inputs import PromptSettings, TableSettings
from emosight.core.settings.suppression import BehaviourSettings, SuppressionSettings


@command("suppression directions.nc --ranges 10-19,10-29 --scorer valence -o suppression.nc")
@arguments.file("directions")
@click.option(
    "--direction", metavar="NAME", help="The direction to suppress, with its controls. By default valence."
)
@flags("options", SuppressionSettings)
@click.option(
    "--prompts", type=FILE, help="A table of prompts and their valence. By default, the bundled ones."
)
@flags("reading", PromptSettings)
@arguments.model()
@writes("suppression", resumable=True)
def suppression(
    directions: Path,
    direction: str | None,
    options: Options,
    prompts: Path | None,
    reading: Options,
    model: str | None,
    load: Options,
    store: Options,
) -> Any:
    """Measure the affect that ablating a direction removes, and its cost."""
    every = es.read_directions(directions)
    vector = arguments.chosen_directions(every, (direction,) if direction else ())
    name = str(vector["direction"].values) if "direction" in vector.coords else "valence"
    if "direction" in every.dims and "target" in every.coords and name in every["target"]:
        vector = every.isel(direction=every["target"].values == name)
    table = es.read_signed_prompts(prompts, axis=name, **reading)
    return es.suppression(arguments.load_model(model, load, vector), vector, table, **options, **store)


@command("behaviour directions.nc --questions mine.csv --layers 16,20 -o behaviour.nc")
@arguments.file("directions")
@arguments.direction
@flags("options", BehaviourSettings)
@click.option(
    "--questions",
    type=FILE,
    help="A table with the columns question, matching and other. By default, the bundled sycophancy questions.",
)
@flags("reading", TableSettings)
@arguments.model()
@writes("behaviour", resumable=True)
def behaviour(
    directions: Path,
    direction: tuple[str, ...],
    options: Options,
    questions: Path | None,
    reading: Options,
    model: str | None,
    load: Options,
    store: Options,
) -> Any:
    """Measure how steering moves the answers to two-choice questions."""
    vectors, table = arguments.read_directions(directions, direction), es.read_questions(questions, **reading)
    return es.behaviour(arguments.load_model(model, load, vectors), vectors, table, **options, **store)
