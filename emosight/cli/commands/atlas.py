"""A vector for each emotion: the texts behind it, its map, its layers and its tokens."""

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
from emosight.core.settings.inputs import StimuliSettings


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
    from emosight.cli.headlines import top_tokens

    vectors = arguments.read_directions(directions, direction)
    found = es.lens(arguments.load_model(model, load, vectors), vectors, **options)
    terminal.frame(top_tokens(found).reset_index())
