"""The -o option: a place that is checked before the work starts, and that harms no other file."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import emosight as es
from emosight.cli.arguments import FILE, scheduler
from emosight.cli.flags import Command
from emosight.core.errors import EmosightError
from emosight.core.files import as_path, require_writable


def output(example: str) -> Callable[[Command], Command]:
    """Give a command `out` and `overwrite`."""
    out = click.option("-o", "--out", type=FILE, required=True, help=f"The file to write, such as {example}.")
    overwrite = click.option("--overwrite", is_flag=True, help="Replace what is there, if it differs.")
    return lambda command: out(overwrite(command))


def writes(
    kind: str, *, resumable: bool = False, then: Command | None = None
) -> Callable[[Command], Command]:
    """For a command that returns a result of `kind`: store it at -o, and print a summary.

    A `resumable` one stores its own work, and gets `out`, `overwrite` and `client` as the dict `store`.
    `then` has the last word, and gets the result and the command's arguments.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(out: Path, overwrite: bool, client: str | None = None, **given: Any) -> None:
            from emosight.cli.summary import summarise
            from emosight.core.provenance import COMMAND

            check_output(out, overwrite, kind)
            context = click.get_current_context()
            context.call_on_close(functools.partial(COMMAND.reset, COMMAND.set(context.meta["typed"])))
            if resumable:
                result = command(**given, store={"out": out, "overwrite": overwrite, "client": client})
            else:
                es.write(result := command(**given), out)
            summarise(result, out)
            if then:
                then(result, **given)

        return output(f"{kind}.nc")(scheduler(run) if resumable else run)

    return decorate


def check_output(out: Path, overwrite: bool, kind: str | None = None) -> None:
    """Refuse an input of this command, a place that cannot be written, and a file that is no result of `kind`."""
    require_writable(out)
    out = as_path(out)
    if not os.path.exists(out):  # noqa: PTH110  never raises
        return
    if any(path.exists() and path.samefile(out) for path in _inputs()):
        raise EmosightError(f"{out} is an input of this command. Choose another output.")
    if not overwrite and (kind is None or _kind_of(out) != kind):
        holds = f"holds no {kind} result" if kind else "exists already"
        raise EmosightError(f"{out} {holds}. Choose another output, or replace it with --overwrite.")


def _inputs() -> list[Path]:
    given = [value for name, value in click.get_current_context().params.items() if name != "out"]
    flat = [item for value in given for item in (value if isinstance(value, tuple) else [value])]
    return [item.expanduser() for item in flat if isinstance(item, Path)]


def _kind_of(path: Path) -> str | None:
    try:
        return es.read(path).attrs.get("emosight_kind")
    except EmosightError:
        return None
