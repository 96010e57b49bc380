"""The one error that users see, and help in wording it."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")


class EmosightError(Exception):
    """A failure that the user can put right. The message names its cause."""


def suggestion(word: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    names = [str(name) for name in known]
    if close := get_close_matches(str(word), names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(names)}."


def choose(what: str, name: str, options: Mapping[str, T]) -> T:
    """Look `name` up, or say that there is no such `what`."""
    if name not in options:
        raise EmosightError(f"Unknown {what} {name!r}. {suggestion(name, options)}")
    return options[name]
