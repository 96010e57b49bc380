"""What a recipe may say: one table of settings for each step of a study."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from emosight.core.settings.atlas import AtlasSettings, ProfileSettings, StorySettings
from emosight.core.settings.base import Settings, Several
from emosight.core.settings.causal import ControlSettings, EffectSettings
from emosight.core.settings.engine import ExtractSettings, LoadSettings, SweepSettings
from emosight.core.settings.inputs import PromptSettings, StimuliSettings, TableSettings
from emosight.core.settings.monitoring import GenerateSettings, ReadoutSettings
from emosight.core.settings.representation import DirectionSettings, GeometrySettings, ProbeSettings
from emosight.core.settings.scoring import ScoreSettings
from emosight.core.settings.suppression import BehaviourSettings, SuppressionSettings

Question = Literal["calibrated", "independence", "architectures", "checkpoints", "nonlinear"]
FolderName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$")]


def _has_a_slot(template: str) -> str:
    if "{}" not in template:
        raise ValueError(f"{template!r} needs {{}} where the prompt goes")
    return template


class StimuliTable(StimuliSettings):
    path: str | None = None
    """The file of stimuli. By default, the bundled ones."""


class PromptsTable(PromptSettings):
    path: str | None = None
    """The file of prompts. By default, the bundled ones."""
    first: int | None = Field(None, ge=1)
    """Take at most this many, from the top."""
    template: Annotated[str, AfterValidator(_has_a_slot)] = "{}"
    """Each prompt is put in place of {} in this text."""


class ConceptTable(Settings):
    column: str
    """The column of the stimuli to study: two classes, or ratings."""
    high: str | None = None
    """The class at the high end."""
    midpoint: float | None = None
    """The middle of the scale, for ratings."""
    scorer: str
    """A scorer that rises toward the high end. It is checked against the column's labels."""


class SweepTable(SweepSettings):
    direction: Several[str] | None = None
    """The directions to steer with. By default, the first target's."""


class WordRatingsTable(TableSettings):
    path: str | None = None
    """The file of words and their ratings. By default, the bundled vocabulary's model-labelled classes."""


class SuppressionTable(SuppressionSettings):
    direction: str = "valence"
    """The direction to suppress."""


class BehaviourTable(BehaviourSettings, TableSettings):
    path: str | None = None
    """The file of questions. By default, the bundled sycophancy questions."""
    direction: Several[str] = ("valence",)
    """The directions to steer with."""


class Tables(Settings):
    """The inputs and steps. A step runs if its table is there, or if a step that runs needs its result."""

    stimuli: StimuliTable | None = None
    prompts: PromptsTable | None = None
    concept: ConceptTable | None = None
    extract: ExtractSettings | None = None
    probe: ProbeSettings | None = None
    directions: DirectionSettings | None = None
    geometry: GeometrySettings | None = None
    readout: ReadoutSettings | None = None
    monitor: GenerateSettings | None = None
    sweep: SweepTable | None = None
    score: ScoreSettings | None = None
    effects: EffectSettings | None = None
    windows: EffectSettings | None = None
    controls: ControlSettings | None = None
    stories: StorySettings | None = None
    word_ratings: WordRatingsTable | None = None
    atlas: AtlasSettings | None = None
    atlas_profile: ProfileSettings | None = None
    suppression: SuppressionTable | None = None
    behaviour: BehaviourTable | None = None

    @model_validator(mode="before")
    @classmethod
    def _apply_switches_and_concept(cls, given: Any) -> Any:
        """`false` leaves a table out, and a concept is the target of the other steps."""
        if not isinstance(given, Mapping):
            return given
        tables = {name: table for name, table in given.items() if table is not False or name not in TABLES}
        if not tables.get("concept"):
            return tables
        try:
            concept = ConceptTable.model_validate(tables["concept"])
        except ValueError:
            return tables  # the field's own check says what is wrong
        target = {"targets": [concept.column]} | concept.model_dump(include={"high", "midpoint"})
        implied = {"directions": target} | ({"probe": target} if "probe" in tables else {})
        return merged(implied, tables)

    def table(self, name: str) -> Any:
        """The table called `name`, or its defaults."""
        return getattr(self, name) or get_args(Tables.model_fields[name].annotation)[0]()


TABLES = tuple(Tables.model_fields)


class Recipe(Tables):
    title: str = ""
    description: str = ""
    assumptions: tuple[str, ...] = ()
    """What the study takes for granted. The report lists them."""
    skipped: tuple[str, ...] = ()
    """The checks that it leaves out. The report lists them."""
    questions: tuple[Question, ...] = ()
    """The open questions that the report should judge."""
    models: Several[str]
    """Hub names or folders. Each of several gets a subfolder."""
    revisions: Several[str] | None = None
    """Checkpoints to study of each model on the Hub. A folder is one checkpoint already."""
    load: LoadSettings = LoadSettings()
    variants: dict[FolderName, Tables] = {}
    """Further sweeps. Each states how its tables differ, and gets a subfolder for the results that do."""

    @model_validator(mode="before")
    @classmethod
    def _variants_inherit(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or not isinstance(given.get("variants"), Mapping):
            return given
        shared = {name: given[name] for name in TABLES if name in given}
        variants = {
            name: merged(shared, changes) if isinstance(changes, Mapping) else changes
            for name, changes in given["variants"].items()
            if changes is not False
        }
        return {**given, "variants": variants}

    @model_validator(mode="after")
    def _has_one_meaning(self) -> Self:
        if self.revisions and self.load.revision:
            raise ValueError("give either revisions or load.revision, not both")
        if "figures" in self.variants:
            raise ValueError("the report needs the folder 'figures', so call that variant something else")
        return self


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` made, table by table."""
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return result
