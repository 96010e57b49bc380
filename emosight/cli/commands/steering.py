"""What steering does: generating, scoring, and weighing the scores."""

from pathlib import Path
from typing import Any

import click

import emosight as es
from emosight.cli import arguments
from emosight.cli.app import command
from emosight.cli.flags import Options, flags
from emosight.cli.outputs import writes
from emosight.core.settings.base import Settings, Several
from emosight.core.settings.causal import ControlSettings, EffectSettings
from emosight.core.settings.engine import DecodingSettings, SteerSettings, SweepSettings
from emosight.core.settings.scoring import DEFAULT_SCORER, ScoreSettings
from emosight.core.text import printable


class Doses(Settings):
    layer: str = "67%"
    """The layer to steer: an index, or a share of depth."""
    alphas: Several[float] = (-0.2, 0.2)
    """Doses, one text each. A negative one pushes toward the low end."""


@command('steer directions.nc "I walked home alone through the city." --layer 20 --alphas -0.3,0.1,0.3')
@arguments.file("directions")
@click.argument("prompt")
@arguments.direction
@flags("doses", Doses)
@flags("steering", SteerSettings)
@flags("decoding", DecodingSettings)
@arguments.model()
def steer(
    directions: Path,
    prompt: str,
    direction: tuple[str, ...],
    doses: Options,
    steering: Options,
    decoding: Options,
    model: str | None,
    load: Options,
) -> None:
    """Print one prompt's baseline and steered texts side by side."""
    from emosight.cli import terminal

    vector, given = arguments.read_directions(directions, direction), Doses.parse(doses)
    writer = arguments.load_model(model, load, vector)
    columns: dict[str, list[Any]] = {
        f"alpha {a:+g}": [es.Steer(vector, layer=given.layer, alpha=a, **steering)] for a in given.alphas
    }
    # The baseline comes last, so that a bad layer or direction is refused before any weights load.
    columns["baseline"] = []
    texts = {
        heading: es.generate(writer, [prompt], interventions=interventions, **decoding).text.item()
        for heading, interventions in columns.items()
    }
    headings = list(dict.fromkeys(["baseline", *columns]))
    terminal.table(headings, [[texts[heading].strip() for heading in headings]], expand=True)


@command("sweep directions.nc --layers 8,12,16-20 --alphas 0.1,0.2 -o sweep.nc")
@arguments.file("directions")
@arguments.direction
@flags("options", SweepSettings)
@arguments.prompts
@arguments.model()
@writes("sweep", resumable=True)
def sweep(
    directions: Path,
    direction: tuple[str, ...],
    options: Options,
    prompts: Path | None,
    reading: Options,
    model: str | None,
    load: Options,
    store: Options,
) -> Any:
    """Generate for every prompt, layer, dose and sign."""
    vectors, texts = arguments.read_directions(directions, direction), es.read_prompts(prompts, **reading)
    return es.sweep(arguments.load_model(model, load, vectors), vectors, texts, **options, **store)


@command("score sweep.nc --scorer valence --scorer arousal -o scored.nc")
@arguments.file("sweep")
@flags("options", ScoreSettings)
@arguments.model()
@writes("scored", resumable=True)
def score(sweep: Path, options: Options, model: str | None, load: Options, store: Options) -> Any:
    """Score a sweep's texts, and judge whether each is coherent."""
    runs = es.read(sweep)
    judge = arguments.load_model(model, load, runs) if model or load else None
    return es.score(runs, model=judge, **options, **store)


@command("effects scored.nc -o effects.nc")
@arguments.file("scored")
@flags("options", EffectSettings)
@writes("effects")
def effects(scored: Path, options: Options) -> Any:
    """Estimate each cell's change from the baseline."""
    return es.effects(es.read(scored), **options)


@command("windows scored.nc -o windows.nc")
@arguments.file("scored")
@flags("options", EffectSettings)
@writes("windows")
def windows(scored: Path, options: Options) -> Any:
    """Find the run of layers in which each sign works."""
    return es.windows(es.read(scored), **options)


@command("controls activations.nc scored.nc -o controls.nc")
@arguments.file("activations")
@arguments.file("scored")
@flags("options", ControlSettings)
@arguments.model()
@writes("controls", resumable=True)
def controls(
    activations: Path, scored: Path, options: Options, model: str | None, load: Options, store: Options
) -> Any:
    """Steer key cells with random and shuffled directions."""
    acts, runs = es.read(activations), es.read(scored)
    return es.controls(arguments.load_model(model, load, runs), acts, runs, **options, **store)


@command(
    'rate --scorer arousal "I could not stop shaking." "The lake was still."',
    "rate --texts replies.csv --json",
)
@click.option(
    "--scorer",
    default=DEFAULT_SCORER,
    show_default=True,
    metavar="NAME",
    help="Any scorer that `score` takes.",
)
@arguments.texts
@arguments.as_json
def rate(text: tuple[str, ...], scorer: str, texts: Path | None, reading: Options, as_json: bool) -> None:
    """Score any texts from -1 to 1.

    Prints a line for each: the score, a tab, and the text.
    """
    from emosight.cli import terminal

    items = arguments.given_texts(text, texts, reading)
    scores = es.rate(items, scorer).values.tolist()
    if as_json:
        return terminal.print_json([{"text": t, "score": s} for t, s in zip(items, scores, strict=True)])
    for item, value in zip(items, scores, strict=True):
        click.echo(f"{value:+.3f}\t{printable(' '.join(item.split()))}")
    return None
