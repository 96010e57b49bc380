"""Finding a layer and a dose without a full sweep."""

import shlex
from pathlib import Path
from typing import Any

import click

import emosight as es
from emosight.cli import arguments
from emosight.cli.app import command
from emosight.cli.flags import Command, Options, flags
from emosight.cli.outputs import writes
from emosight.core.settings.search import Continuations, ScanSettings, TuneSettings


def contrast(command: Command) -> Command:
    """`high` and `low`. Each flag is one text, commas and all."""
    for end, field in reversed(Continuations.model_fields.items()):
        text = f"{field.description} Repeat for more. Valence, arousal and the emotions have their own."
        command = click.option(f"--{end}", multiple=True, metavar="TEXT", help=text)(command)
    return command


def _contrast(high: tuple[str, ...], low: tuple[str, ...]) -> Options:
    if bool(high) != bool(low):
        raise click.UsageError("A contrast has two ends: give both --high and --low.")
    return {"contrast": Continuations.parse({"high": high, "low": low})} if high else {}


@command(
    "scan directions.nc -o scan.nc",
    'scan directions.nc --direction formality --high "Dear Sir," --low "hey lol" -o scan.nc',
)
@arguments.file("directions")
@arguments.direction
@flags("options", ScanSettings, without=("contrast",))
@contrast
@arguments.prompts
@arguments.model()
@writes("scan", resumable=True)
def scan(directions: Path, options: Options, store: Options, **given: Any) -> Any:
    """Rank the layers for steering from gradients, without generating."""
    return es.scan(**_inputs(directions, **given), **options, **store)


def _print_exports(tuned: Any, directions: Path, options: Options, **_: Any) -> None:
    """The command that takes each sign's answer to llama.cpp, and a caution if held-out prompts left it in doubt."""
    from emosight.cli import terminal

    source = ["emosight", "export", str(directions)]
    source += ["--direction", str(tuned["direction"].item())] if "direction" in tuned.coords else []
    source += ["--unit", options["unit"]] if "unit" in options else []
    for sign in tuned["sign"].values:
        best, end = tuned.sel(sign=sign), "high" if sign > 0 else "low"
        confirmed = sign * best["low"] > 0 and sign * best["high"] > 0
        doubt = "" if confirmed else ", which the held-out prompts do not confirm"
        terminal.line(f"\nToward the {end} end{doubt}:")
        layer, alpha = best["layer"].item(), sign * best["alpha"].item()
        file = f"{end}.gguf" if layer else f"{end}.safetensors"  # llama.cpp adds nothing to the first block
        terminal.line(
            "  " + shlex.join([*source, "--layer", str(layer), "--alpha", f"{alpha:g}", "-o", file])
        )


@command("tune directions.nc --scorer valence -o tune.nc")
@arguments.file("directions")
@arguments.direction
@flags("options", TuneSettings, without=("contrast",))
@contrast
@arguments.prompts
@arguments.model()
@writes("tune", resumable=True, then=_print_exports)
def tune(directions: Path, options: Options, store: Options, **given: Any) -> Any:
    """Find the strongest coherent layer and dose for each sign.

    It needs eight prompts or more, and measures each answer on a third of them that took no part in the choice.
    It ends with the `emosight export` command for each answer.
    """
    return es.tune(**_inputs(directions, **given), **options, **store)


def _inputs(
    directions: Path,
    direction: tuple[str, ...],
    high: tuple[str, ...],
    low: tuple[str, ...],
    prompts: Path | None,
    reading: Options,
    model: str | None,
    load: Options,
) -> Options:
    ends = _contrast(high, low)
    vectors, texts = arguments.read_directions(directions, direction), es.read_prompts(prompts, **reading)
    return {
        "model": arguments.load_model(model, load, vectors),
        "directions": vectors,
        "prompts": texts,
    } | ends
