"""What a recipe's steps work with: a model, stimuli, prompts and scorers, each read when first needed."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pandas as pd
import xarray as xr

from emosight.analysis.fitting.targets import read_targets
from emosight.core.errors import EmosightError, choose
from emosight.core.inputs.emobank import is_emobank, read_emobank
from emosight.core.inputs.labelled import read_questions, read_signed_prompts, read_word_ratings
from emosight.core.inputs.prompts import read_prompts
from emosight.core.inputs.stimuli import read_stimuli
from emosight.core.provenance import digest
from emosight.core.settings.layers import resolve_layers
from emosight.core.store import model_identity
from emosight.scoring.scorer import Scorer
from emosight.study.judging.scorers import check_against_labels, default_scorers
from emosight.study.recipes.recipe import Tables
from emosight.study.recipes.recipe_files import input_path

if TYPE_CHECKING:
    from emosight.engine.model import Model

OWN_SCORERS = ".scorers"
"""After a table's name, the material that is the scorers which that table names."""
CHECKED_TEXTS = 200
"""The most texts of each class that a concept's scorer is checked on."""


@dataclass(frozen=True)
class Materials:
    tables: Tables
    model: "Model"
    load_scorers: Callable[[tuple[str, ...]], list[Scorer]]

    @cached_property
    def stimuli(self) -> pd.DataFrame:
        options = self.tables.table("stimuli").model_dump()
        table = read_stimuli(path := input_path(options.pop("path")), **options)
        return (
            read_emobank(path, encoding=options["encoding"], sheet=options["sheet"])
            if is_emobank(table)
            else table
        )

    @cached_property
    def prompts(self) -> list[str]:
        table = self.tables.table("prompts")
        prompts = read_prompts(
            input_path(table.path), **table.model_dump(exclude={"path", "first", "template"})
        )
        return [table.template.replace("{}", prompt) for prompt in prompts[: table.first]]

    @cached_property
    def signed_prompts(self) -> pd.DataFrame:
        table, axis = self.tables.table("prompts"), self.tables.table("suppression").direction
        options = table.model_dump(exclude={"path", "first", "template"})
        prompts = read_signed_prompts(input_path(table.path), axis=axis, **options)[: table.first]
        return prompts.assign(text=[table.template.replace("{}", text) for text in prompts["text"]])

    @cached_property
    def word_ratings(self) -> pd.DataFrame:
        table = self.tables.table("word_ratings")
        return read_word_ratings(input_path(table.path), encoding=table.encoding, sheet=table.sheet)

    @cached_property
    def questions(self) -> pd.DataFrame:
        table = self.tables.table("behaviour")
        return read_questions(input_path(table.path), encoding=table.encoding, sheet=table.sheet)

    def scorers_of(self, name: str) -> list[Scorer]:
        """For a step that scores its own texts, and names its scorers in its own table."""
        table = self.tables.table(name)
        return self.load_scorers(
            table.scorers or tuple(default_scorers([getattr(table, "direction", "valence")]))
        )

    def directions(self, names: Sequence[str] | None) -> list[str]:
        """These `names`, if the recipe finds such directions. By default, the first target's."""
        known = {
            target.name: target.name for target in read_targets(self.stimuli, self.tables.table("directions"))
        }
        return [choose("direction", name, known) for name in dict.fromkeys(names or list(known)[:1])]

    @cached_property
    def steered(self) -> list[str]:
        """The names of the directions that the sweep steers with."""
        return self.directions(self.tables.table("sweep").direction)

    def layers_among(self, wanted: Any, kept: Any, setting: str) -> list[int]:
        """The `wanted` layers, by default all that an earlier step's `setting` has `kept`."""
        layers, kept = (resolve_layers(named, self.model.depth) for named in (wanted or kept, kept))
        if missing := set(layers) - set(kept):
            raise EmosightError(f"It needs layer {min(missing)}, which {setting} leaves out.")
        return layers

    def extracted_layers(self, wanted: Any) -> list[int]:
        return self.layers_among(wanted, self.tables.table("extract").layers or "all", "extract.layers")

    def require_pooling(self, pooling: str) -> None:
        if pooling not in self.tables.table("extract").pooling:
            raise EmosightError(f"It needs {pooling!r} pooling, which extract.pooling leaves out.")

    @property
    def scorer_names(self) -> tuple[str, ...]:
        named = self.tables.table("score").scorers
        if concept := self.tables.concept:
            named = (concept.scorer, *(named or ()))
        return tuple(dict.fromkeys(named or default_scorers(self.steered)))

    @property
    def scorers(self) -> list[Scorer]:
        return self.load_scorers(self.scorer_names)

    @cached_property
    def scorer_check(self) -> xr.Dataset:
        """How well the concept's scorer tells its labelled texts apart. One that fails to is refused."""
        target = read_targets(self.stimuli, self.tables.table("directions"))[0]
        shuffled = self.stimuli[["text"]].assign(side=target.classes).sample(frac=1, random_state=0)
        chosen = shuffled.groupby("side").head(CHECKED_TEXTS)
        return check_against_labels(self.scorers[0], chosen["text"], chosen["side"])

    def require(self, names: Collection[str]) -> None:
        """Refuse a model that cannot run, and scorers that do not load or do not measure the concept."""
        if "model" in names:
            self.model.check()
        if "scorers" in names:
            _ = self.scorer_check if self.tables.concept else self.scorers
        for name in names:
            if name.endswith(OWN_SCORERS):
                self.scorers_of(name.removesuffix(OWN_SCORERS))

    def identity(self, name: str) -> dict[str, Any]:
        """What stands for one of these, or for a table of settings, when two runs are compared."""
        match name:
            case "model":
                return model_identity(self.model.provenance)
            case "stimuli":
                return {"stimuli": _digest([self.stimuli.to_dict("list"), self.stimuli.attrs])}
            case "prompts":
                return {"prompts": _digest(self.prompts)}
            case "signed_prompts" | "word_ratings" | "questions":
                return {name: _digest(getattr(self, name).to_dict("list"))}
            case _ if name.endswith(OWN_SCORERS):
                own = self.scorers_of(name.removesuffix(OWN_SCORERS))
                return {"scorer versions": [s.version or uuid4().hex for s in own]}
            case "scorers":
                return {
                    "scorers": self.scorer_names,
                    "scorer versions": [s.version or uuid4().hex for s in self.scorers],
                }
        return {f"{name}.{key}": value for key, value in self.tables.table(name).model_dump().items()}


def _digest(content: Any) -> str:
    return f"checksum {digest(content)}"
