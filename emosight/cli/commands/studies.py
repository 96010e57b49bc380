"""Whole studies: running a recipe, and reading what came of it."""

from pathlib import Path
from typing import Any

import click

import emosight as es
from emosight.cli import arguments
from emosight.cli.app import command
from emosight.cli.arguments import FILE
from emosight.cli.flags import flags
from emosight.cli.outputs import check_output
from emosight.core.errors import choose
from emosight.core.settings.engine import LoadSettings


@command(
    "run quickstart -o runs/quickstart",
    "run qwen3-8b --remote -o runs/qwen3-8b",
    "run calibrated --model gpt2 --set sweep.alphas=0.1,0.3 --dry-run",
)
@click.argument("recipe")
@click.option("-o", "--out", type=FILE, metavar="DIR", help="The folder for the results and the report.")
@click.option(
    "--model", multiple=True, metavar="NAME", help="Study this model instead. Repeat it for several."
)
@flags("load", LoadSettings)
@click.option("--stimuli", type=FILE, help="Use this table of labelled texts instead.")
@click.option("--prompts", type=FILE, help="Use all of these prompts instead, as they are worded.")
@click.option(
    "--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change one of the recipe's settings."
)
@click.option(
    "--dry-run", is_flag=True, help="Check the recipe and print what it would take, without weights."
)
@click.option("--overwrite", is_flag=True, help="Replace results that were made with other settings.")
@arguments.scheduler
@arguments.as_json
def run(
    recipe: str,
    model: tuple[str, ...],
    load: dict[str, Any],
    changes: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Run a whole study, and write its report.

    RECIPE is a TOML file, or a name from `emosight recipes`. Running again does only what is missing.
    """
    from emosight.cli import terminal
    from emosight.reporting.tables import tidy
    from emosight.study.recipes.recipe_files import parse_change

    result = es.run(recipe, model=model or None, set=dict(map(parse_change, changes)), **given, **load)
    if given["dry_run"]:
        costs = result.reset_index()
        return terminal.print_json(terminal.records(costs)) if as_json else terminal.costs(costs)
    found = tidy(es.read(result.with_name("verdicts.nc")))
    if as_json:
        return terminal.print_json({"report": str(result), "verdicts": terminal.records(found)})
    terminal.findings(found)
    return terminal.line(f"\nReport: {result}", "bold")


@command("recipes", "recipes quickstart -o mine.toml")
@click.argument("name", required=False)
@click.option("-o", "--out", type=FILE, help="Copy the recipe to this file, instead of printing it.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
def recipes(name: str | None, out: Path | None, overwrite: bool) -> None:
    """List the bundled recipes, or copy one out to edit."""
    from emosight.cli import terminal
    from emosight.core.files import replacing
    from emosight.study.recipes.recipe_files import bundled, read_tables

    if name is None:
        if out:
            raise click.UsageError("Name the recipe to copy.")
        listed = [(stem, read_tables(path)["title"]) for stem, path in bundled().items()]
        return terminal.table(["recipe", "study"], listed)
    text = choose("recipe", name, bundled()).read_text(encoding="utf-8")
    if out is None:
        return click.echo(text, nl=False)
    check_output(out, overwrite)
    with replacing(out) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return terminal.line(out)


@command("report runs/quickstart")
@arguments.file("folder")
def report(folder: Path) -> None:
    """Write report.html and figures/ from a folder's results."""
    from emosight.cli import terminal

    terminal.line(es.report(folder))


@command("verdicts runs/quickstart --json")
@arguments.file("folder")
@arguments.as_json
def verdicts(folder: Path, as_json: bool) -> None:
    """Judge each claim that a folder's results bear on."""
    from emosight.cli import terminal
    from emosight.reporting.tables import tidy

    found = tidy(es.verdicts(folder))
    return terminal.print_json(terminal.records(found)) if as_json else terminal.findings(found)


@command("show runs/quickstart/effects.nc")
@arguments.file("file")
def show(file: Path) -> None:
    """Summarise any result file, or an exported direction."""
    from emosight.cli.summary import summarise
    from emosight.core.exchange.formats import FORMATS

    read = es.read_directions if file.suffix.lower() in FORMATS else es.read
    summarise(read(file), file, in_full=True)
