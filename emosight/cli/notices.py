"""What may speak on stderr while a command runs."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click

from emosight.core.text import printable


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(printable(record.getMessage()), err=True)


@contextmanager
def only_our_voice() -> Iterator[None]:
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
