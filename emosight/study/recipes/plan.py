"""From a recipe to the files that it makes, each checked and costed before any weights load."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

import emosight as es
from emosight.core.errors import EmosightError
from emosight.core.files import as_path
from emosight.core.text import file_stem
from emosight.study.cost import Cost
from emosight.study.judging.scorers import check_scorers
from emosight.study.recipes.materials import Materials
from emosight.study.recipes.recipe import TABLES, Recipe, Tables
from emosight.study.recipes.steps import STEPS, Step


@dataclass(frozen=True, eq=False)
class Task:
    """One step, for one model and one variant."""

    step: Step
    folder: PurePosixPath
    materials: Materials
    inputs: tuple["Task", ...]

    @property
    def file(self) -> str:
        return str(self.folder / f"{self.step.result}.nc")

    @property
    def table(self) -> Any:
        return self.materials.tables.table(self.step.table)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that the result is made from, through every earlier step."""
        parts = [task.identity for task in self.inputs]
        parts += [self.materials.identity(name) for name in (*self.step.uses, self.step.table)]
        return {key: value for part in parts for key, value in part.items()}

    def check(self) -> Cost | None:
        try:
            return self.step.check(self.materials, self.table)
        except EmosightError as error:
            where = f" for {self.folder}" if self.folder.name else ""
            raise EmosightError(f"[{self.step.table}]{where}: {error}") from error


def checkpoints(recipe: Recipe) -> dict[str, tuple[str, str | None]]:
    """Each model's name and revision, in order, by its subfolder. A lone model has none."""
    pairs: list[tuple[str, str | None]] = []
    for name in dict.fromkeys(recipe.models):
        revisions = recipe.revisions if not as_path(name).is_dir() else None
        pairs += [(name, revision) for revision in dict.fromkeys(revisions or [recipe.load.revision])]
    if len(pairs) == 1:
        return {"": pairs[0]}
    one_model = len(set(recipe.models)) == 1
    words = [
        (None if one_model else as_path(name).absolute().name, revision if recipe.revisions else None)
        for name, revision in pairs
    ]
    labels = ["-".join(filter(None, parts)) for parts in words]
    labels = [label if file_stem(label.lower()) == label.lower() else file_stem(label) for label in labels]
    if len({"figures", *map(str.lower, labels)}) <= len(labels):
        labels = [f"{number}-{label}" for number, label in enumerate(labels, 1)]
    return dict(zip(labels, pairs, strict=True))


def tasks_of(recipe: Recipe, client: Any) -> list[Task]:
    """All that the recipe asks for, model by model. Of each, only the configuration and tokenizer are read."""
    load_scorers = cache(check_scorers)
    tasks: list[Task] = []
    for label, (name, revision) in checkpoints(recipe).items():
        model = es.load(name, **recipe.load.model_dump() | {"revision": revision}).on(client)
        main = _tasks(PurePosixPath(label), Materials(recipe, model, load_scorers), {})
        tasks += main.values()
        for variant, tables in recipe.variants.items():
            found = _tasks(PurePosixPath(label, variant), Materials(tables, model, load_scorers), main)
            tasks += [task for task in found.values() if task not in main.values()]
    if not tasks:
        raise EmosightError(
            f"The recipe names no step. Add a table such as [probe] or [sweep], of: {', '.join(TABLES)}."
        )
    return tasks


def _tasks(folder: PurePosixPath, materials: Materials, main: Mapping[str, Task]) -> dict[str, Task]:
    """Each step's task. Where nothing sets it apart from the `main` study's, it is that one."""
    found: dict[str, Task] = {}
    for step in _steps(materials.tables):
        task = Task(step, folder, materials, tuple(found[name] for name in step.needs))
        found[step.table] = main[step.table] if _same(task, main.get(step.table)) else task
    return found


def _same(task: Task, other: Task | None) -> bool:
    names = [name for name in (*task.step.uses, task.step.table) if name in TABLES]
    return (
        other is not None
        and task.inputs == other.inputs
        and all(task.materials.tables.table(name) == other.materials.tables.table(name) for name in names)
    )


def _steps(tables: Tables) -> Iterator[Step]:
    wanted = {name for name in TABLES if getattr(tables, name) is not None}
    for step in reversed(STEPS):
        if step.table in wanted:
            wanted.update(step.needs)
    return (step for step in STEPS if step.table in wanted)


def costs(tasks: list[Task]) -> pd.DataFrame:
    """Check every task. Returns what each of those that run the model will take, and the total."""
    found = {task.file: cost for task in tasks if (cost := task.check())}
    found["total"] = sum(found.values(), Cost())
    return pd.DataFrame([asdict(cost) for cost in found.values()], index=pd.Index(found, name="file"))
