"""A result in a few lines: what it is, where it comes from, and its headline figures."""

import json
from pathlib import Path
from typing import Any

import xarray as xr

from emosight.cli import terminal
from emosight.cli.headlines import HEADLINES
from emosight.core.errors import EmosightError
from emosight.core.provenance import PACKAGES
from emosight.reporting.tables import tidy

MOST_ROWS = 24


def summarise(result: Any, path: Path, *, in_full: bool = False) -> None:
    kind = result.attrs.get("emosight_kind", "a result without provenance")
    model = f" of {result.attrs['model']}" if "model" in result.attrs else ""
    terminal.line(f"{path}: {kind}{model}", "bold")
    if result.sizes:
        terminal.line(" × ".join(f"{dim} ({size:,})" for dim, size in result.sizes.items()))
    if in_full:
        _details(result)
    if kind == "verdicts":
        terminal.findings(tidy(result))
    elif kind in HEADLINES:
        _headline(result, kind)


def _details(result: Any) -> None:
    attrs = result.attrs
    variables = result.data_vars if isinstance(result, xr.Dataset) else {result.name: result}
    by_dims: dict[str, list[str]] = {}
    for name, values in variables.items():
        by_dims.setdefault(", ".join(map(str, values.dims)), []).append(str(name))
    rows = [("variables", ", ".join(names) + f" ({dims})" * bool(dims)) for dims, names in by_dims.items()]
    rows += [
        (name, attrs[name]) for name in ("model_commit", "model_type", "dtype", "backend") if name in attrs
    ]
    for step, settings in json.loads(attrs.get("settings", "{}")).items():
        spelled = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())
        rows.append((f"{step} settings", " ".join(spelled)))
    if versions := [f"{name} {attrs[key]}" for name in PACKAGES if (key := f"{name}_version") in attrs]:
        rows.append(("versions", ", ".join(versions)))
    terminal.line()
    terminal.table(["", ""], rows, show_header=False)


def _headline(result: Any, kind: str) -> None:
    try:
        title, rows = HEADLINES[kind](result)
    except (LookupError, AttributeError, ValueError, EmosightError):
        return  # a user has cut the result down and stored it again
    more = f" (the first {MOST_ROWS} of {len(rows):,})" if len(rows) > MOST_ROWS else ""
    terminal.line(f"\n{title}{more}" + (": none" if rows.empty else ""), "bold")
    if "scorer" in rows and rows["scorer"].nunique() == 1:
        terminal.line(f"Scorer: {rows.pop('scorer').iloc[0]}")
    if not rows.empty:
        terminal.frame(rows.head(MOST_ROWS))
