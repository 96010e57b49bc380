"""Beyond two axes: the emotion atlas, suppression and behaviour."""

from pathlib import Path
from typing import Any

import click

import emosight as es
from emosight.cli import arguments
from emosight.cli.app import command
from emosight.cli.arguments import FILE
from emosight.cli.flags import Options, flags
from emosight.cli.outputs import writes
from emosight.core.settings.atlas import AtlasSettings, LensSettings, ProfileSettings, StorySettings
from emosight.core.settings.inputs import PromptSettings, StimuliSettings, TableSettings
from emosight.core.settings.suppression import BehaviourSettings, SuppressionSettings


@command("stories --model gpt2 --topics 6 -o stories.nc")
@arguments.model(required=True)
@flags("options", StorySettings)
@writes("stories", resumable=True)
def stories(model: str, load: Options, options: Options, store: Options) -> Any:
    """Have the model write stories for each emotion."""
    return es.stories(es.load(model, **load), **options, **store)


@command("atlas stories.nc -o atlas.nc", "atlas comments.csv --model gpt2 --ratings words.csv -o atlas.nc")
@arguments.file("texts")
@click.option("--ratings", type=FILE, help="A table of words and their ratings, to correlate the atlas with.")
@flags("options", AtlasSettings)
@flags("reading", StimuliSettings, without=("valence_column", "arousal_column", "type_column", "midpoint"))
@arguments.model()
@writes("atlas", resumable=True)
def atlas(
    texts: Path,
    reading: Options,
    model: str | None,
    load: Options,
    options: Options,
    store: Options,
    ratings: Path | None,
) -> Any:
    """Find a vector for each emotion, and map them.

    TEXTS is the result of `emosight stories`, or a table with the columns text and emotion.
    """
    given = es.read(texts) if texts.suffix == ".nc" else es.read_stimuli(texts, **reading)
    return es.atlas(arguments.load_model(model, load, given), given, ratings=ratings, **options, **store)


@command("atlas-profile atlas.nc --layers 20%-90%:10% --scorer valence -o atlas_profile.nc")
@arguments.file("atlas")
@flags("options", ProfileSettings)
@arguments.prompts
@arguments.model()
@writes("atlas_profile", resumable=True)
def atlas_profile(
    atlas: Path,
    options: Options,
    prompts: Path | None,
    reading: Options,
    model: str | None,
    load: Options,
    store: Options,
) -> Any:
    """Steer with emotions and with the mean difference, layer by layer."""
    found, texts = es.read(atlas), es.read_prompts(prompts, **reading)
    return es.atlas_profile(arguments.load_model(model, load, found), found, texts, **options, **store)


@command("lens atlas.nc --direction joy,grief --layers 20")
@arguments.file("directions")
@arguments.direction
@flags("options", LensSettings)
@arguments.model()
def lens(
    directions: Path, direction: tuple[str, ...], options: Options, model: str | None, load: Options
) -> None:
    """Print the tokens that a direction favours under the logit lens."""
    from emosight.cli import terminal

    vectors = arguments.read_directions(directions, direction)
    tokens = es.lens(arguments.load_model(model, load, vectors), vectors, **options).token
    rows = tokens.to_series().map(repr).groupby(level=list(tokens.dims[:-1]), sort=False).agg(" ".join)
    terminal.frame(rows.rename("top tokens").reset_index())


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
    vector, every = (
        arguments.read_directions(directions, (direction,) if direction else ()),
        es.read_directions(directions),
    )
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
