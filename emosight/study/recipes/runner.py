"""Runs a recipe: every check first, then each step that is not done yet, then the report."""

import logging
import shlex
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import emosight as es
from emosight.core.errors import EmosightError
from emosight.core.files import as_path
from emosight.core.settings.base import as_list, takes
from emosight.core.settings.engine import LoadSettings
from emosight.study.recipes import recipe_files
from emosight.study.recipes.ledger import Ledger, locked
from emosight.study.recipes.plan import Task, costs, tasks_of
from emosight.study.recipes.recipe import Recipe

log = logging.getLogger(__name__)


@takes(LoadSettings)
def run(
    recipe: str | Path,
    *,
    out: str | Path | None = None,
    model: Any = None,
    stimuli: str | Path | None = None,
    prompts: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    client: Any = None,
    **load: Any,
) -> Any:
    """Run the study in a recipe, a TOML file or a bundled one's name, into the folder `out`.

    `model` is a name or folder, or a list of them. `stimuli` and `prompts` are files. `set` changes any of
    the recipe's settings, as in `{"sweep.alphas": [0.1]}`. Running again does only what is missing.

    Returns the report's path or, with `dry_run`, a table of what the study would take.
    """
    if out is None and not dry_run:
        raise EmosightError("Name a folder for the results with -o (out=).")
    changes = _changes(model, stimuli, prompts, load) | dict(set or {})
    tables = recipe_files.read_tables(recipe_files.find(recipe))
    for key, value in changes.items():
        tables = recipe_files.changed(tables, key, value)
    study = Recipe.parse(tables)
    tasks = tasks_of(study, client)
    needed = costs(tasks)
    if dry_run:
        return needed
    for task in tasks:
        task.materials.require(task.step.uses)
    folder = as_path(out)
    with locked(folder):
        ledger = Ledger(folder, _notes(study, _command(recipe, changes, folder)))
        resumable = [task.file for task in tasks if task.step.resumable]
        ledger.begin({task.file: task.identity for task in tasks}, resumable, overwrite)
        _make_all([task for task in tasks if not ledger.has(task.file)], ledger)
        log.info("Writing the report")
        es.write(es.verdicts(folder), folder / "verdicts.nc")
        return es.report(folder)


def _make_all(tasks: list[Task], ledger: Ledger) -> None:
    for model, own in groupby(enumerate(tasks, 1), lambda numbered: numbered[1].materials.model):
        try:
            for number, task in own:
                log.info("[%d/%d] %s", number, len(tasks), task.file)
                _make(task, ledger.folder)
                ledger.record(task.file)
        finally:
            model.unload()


def _make(task: Task, folder: Path) -> None:
    given = [task.materials, *(es.read(folder / earlier.file) for earlier in task.inputs)]
    options = task.table.model_dump()
    if task.step.resumable:
        # The ledger has already stopped any change that the user did not allow.
        task.step.make(*given, **options, out=folder / task.file, overwrite=True)
    else:
        es.write(task.step.make(*given, **options), folder / task.file)


def _changes(model: Any, stimuli: Any, prompts: Any, load: Mapping[str, Any]) -> dict[str, Any]:
    """The named arguments, as changes to the recipe."""
    LoadSettings.parse(load)
    changes = {f"load.{key}": value for key, value in load.items()}
    if model is not None:
        changes["models"] = [
            str(as_path(name)) if isinstance(name, Path) else name for name in as_list(model)
        ]
    if stimuli is not None:
        changes["stimuli.path"] = str(as_path(stimuli))
    if prompts is not None:
        # A user's own prompts are taken whole and as they are worded.
        changes["prompts"] = {"path": str(as_path(prompts))}
    return changes


def _notes(study: Recipe, command: str) -> dict[str, Any]:
    described = {"title", "description", "assumptions", "skipped", "questions"}
    return study.model_dump(mode="json", include=described) | {
        "command": command,
        "recipe": study.model_dump(mode="json", exclude=described),
    }


def _command(recipe: str | Path, changes: Mapping[str, Any], folder: Path) -> str:
    """The command line that gives the same study."""
    words = ["emosight", "run", str(recipe)]
    for key, value in changes.items():
        if key == "models" and value:
            words += [word for name in as_list(value) for word in ("--model", name)]
        else:
            words += ["--set", recipe_files.spell_change(key, value)]
    return shlex.join([*words, "-o", str(folder)])
