"""Scorers from a user's Python functions."""

import pkgutil
import runpy
from pathlib import Path

from emosight.core.errors import EmosightError
from emosight.scoring.scorer import Rating, Scorer
from emosight.scoring.user_code import UserCode


def from_callable(function: Rating) -> Scorer:
    """A function's state cannot be known, so it has no version."""
    return Scorer(getattr(function, "__name__", type(function).__name__), function)


def imported(name: str) -> Scorer:
    """`python:MODULE:FUNCTION`, where MODULE can be imported or is the path of a .py file."""
    module, _, attribute = name.removeprefix("python:").rpartition(":")
    if not module or not attribute:
        raise EmosightError(f"The scorer {name!r} names no function. Write python:MODULE:FUNCTION")
    try:
        script = Path(module).expanduser() if module.endswith(".py") else None
        code = UserCode(script.read_bytes() if script else f"import {module}".encode())
        code.forget_if_edited()
        function = (
            runpy.run_path(str(script))[attribute]
            if script
            else pkgutil.resolve_name(f"{module}:{attribute}")
        )
    except Exception as error:  # The user's module may raise anything.
        raise EmosightError(f"Cannot load the scorer {name!r}: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise EmosightError(f"The scorer {name!r} is a {type(function).__name__}, not a function.")
    return Scorer(name, function, version=code.version)
