"""The group of commands: how its help lists them, and what a failure looks like."""

import shlex
from collections.abc import Callable
from itertools import groupby
from typing import Any

import click

from emosight.cli.notices import only_our_voice
from emosight.core.errors import EmosightError
from emosight.core.text import printable

INTERRUPTED = 130
# Each module in `commands`, and the heading of its commands in --help.
TOPICS = {
    "studies": "Whole studies",
    "representation": "Representation",
    "steering": "Steering",
    "search": "Choosing a layer",
    "exchange": "Other programs",
    "atlas": "The emotion atlas",
    "monitoring": "Readouts and monitoring",
    "suppression": "Suppression and behaviour",
    "human_ratings": "Human ratings",
}


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["typed"] = shlex.join(["emosight", *args])
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for module, own in groupby(self.commands.items(), lambda item: item[1].callback.__module__):
            with formatter.section(TOPICS[module.rpartition(".")[2]]):
                formatter.write_dl([(name.ljust(width), one.get_short_help_str(999)) for name, one in own])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with only_our_voice():
                return super().invoke(ctx)
        except EmosightError as error:
            raise click.ClickException(printable(error)) from None
        except MemoryError:
            raise click.ClickException("This machine ran out of memory. Finished work is kept.") from None
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished work is kept: the same command goes on from here.", err=True)
            ctx.exit(INTERRUPTED)


def _examples(*lines: str) -> str:
    return "\n".join(
        ["\b", "Example:" if len(lines) == 1 else "Examples:", *(f"  emosight {line}" for line in lines)]
    )


@click.group(
    cls=_Commands,
    name="emosight",
    epilog=_examples("run quickstart -o runs/quickstart", "sweep --help"),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="emosight")
def main() -> None:
    """Find where a language model represents emotion, steer it, and say how sure each finding is."""


def command(*examples: str) -> Callable[[Callable[..., Any]], click.Command]:
    """Make a function a command, named after it, whose help ends with these examples."""
    return main.command(epilog=_examples(*examples))
