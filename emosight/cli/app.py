"""The group of commands: what a failure looks like, and what may speak on stderr."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from emosight.core.errors import EmosightError
from emosight.core.text import printable

INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _only_our_voice():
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


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(printable(record.getMessage()), err=True)


@contextmanager
def _only_our_voice() -> Iterator[None]:
    """Show our own notices and warnings, one line each, and none from libraries unless the user asks."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log, notices = logging.getLogger("emosight"), _Notices()
    log.setLevel(logging.INFO)
    log.addHandler(notices)
    try:
        with warnings.catch_warnings():
            if not sys.warnoptions:
                warnings.simplefilter("ignore")
                warnings.filterwarnings("default", category=UserWarning, module=r"emosight\.")
                warnings.showwarning = lambda message, *_: log.warning("Warning: %s", message)  # type: ignore[assignment]
            yield
    finally:
        log.removeHandler(notices)
