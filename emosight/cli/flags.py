"""Command-line flags, made from the same settings classes as the API's keywords."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args, get_origin

import click
from click.core import ParameterSource
from pydantic.fields import FieldInfo

from emosight.core.settings.base import Settings

Command = Callable[..., Any]
Options = dict[str, Any]

_METAVARS = {int: "INTEGER", float: "NUMBER"}


def flags(
    argument: str, settings: type[Settings], *, without: tuple[str, ...] = ()
) -> Callable[[Command], Command]:
    """Give a command one flag for each field of `settings`.

    The flags that the user gave are checked, and reach the command as one dict named `argument`.
    """
    fields = {name: field for name, field in settings.model_fields.items() if name not in without}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**given: Any) -> Any:
            source = click.get_current_context().get_parameter_source
            values = {name: given.pop(name) for name in fields}
            chosen = {
                name: _split(v) for name, v in values.items() if source(name) is ParameterSource.COMMANDLINE
            }
            parsed = settings.parse(chosen)
            return command(**given, **{argument: {name: getattr(parsed, name) for name in chosen}})

        for name, field in reversed(fields.items()):
            gather = _option(name, field)(gather)
        return gather

    return decorate


def _split(value: Any) -> Any:
    """A repeated flag means the same as one flag with commas."""
    return ",".join(value) if isinstance(value, tuple) else value


def _option(name: str, field: FieldInfo) -> Callable[[Any], Any]:
    flag = name.replace("_", "-")
    kinds = list(_kinds(field.annotation))
    text = " ".join((field.description or "").split())
    if bool in kinds:
        spelling = f"--{flag}" if field.default is False else f"--{flag}/--no-{flag}"
        return click.option(spelling, name, is_flag=True, default=None, help=text)
    several = tuple in kinds
    if not field.is_required() and field.default not in (None, ()):
        text += f"  [default: {','.join(map(str, field.default)) if several else field.default}]"
    words = "|".join(kind for kind in kinds if isinstance(kind, str))
    metavar = (
        f"[{words}]" if words else next((_METAVARS[kind] for kind in kinds if kind in _METAVARS), "TEXT")
    )
    singular = [f"--{flag[:-1]}"] if several and flag.endswith("s") else []
    return click.option(
        f"--{flag}",
        *singular,
        name,
        multiple=several,
        required=field.is_required(),
        metavar=f"{metavar},..." if several else metavar,
        help=text,
    )


def _kinds(annotation: Any) -> Iterator[Any]:
    """Every type and literal word that an annotation mentions."""
    origin = get_origin(annotation)
    if origin is not Literal:
        yield origin or annotation
    for part in get_args(annotation):
        yield from _kinds(part)
