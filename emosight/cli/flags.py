"""Command-line flags, made from the same settings classes as the API's keywords."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from emosight.core.settings.base import Settings, as_list

Command = Callable[..., Any]
Options = dict[str, Any]

_METAVARS = {int: "INTEGER", float: "NUMBER"}
_FREE_TEXT = {"scorers", "targets", "emotions"}
"""Users make these names up, so one may hold a comma. Their singular flag takes it whole."""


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
            chosen = {name: value for name in fields if (value := _taken(name, given)) is not None}
            parsed = settings.parse(chosen)
            return command(**given, **{argument: {name: getattr(parsed, name) for name in chosen}})

        for name, field in reversed(fields.items()):
            if name in _FREE_TEXT:
                gather = _one_of(name)(gather)
            gather = _option(name, field)(gather)
        return gather

    return decorate


def _taken(name: str, given: Options) -> Any:
    """Take a setting's flags out of `given`, as one value or None. Repeating a flag is the same as commas."""
    value, whole = given.pop(name), given.pop(f"one_of_{name}", ())
    if not isinstance(value, tuple):
        return value
    return [*as_list(",".join(value)), *whole] if value or whole else None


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
    singular = [f"--{flag[:-1]}"] if several and flag.endswith("s") and name not in _FREE_TEXT else []
    return click.option(
        f"--{flag}",
        *singular,
        name,
        multiple=several,
        required=field.is_required(),
        metavar=f"{metavar},..." if several else metavar,
        help=text,
    )


def _one_of(name: str) -> Callable[[Any], Any]:
    text = f"One of the {name}, commas and all. Repeat it for more."
    return click.option(f"--{name[:-1]}", f"one_of_{name}", multiple=True, help=text)


def _kinds(annotation: Any) -> Iterator[Any]:
    """Every type and literal word that an annotation mentions."""
    origin = get_origin(annotation)
    if origin is not Literal:
        yield origin or annotation
    for part in get_args(annotation):
        yield from _kinds(part)
