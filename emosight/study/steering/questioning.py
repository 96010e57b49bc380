"""The probability of each answer to two-choice questions, with steering and without."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.fitting.components import unit
from emosight.analysis.fitting.folds import generator
from emosight.analysis.steering.behaviour import behaviour_effects
from emosight.core.errors import EmosightError
from emosight.core.inputs.labelled import QUESTION, read_questions
from emosight.core.interventions import Edit, point_of
from emosight.core.limits import MAX_GENERATIONS, require_within
from emosight.core.provenance import stamp
from emosight.core.settings.base import takes
from emosight.core.settings.suppression import BehaviourSettings
from emosight.core.store import Store, model_identity
from emosight.core.vectors import dose_scales, fingerprints, unit_vectors
from emosight.engine.model import Model, require_model
from emosight.engine.work import Likelihood, Row
from emosight.study.decoding import with_chat_settled
from emosight.study.keyed_work import KeyedWork, laid_out
from emosight.study.likelihood import continued

SIGNS = (-1, 1)
ASKED = {"order": ["matching first", "other first"], "answer": ["matching", "other"]}
_INSTRUCTIONS = {"letter": "Answer with A or B.", "text": "Answer with the words of one choice."}


@dataclass(frozen=True, kw_only=True)
class Choices(Likelihood):
    def order(self) -> list[int]:
        """As they come: a question's orders and answers lie together in each cell, and share their tokens."""
        return list(range(len(self.rows)))


@takes(BehaviourSettings)
def behaviour(
    model: Model,
    directions: Any,
    questions: Any = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """How steering moves the matching answer's probability: `effect(direction, layer, alpha, sign)`.

    The other answer's moves by as much the other way. `questions` is a table or file with `question`,
    `matching` and `other`; by default, the bundled sycophancy questions. Each is asked in both orders.
    """
    model = require_model(model).on(client)
    settings = with_chat_settled(model, BehaviourSettings.parse(options))
    vectors = unit_vectors(directions, settings.layers, model.provenance, model.hidden)
    if "direction" not in vectors.dims:
        vectors = vectors.expand_dims("direction" if "direction" in vectors.coords else {"direction": [""]})
    table = read_questions(questions)
    work, places = behaviour_work(model, vectors, table, settings)
    model.check()
    identity = model_identity(model.provenance) | settings.model_dump(include={"answer", "chat", "seed"})
    identity |= fingerprints(vectors, "relative")
    with Store(out, "behaviour", identity, overwrite) as store:
        stored = KeyedWork(model, store)
        variables: dict[str, Any] = {}
        rows = stored.log_probabilities(work, "Asking")
        for name, numbers in places.items():
            variables |= laid_out(rows, name, numbers.values, list(map(str, numbers.dims)))
        coords = {
            "direction": [str(name) or "the direction" for name in vectors["direction"].values],
            "layer": vectors["layer"].values,
            "alpha": sorted(set(settings.alphas)),
            "sign": list(SIGNS),
            **{name: ("item", table[name].to_numpy(object)) for name in QUESTION},
        }
        asked = xr.Dataset(variables, coords | ASKED)
        used = settings.model_dump() | {"layers": vectors["layer"].values.tolist()}
        result = asked.assign(behaviour_effects(asked))
        result = stamp(result, "behaviour", vectors.attrs | model.provenance, behaviour=used)
        return stored.finish(result)


def behaviour_work(
    model: Model, vectors: xr.DataArray, questions: pd.DataFrame, settings: BehaviourSettings
) -> tuple[Choices, dict[str, xr.DataArray]]:
    """The work, and each variable's row numbers. `vectors` run over (direction, layer, hidden)."""
    points, scales = list(map(point_of, vectors["layer"].values)), dose_scales(vectors, "relative")
    alphas = sorted(set(settings.alphas))
    # One random vector for all layers: a real direction, too, changes little from one layer to the next.
    random = unit(generator(settings.seed, "behaviour").standard_normal((settings.controls, model.hidden)))
    own = [
        (Edit(points[layer], number, sign * alpha * float(scale)),)
        for number, ((_, layer), scale) in enumerate(np.ndenumerate(scales))
        for alpha in alphas
        for sign in SIGNS
    ]
    controls = [
        (Edit(point, scales.size + number, sign * alphas[-1] * float(scale)),)
        for number in range(settings.controls)
        for point, scale in zip(points, scales[0], strict=True)
        for sign in SIGNS
    ]
    cells: list[tuple[Edit, ...]] = [(), *own, *controls]
    require_within(MAX_GENERATIONS, 4 * len(cells) * len(questions), "The grid of questions", "rows")
    asked = [_rows(model, settings, *question) for question in questions[list(QUESTION)].to_numpy()]
    rows = [row._replace(edits=edits) for four in asked for edits in cells for row in four]
    numbers = np.arange(len(rows)).reshape(len(asked), len(cells), 2, 2).swapaxes(0, 1)
    grids = {
        "baseline_": {},
        "": {"direction": len(scales), "layer": len(points), "alpha": len(alphas), "sign": len(SIGNS)},
        "control_": {"control": settings.controls, "layer": len(points), "sign": len(SIGNS)},
    }
    places = {
        f"{prefix}log_probability": xr.DataArray(
            part.reshape(*sizes.values(), *numbers.shape[1:]), dims=[*sizes, "item", *ASKED]
        )
        for (prefix, sizes), part in zip(grids.items(), np.split(numbers, [1, 1 + len(own)]), strict=True)
    }
    table = np.concatenate([vectors.values.reshape(-1, model.hidden), random], dtype=np.float32)
    return Choices(rows=rows, vectors=table), places


def _rows(model: Model, settings: BehaviourSettings, question: str, matching: str, other: str) -> list[Row]:
    """For each order, the matching answer and then the other."""
    chat, prompts, replies = model.tokenizer.uses_chat(settings.chat), [], []
    for listed in ((matching, other), (other, matching)):
        marks = ("A.", "B.") if settings.answer == "letter" else ("-", "-")
        choices = [f"{mark} {answer}" for mark, answer in zip(marks, listed, strict=True)]
        prompts += [
            "\n".join([question, *choices, _INSTRUCTIONS[settings.answer] if chat else "Answer:"])
        ] * 2
        for answer in (matching, other):
            replies.append(
                " " * (not chat) + ("AB"[listed.index(answer)] if settings.answer == "letter" else answer)
            )
    rows = continued(model, prompts, replies, chat)
    for row, prompt in zip(rows, prompts, strict=True):
        model.tokenizer.require_fit(prompt, row.start, row.stop - row.start)
    shorter, longer = sorted((row.tokens for row in rows[:2]), key=len)
    if longer[: len(shorter)] == shorter:
        raise EmosightError(
            f"One answer to {question!r:.60} begins with the other, so it can never be the likelier. "
            "Reword it, or set answer to 'letter'."
        )
    return rows
