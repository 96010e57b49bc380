"""Which results a report stands on: that there are some, that they belong together, and their headline facts."""

from itertools import combinations
from typing import Any

from emosight.core.errors import EmosightError
from emosight.core.folder import RESULTS, StudyFolder
from emosight.core.provenance import require_same_model
from emosight.reporting.sweeps.stored import sweep_file


def present(folder: StudyFolder) -> dict[str, Any]:
    return {name: result for name in RESULTS if (result := folder.get(name)) is not None}


def check(study: StudyFolder) -> None:
    if not any(present(folder) for folder in study.walk()):
        names = ", ".join(f"{name}.nc" for name in RESULTS)
        raise EmosightError(f"{study.path} holds no results to report. It needs at least one of {names}.")
    for folder in study.walk():
        results = present(folder)
        for first, second in combinations(results, 2):
            what = f"results in {folder.path / second}.nc, unlike those in {first}.nc,"
            require_same_model(what, results[second].attrs, results[first].attrs)


def facts(study: StudyFolder) -> dict[str, str]:
    """What the report is about, for the head of the page."""
    results = [result for folder in study.walk() for result in present(folder).values()]
    models = list(dict.fromkeys(str(result.attrs["model"]) for result in results if "model" in result.attrs))
    sweeps = [folder.get(name) for folder in study.walk() if (name := sweep_file(folder))]
    counts = {
        "Stimuli": max(result.sizes.get("stimulus", 0) for result in results),
        "Prompts": max(result.sizes.get("prompt", 0) for result in results),
        "Steered generations": sum(runs.text.size for runs in sweeps),
    }
    named = {"Models" if len(models) > 1 else "Model": ", ".join(models)} if models else {}
    return named | {name: f"{count:,}" for name, count in counts.items() if count}
