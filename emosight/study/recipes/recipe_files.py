"""Finding and reading a recipe's TOML file, and applying a user's changes to it."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emosight.core.errors import EmosightError, suggestion
from emosight.core.files import as_path
from emosight.core.inputs.prompts import BUNDLED
from emosight.core.settings.base import as_list
from emosight.core.settings.inputs import BUNDLED_PREFIX

PACKAGE = Path(__file__).parents[2]
EMOBANK = "download:emobank"
_MAY_BE_FOLDERS = ("models", "scorers", "scorer")
# A folder by itself, or within a scorer's name: nli:HIGH/LOW@FOLDER or python:FILE.py:FUNCTION.
_NAMED_FILE = re.compile(r"(?P<before>python:|\w+:.*@|)(?P<file>.+?)(?P<after>(?<=\.py):\w+|)")


def bundled() -> dict[str, Path]:
    """The bundled recipes by name. A wheel holds them in the package, and a checkout beside it."""
    folder = PACKAGE / "recipes" if (PACKAGE / "recipes").is_dir() else PACKAGE.parent / "recipes"
    return {file.stem: file for file in sorted(folder.glob("*.toml"))}


def find(recipe: str | Path) -> Path:
    path, known = as_path(recipe), bundled()
    if path.is_file():
        return path
    if str(recipe) in known:
        return known[str(recipe)]
    raise EmosightError(f"{recipe} is neither a file nor a bundled recipe. {suggestion(recipe, known)}")


def read_tables(path: Path) -> dict[str, Any]:
    """What the file says, with its paths taken from the file's own folder."""
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise EmosightError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise EmosightError(f"{path} is not valid TOML: {error}") from error
    return _anchored(tables, "", path.parent)


def _anchored(value: Any, key: str, folder: Path) -> Any:
    if isinstance(value, dict):
        return {name: _anchored(item, name, folder) for name, item in value.items()}
    if isinstance(value, list):
        return [_anchored(item, key, folder) for item in value]
    if not isinstance(value, str) or value.startswith(BUNDLED_PREFIX) or value == EMOBANK:
        return value
    if key == "path":
        return str(folder / as_path(value))
    if key in _MAY_BE_FOLDERS and (found := _NAMED_FILE.fullmatch(value)):
        beside = folder / as_path(found["file"])
        return f"{found['before']}{beside}{found['after']}" if beside.exists() else value
    return value


def input_path(path: str | None) -> str | Path | None:
    """A recipe's `path`, where `bundled:NAME` is one of the package's data files."""
    if path == EMOBANK:
        from emosight.core.inputs.emobank import download

        return download()
    if path and path.startswith(BUNDLED_PREFIX):
        return BUNDLED / path.removeprefix(BUNDLED_PREFIX)
    return path


def parse_change(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML or else plain text. No value means the default."""
    key, equals, value = text.partition("=")
    if not equals:
        raise EmosightError(f"--set takes KEY=VALUE, such as sweep.alphas=0.1,0.2, not {text!r}.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"] if value else None
    except tomllib.TOMLDecodeError:
        return key.strip(), value


def spell_change(key: str, value: Any) -> str:
    """The KEY=VALUE that makes the same change."""
    plain = f"{key}={'' if value is None else value}"
    return (
        plain
        if isinstance(value, str | None) and parse_change(plain)[1] == value
        else f"{key}={_toml(value)}"
    )


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False, default=as_list)


def changed(tables: Mapping[str, Any], key: str, value: Any) -> dict[str, Any]:
    """`tables` with the dotted `key` set to `value`, or taken out if that is None."""
    name, _, rest = key.partition(".")
    if rest:
        inner = tables.get(name)
        value = changed(inner if isinstance(inner, Mapping) else {}, rest, value)
    result = {**tables, name: value}
    return {name: item for name, item in result.items() if item is not None}
