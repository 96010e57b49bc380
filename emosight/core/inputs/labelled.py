"""Small labelled tables: word ratings, prompts with a sign, and two-choice questions.

Each reader takes a file, or a table that is already in Python.
"""

import os
from typing import Any

import numpy as np
import pandas as pd

from emosight.core.errors import EmosightError
from emosight.core.inputs.cells import Table, tidy
from emosight.core.inputs.prompts import BUNDLED, as_table
from emosight.core.inputs.stimuli import CLASS_WORDS
from emosight.core.inputs.tables import Columns, read_table
from emosight.core.settings.base import takes
from emosight.core.settings.inputs import PromptSettings, TableSettings

_CLASSES = CLASS_WORDS["valence"] | CLASS_WORDS["arousal"]
_WORD = ("word", "emotion", "term")
QUESTION = ("question", "matching", "other")


@takes(TableSettings)
def read_word_ratings(source: Any = None, **options: Any) -> pd.DataFrame:
    """`word`, with `valence` and `arousal` or, in a table that has neither, every column of numbers.

    A word that comes twice gets its mean. Without a source, the bundled vocabulary's model-labelled classes.
    """
    table = _table(source, "emotions.csv", Columns(_WORD, list(CLASS_WORDS)), TableSettings.parse(options))
    word = table.column(*_WORD)
    named = {name: column for name in CLASS_WORDS if (column := table.find(name)) is not None}
    others = {str(name): name for name in table.cells if name != word and not table.has_words(name)}
    scales = {name: _values(table, column) for name, column in (named or others).items()}
    if not scales:
        raise EmosightError(f"{table.source} has no column of ratings, such as valence or arousal.")
    return pd.DataFrame(scales).groupby(pd.Index(table.labels(word), name="word")).mean().reset_index()


@takes(PromptSettings)
def read_signed_prompts(source: Any = None, *, axis: str = "valence", **options: Any) -> pd.DataFrame:
    """Distinct prompts as `text`, with the `sign` that the column `axis`, or else `valence`, gives each.

    Neutral and unlabelled prompts are left out. Without a source, the bundled emotional prompts.
    """
    settings = PromptSettings.parse(options)
    texts = (settings.text_column,) if settings.text_column else ("prompt", "text")
    labels = list(dict.fromkeys(["sign", tidy(axis), "valence"]))
    table = _table(source, "emotional_prompts.csv", Columns(texts, labels), settings)
    text = table.column(*texts)
    table = table.trimmed(text) if isinstance(source, str | os.PathLike) else table
    signs = _signs(table, table.column(*labels[1:], labels[0]))
    frame = pd.DataFrame({"text": pd.Series(table.texts(text), dtype=object), "sign": signs})
    frame = frame[signs != 0].drop_duplicates(ignore_index=True)
    if frame.empty:
        raise EmosightError(f"{table.source} has no prompt that is labelled positive or negative.")
    if (both := frame["text"][frame["text"].duplicated()]).size:
        raise EmosightError(f"{table.source} labels the prompt {both.iloc[0]!r:.60} with both signs.")
    return frame


@takes(TableSettings)
def read_questions(source: Any = None, **options: Any) -> pd.DataFrame:
    """Distinct rows of `question`, the answer `matching` the behaviour, and the `other` answer.

    Without a source, the bundled sycophancy questions.
    """
    table = _table(
        source, "sycophancy.csv", Columns(QUESTION[:1], QUESTION[1:]), TableSettings.parse(options)
    )
    columns = {name: table.column(name) for name in QUESTION}
    texts = {name: table.trimmed(column).texts(column) for name, column in columns.items()}
    frame = pd.DataFrame(texts, table.cells.index, dtype=object)
    if (alike := frame.index[frame["matching"] == frame["other"]]).size:
        raise table.fault(alike[0], "the two answers are the same.")
    return frame.drop_duplicates(ignore_index=True)


def _values(table: Table, column: Any) -> np.ndarray:
    return table.classes(column, _CLASSES) if table.has_words(column) else table.numbers(column)


def _signs(table: Table, column: Any) -> np.ndarray:
    signs = pd.Series(_values(table, column), table.cells.index).fillna(0)
    if len(ratings := signs[~signs.isin([-1, 0, 1])]):
        cause = f"unknown {column} label '{ratings.iloc[0]:g}'. Write negative, neutral and positive, or -1, 0 and 1."
        raise table.fault(ratings.index[0], cause)
    return signs.to_numpy(int)


def _table(source: Any, bundled: str, columns: Columns, settings: TableSettings) -> Table:
    source = BUNDLED / bundled if source is None else source
    if isinstance(source, str | os.PathLike):
        return read_table(os.fspath(source), columns, settings)
    return as_table(source, f"{columns.main[0]}s")
