"""The report's templates, and the filters that turn values into words."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import jinja2
import numpy as np

from emosight.core.text import printable


def render(template: str, **values: Any) -> str:
    """Fill a template. In HTML every value is escaped, so that text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("emosight.reporting"),
        extensions=["jinja2.ext.do"],
        autoescape=jinja2.select_autoescape(["html"]),
        finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
    )
    environment.filters |= {"counted": _counted, "listed": _listed, "layers": _layers, "percent": _percent}
    environment.filters["unless_repeated"] = partial(_unless_repeated, {})
    return environment.get_template(template).render(values)


def _unless_repeated(said: dict[str, str], text: str, topic: str) -> str:
    """Nothing, if these are the last words that were said on this topic."""
    last, said[topic] = said.get(topic), " ".join(text.split())
    return "" if said[topic] == last else text


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _listed(values: Any) -> str:
    """One value or several, as in "a, b and c"."""
    items: Iterable[Any] = (
        np.ravel(values).tolist() if hasattr(values, "ndim") or np.isscalar(values) else values
    )
    words = [f"{item:g}" if isinstance(item, float) else str(item) for item in items]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _layers(indices: Any) -> str:
    layers = np.sort(np.ravel(indices))
    steps = np.unique(np.diff(layers))
    if len(layers) > 3 and len(steps) == 1:
        return f"layers {layers[0]}–{layers[-1]}" + (f" in steps of {steps[0]}" if steps[0] > 1 else "")
    return f"layer{'s' if len(layers) > 1 else ''} {_listed(layers)}"


def _percent(share: float) -> str:
    return f"{share * 100:g}%"
