"""Settings of the readers for stimuli and prompts."""

from typing import Annotated

from pydantic import BeforeValidator

from emosight.core.settings.base import Settings, as_mapping

BUNDLED_PREFIX = "bundled:"
"""Before a recipe's `path`, it names one of the package's data files."""


class TableSettings(Settings):
    encoding: str = "utf-8"
    """The file's text encoding, such as cp1252 or utf-16. It is never guessed."""
    sheet: str | None = None
    """The sheet to read, where several in a workbook have the right columns."""


class PromptSettings(TableSettings):
    text_column: str | None = None
    """The column that holds the prompts, if it is not called prompt or text."""


class StimuliSettings(TableSettings):
    text_column: str | None = None
    """The column that holds the texts, if it is not called text."""
    valence_column: str | None = None
    """The column to read as valence."""
    arousal_column: str | None = None
    """The column to read as arousal."""
    emotion_column: str | None = None
    """The column to read as emotion."""
    type_column: str | None = None
    """The column to read as the type of stimulus."""
    group_column: str | None = None
    """The column that marks related texts, which folds keep together."""
    midpoint: Annotated[float | dict[str, float] | None, BeforeValidator(as_mapping)] = None
    """The neutral point of the valence and arousal ratings, or one for each column: valence=5,formality=3."""
