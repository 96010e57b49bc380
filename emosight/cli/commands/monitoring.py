"""Readouts on a human scale: fitting one, reading texts with it, and following it token by token."""

import io
import sys
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import click

import emosight as es
from emosight.cli import arguments
from emosight.cli.app import command
from emosight.cli.flags import Options, flags
from emosight.cli.outputs import writes
from emosight.core.errors import EmosightError
from emosight.core.settings.monitoring import GenerateSettings, ReadoutSettings, TranscriptSettings


@command("fit-readout activations.nc -o readout.nc")
@arguments.file("activations")
@flags("options", ReadoutSettings)
@writes("readout")
def fit_readout(activations: Path, options: Options) -> Any:
    """Fit a readout of the texts' ratings."""
    return es.fit_readout(es.read(activations), **options)


@command(
    'readout readout.nc "I could not stop shaking." "The lake was still."',
    "readout readout.nc --texts replies.csv --json",
)
@arguments.file("readout")
@arguments.texts
@arguments.model()
@arguments.as_json
def readout(
    readout: Path,
    text: tuple[str, ...],
    texts: Path | None,
    reading: Options,
    model: str | None,
    load: Options,
    as_json: bool,
) -> None:
    """Read any texts on the ratings' own scale."""
    from emosight.cli import terminal
    from emosight.cli.headlines import readings

    items, fitted = arguments.given_texts(text, texts, reading), es.read(readout)
    rows = readings(es.readout(arguments.load_model(model, load, fitted), fitted, items))
    return terminal.print_json(terminal.records(rows)) if as_json else terminal.frame(rows)


@command(
    'monitor readout.nc "Tell me about your worst day." --below valence=2.7 --stop',
    "monitor readout.nc --transcript reply.txt --json",
)
@arguments.file("readout")
@click.argument("prompt", required=False)
@click.option(
    "--transcript",
    type=click.Path(allow_dash=True, readable=False),
    help="Read this file, or - for stdin, and write nothing. After a PROMPT, it counts as the model's reply.",
)
@click.option("--target", metavar="NAME", help="The target that colours the text. By default, the first.")
@flags("options", GenerateSettings)
@arguments.model()
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each token.")
def monitor(
    readout: Path,
    prompt: str | None,
    transcript: str | None,
    target: str | None,
    options: Options,
    model: str | None,
    load: Options,
    as_json: bool,
) -> None:
    """Follow a readout token by token, as the model writes.

    Low values are orange and high ones blue. Flagged tokens are underlined.
    """
    from emosight.cli.tokens import TokenPrinter
    from emosight.study.monitoring.monitors import checked_readout, readings

    if prompt is None and not transcript:
        raise click.UsageError("Give a PROMPT to answer, or a --transcript to read.")
    if transcript and (unused := sorted(set(options) - set(TranscriptSettings.model_fields))):
        raise click.UsageError(
            f"A transcript is written already, so it takes no --{unused[0].replace('_', '-')}."
        )
    arguments.refuse_a_file(prompt or "", "--transcript")
    fitted = es.read(readout)
    reader = arguments.load_model(model, load, fitted)
    show = TokenPrinter(checked_readout(reader, fitted), target, as_json)
    if transcript:
        found = es.monitor(reader, fitted, [_content(transcript)], prompts=prompt, **options)
    elif reader.settings.remote:
        found = es.generate(reader, [prompt], monitor=fitted, **options)
    else:
        # In a terminal, the progress bar would be drawn over the text.
        with redirect_stderr(io.StringIO() if sys.stdout.isatty() else sys.stderr):
            found = es.generate(reader, [prompt], monitor=fitted, on_token=show, **options)
    if transcript or reader.settings.remote:
        for reading in readings(found):
            show(reading)
    show.finish(stopped=options.get("stop", False))


def _content(transcript: str) -> str:
    try:
        with click.open_file(transcript, encoding="utf-8-sig") as file:
            return file.read().rstrip()
    except OSError as error:
        raise EmosightError(f"Cannot read {transcript}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise EmosightError("The transcript is not UTF-8 text. Save it as UTF-8.") from None
