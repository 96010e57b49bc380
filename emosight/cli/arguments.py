"""What several commands take: a model, stimuli, prompts, results and a direction."""

import os
from pathlib import Path
from typing import Any

import click

import emosight as es
from emosight.cli.flags import Command, flags
from emosight.core.errors import EmosightError, choose
from emosight.core.settings.engine import LoadSettings
from emosight.core.settings.inputs import PromptSettings, StimuliSettings

FILE = click.Path(path_type=Path, readable=False)
"""The readers say what is wrong with a file. An output may be none of a command's FILEs."""

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
scheduler = click.option(
    "--scheduler",
    "client",
    metavar="ADDRESS",
    help="Spread the model's work over this dask scheduler's workers.",
)


def file(name: str, **options: Any) -> Command:
    return click.argument(name, type=FILE, **options)


def model(*, required: bool = False) -> Command:
    """`model`, its name, and `load`, its settings."""
    text = "A name on the Hugging Face Hub, or a folder."
    default = "" if required else " By default, the model that the input comes from."
    name = click.option("--model", required=required, metavar="NAME", help=text + default)
    return lambda command: name(flags("load", LoadSettings)(command))


def stimuli(command: Command) -> Command:
    """`stimuli`, a path, and `reading`, its settings."""
    path = click.option(
        "--stimuli", type=FILE, help="A table of labelled texts. By default, the bundled ones."
    )
    return path(flags("reading", StimuliSettings)(command))


def prompts(command: Command) -> Command:
    """`prompts`, a path, and `reading`, its settings."""
    path = click.option(
        "--prompts", type=FILE, help="Prompts, as lines or a table. By default, the bundled ones."
    )
    return path(flags("reading", PromptSettings)(command))


direction = click.option(
    "--direction",
    multiple=True,
    metavar="NAME",
    help="The direction to steer with. By default valence, or the only one in the file.",
)


def load_model(name: str | None, load: dict[str, Any], source: Any) -> Any:
    """The named model, or else the one that the result `source` comes from."""
    from emosight.core.provenance import recorded_model

    return es.load(**recorded_model(source.attrs, **load)) if name is None else es.load(name, **load)


def read_directions(path: Path, names: tuple[str, ...]) -> Any:
    return chosen_directions(es.read_directions(path), names)


def chosen_directions(vectors: Any, names: tuple[str, ...]) -> Any:
    """The named ones. By default, the only concept that there is, or else valence."""
    from emosight.core.vectors import concepts_of

    if "direction" not in vectors.coords and not names:
        return vectors
    known = (
        {str(name): name for name in vectors["direction"].values.flat}
        if "direction" in vectors.coords
        else {}
    )
    concepts = list(dict.fromkeys(concepts_of(vectors)))
    wanted = [name for given in names for name in ([given] if given in known else given.split(","))]
    wanted = wanted or (concepts if len(concepts) == 1 else ["valence"])
    chosen = [choose("direction", name, known) for name in dict.fromkeys(wanted)]
    return (
        vectors.sel(direction=chosen if chosen[1:] else chosen[0]) if "direction" in vectors.dims else vectors
    )


def texts(command: Command) -> Command:
    """`text`, the arguments, `texts`, a path, and `reading`, its settings. `given_texts` reads them."""
    path = click.option("--texts", type=FILE, help="Take the texts from this file: lines, or a table.")
    return click.argument("text", nargs=-1)(path(flags("reading", PromptSettings)(command)))


def given_texts(text: tuple[str, ...], path: Path | None, reading: dict[str, Any]) -> list[str]:
    from emosight.core.inputs.prompts import read_texts

    if bool(text) == bool(path):
        raise click.UsageError("Give either texts, or a file of them with --texts.")
    for given in text:
        refuse_a_file(given, "--texts")
    return read_texts(path, PromptSettings.parse(reading)) if path else list(text)


def refuse_a_file(text: str, flag: str) -> None:
    if Path(text).suffix and os.path.isfile(text):  # noqa: PTH113  never raises
        raise EmosightError(f"{text} is a file. To read what is in it, write {flag} before it.")
