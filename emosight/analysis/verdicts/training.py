"""The open question of when in training a target becomes decodable."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath

import xarray as xr

from emosight.analysis.probes.comparisons import main_kind, scores_of
from emosight.analysis.steering.comparisons import asked
from emosight.analysis.verdicts.decoding import SMALL_GAIN, decodable
from emosight.analysis.verdicts.verdict import Verdict
from emosight.analysis.verdicts.wording import Sides, capitalised
from emosight.core.folder import StudyFolder
from emosight.core.text import file_stem

_CHANGE = Sides("up", "down")


def checkpoint_probes(folder: StudyFolder) -> dict[str, xr.Dataset]:
    """Each checkpoint's probes in the recipe's order, if the study asks this question."""
    if not asked(folder, "checkpoints"):
        return {}
    recipe = folder.notes.get("recipe", {})
    listed = [
        f"{PurePath(model).name}{revision}".lower()
        for model in recipe.get("models", ())
        for revision in ["", *(f"-{name}" for name in recipe.get("revisions") or ())]
    ]
    places = {file_stem(name): place for place, name in enumerate(listed)}
    # Folders that the recipe does not name follow by their numbers: step64 before step512.
    order = sorted(
        folder.children, key=lambda n: (places.get(n, len(listed)), list(map(int, re.findall(r"\d+", n))))
    )
    return {name: probes for name in order if (probes := folder.children[name].get("probes")) is not None}


def checkpoints(folder: StudyFolder) -> Iterator[Verdict]:
    steps = checkpoint_probes(folder)
    if len(steps) < 2:
        if asked(folder, "checkpoints"):
            statement = "The targets become more decodable over training"
            yield Verdict(
                "checkpoints", statement, "inconclusive", "This needs probes of two checkpoints or more."
            )
        return
    first = next(iter(steps.values()))
    for target in first.target.values:
        yield _emerges({name: p.sel(target=target, kind=main_kind(first)) for name, p in steps.items()})


def _emerges(steps: dict[str, xr.Dataset]) -> Verdict:
    (start, first), *_, (end, last) = steps.items()
    target = first.target.item()
    verdict = partial(
        Verdict, f"{target}_emerges", f"{capitalised(target)} becomes more decodable over training"
    )
    if not (
        first.label.variable.equals(last.label.variable) and first.group.variable.equals(last.group.variable)
    ):
        return verdict("inconclusive", f"{start} and {end} were probed on different stimuli.")
    gain = scores_of(last).mean() - scores_of(first).mean()
    value, low, high = map(float, (gain.value, *gain.interval()))
    since = next((name for name, one in steps.items() if decodable(one).verdict == "supported"), None)
    return verdict(
        "supported" if low > 0 else "contradicted" if high < SMALL_GAIN else "inconclusive",
        f"From {start} to {end}, the held-out score goes {_CHANGE.figure(value, low, high)}, averaged over layers. "
        + (
            f"It first beats shuffled labels and the surface baselines at {since}."
            if since
            else "It never surely beats shuffled labels and the surface baselines."
        ),
        value,
        low,
        high,
    )
