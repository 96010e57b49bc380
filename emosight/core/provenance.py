"""What a result records about where it came from."""

import hashlib
import json
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from typing import Any, TypeVar

import xarray as xr

from emosight.core.errors import EmosightError

FORMAT = 1
PACKAGES = ("emosight", "nnsight", "torch", "transformers")
MODEL_KEYS = ("model", "model_commit", "model_revision", "model_type", "model_depth", "dtype", "backend")
UNKNOWN = "unknown"
COMMAND: ContextVar[str] = ContextVar("command", default="")
"""The command line of the step that is running. In Python and in recipes, there is none."""

Result = TypeVar("Result", xr.Dataset, xr.DataArray)


@cache
def _versions() -> dict[str, str]:
    return {f"{package}_version": version(package) for package in PACKAGES}


def stamp(data: Result, kind: str, source: Mapping[Any, Any], **steps: Mapping[str, Any]) -> Result:
    """Mark `data` as a result of `kind`.

    `source` is the attrs of the result that it was made from, or a model's provenance. Its model and
    settings carry over, and `steps` adds settings by the name of the step that used them.
    """
    settings = json.loads(source.get("settings", "{}")) | steps
    return data.assign_attrs(
        emosight_format=FORMAT,
        emosight_kind=kind,
        **{key: source[key] for key in MODEL_KEYS if key in source},
        settings=json.dumps(settings),
        command=COMMAND.get(),
        **_versions(),
    )


def digest(*content: Any) -> str:
    """A short name for some bytes, texts and numbers. As a hexadecimal number, it fits 64 bits."""
    return hashlib.sha256(repr(content).encode()).hexdigest()[:15]


def settings_of(data: xr.Dataset | xr.DataArray, step: str) -> dict[str, Any]:
    """The settings that `step` used on the way to `data`; empty if it has no record of them."""
    return json.loads(data.attrs.get("settings", "{}")).get(step, {})


def recorded_model(made_with: Mapping[Any, Any], **changes: Any) -> dict[str, Any]:
    """The arguments of `load` that give the model behind a result, where and as it ran then."""
    if "model" not in made_with:
        raise EmosightError("The input does not record its model. Pass one with model= (--model).")
    remote = changes.get("remote", made_with.get("backend", "local") != "local")
    recorded = {
        "name_or_folder": made_with["model"],
        "remote": remote,
        "revision": made_with.get("model_revision") or None,
        "dtype": None if remote or made_with.get("dtype") == UNKNOWN else made_with.get("dtype"),
    }
    return recorded | changes


def require(data: Any, what: str, *variables: str) -> None:
    """Refuse anything but a dataset with these variables. `what` says what was expected."""
    if isinstance(data, xr.Dataset) and all(name in data for name in variables):
        return
    kind = getattr(data, "attrs", {}).get("emosight_kind")
    came = f"a result of kind {kind!r}" if kind else f"a {type(data).__name__} without them"
    raise EmosightError(f"Expected {what}, with {' and '.join(variables)}, but got {came}.")


def require_same_model(what: str, made_with: Mapping[Any, Any], model: Mapping[Any, Any]) -> None:
    """Refuse a result of another model. One without provenance is taken on trust."""
    if "model" not in made_with or "model" not in model:
        return
    sides = (made_with, model)
    commits = [str(side.get("model_commit", UNKNOWN)) for side in sides]
    first, second = map(name_and_revision, sides) if UNKNOWN in commits else commits
    if first != second:
        there, here = (f"{name_and_revision(s)} ({c[:12]})" for s, c in zip(sides, commits, strict=True))
        raise EmosightError(f"The {what} come from another model: {there}, not {here}.")


def name_and_revision(made_with: Mapping[Any, Any]) -> str:
    """All that tells models apart where the commit is unknown, as it is on NDIF."""
    revision = made_with.get("model_revision") or "main"
    return made_with["model"] if revision == "main" else f"{made_with['model']}@{revision}"
