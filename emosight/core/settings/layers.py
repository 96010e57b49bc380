"""How layers are named: indices, ranges, and shares of a model's depth."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from emosight.core.errors import EmosightError
from emosight.core.settings.base import as_list

_POINT = r"(\d+|\d*\.?\d+%)"
_TERM = re.compile(rf"{_POINT}(?:-{_POINT}(?::{_POINT})?)?")


def _term(given: Any) -> str:
    if isinstance(given, float):
        if not 0 <= given <= 1:
            raise ValueError(f"a fraction of depth lies between 0.0 and 1.0, not {given}")
        return f"{given * 100:.4f}%"
    term = re.sub(r" *([-:%]) *", r"\1", str(given).strip())
    if term.startswith("-"):
        raise ValueError(f"layers count from 0, so {term} is not one")
    if term != "all" and not _TERM.fullmatch(term):
        raise ValueError(f"{given!r} names no layer. Write 8, 16-20, 0-34:2, 50%, 25%-75% or all")
    return term


def _terms(given: Any) -> list[str]:
    return [_term(item) for item in as_list(given)]


Layers = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_terms)]


def resolve_layers(given: Any, depth: int) -> list[int]:
    """The distinct block indices that `given` names in a model of `depth` blocks, in ascending order."""
    try:
        terms = _terms(given)
    except ValueError as error:
        raise EmosightError(f"layers: {error}") from None
    return sorted({layer for term in terms for layer in _expand(term, depth)})


def _expand(term: str, depth: int) -> Iterable[int]:
    match = _TERM.fullmatch("0%-100%" if term == "all" else term)
    assert match
    first, last, step = (_position(p, depth) for p in (match[1], match[2] or match[1], match[3] or "1"))
    if max(first, last) > depth - 1:
        raise EmosightError(f"Layer {term} is out of range: the model has layers 0 to {depth - 1}.")
    if first > last or (step == 0 and depth > 1):
        raise EmosightError(f"The layer range {term} is empty: it must rise, by a step above 0.")
    if step <= 1 or step == int(step):
        return range(_nearest(first), _nearest(last) + 1, max(int(step), 1))
    return (_nearest(first + i * step) for i in range(int((last - first) / step + 1e-9) + 1))


def _nearest(position: float) -> int:
    return int(position + 0.5 + 1e-9)


def _position(point: str, depth: int) -> float:
    """0% is the first block and 100% the last."""
    return float(point[:-1]) / 100 * (depth - 1) if point.endswith("%") else int(point)
