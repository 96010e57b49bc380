"""What steering did, and how it compares with its controls and with other sweeps."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr

from emosight.analysis.steering import changes
from emosight.analysis.steering.cells import NEAR_THE_TOP
from emosight.analysis.steering.comparisons import asked, child_sweeps
from emosight.analysis.steering.profiles import profiles, studied_directions, with_axes
from emosight.analysis.verdicts.wording import INTERVAL
from emosight.core.folder import StudyFolder
from emosight.core.provenance import settings_of
from emosight.core.settings.base import CONFIDENCE
from emosight.reporting.charts import steering, steering_checks, steering_comparisons
from emosight.reporting.charts.views import one_view
from emosight.reporting.sections.blocks import Block, Figure, Table
from emosight.reporting.sweeps.featured import RULE, featured_cell
from emosight.reporting.sweeps.stored import current_effects
from emosight.reporting.tables import tidy

MOST_DIRECTIONS = 4
"""Of a sweep's directions, this many get charts of their own."""

_CROSSES = f"A cross marks a cell that is under {changes.COHERENT:.0%} coherent."
_PANELS = (
    "First, the scores, with the unsteered baseline dashed and its interval as a grey bar on the axis. "
    "Then each prompt's change from its own baseline."
)


def sweep_effects(folder: StudyFolder) -> Iterator[Block]:
    found = current_effects(folder)
    if found is None or not {"layer", "alpha", "sign"} <= set(found.coords):
        return
    found = with_axes(found, "direction", "layer", "alpha")
    level = settings_of(found, "effects").get("confidence", CONFIDENCE)
    bands = (
        f"Bands are {level:.0%} intervals over prompts. An incoherent text counts as no change. {_CROSSES}"
    )
    by_layer = found.sizes["layer"] > 1
    for name, stem, of in _directions(studied_directions(found)):
        layer, alpha = featured_cell(tidy(one_view(found, name, None)[["effect", "coherence"]]))
        cell = f"the featured cell (layer {layer}, dose {alpha:g})"
        if by_layer:
            chart = steering.layer_profile(found, direction=name)
            caption = f"At the dose of {cell}. {RULE} {_PANELS} {bands}"
            yield Figure(f"layer_profile{stem}", f"Steering{of} at each layer", caption, chart)
        if found.sizes["alpha"] > 1 or not by_layer:
            chart = steering.dose_response(found, direction=name)
            caption = f"At the layer of {cell}, drawn as above." if by_layer else f"{_PANELS} {bands}"
            yield Figure(f"dose_response{stem}", f"Steering{of} at each dose", caption, chart)
        if "odd" in found:
            yield Figure(
                f"asymmetry{stem}",
                f"Asymmetry{of}",
                "With Δ₊ and Δ₋ the two signs' changes, (Δ₊ − Δ₋)/2 is how far the score moves in the steered "
                "direction. (Δ₊ + Δ₋)/2 is the shift that both share: one sign may be stronger, but a score near "
                "its ceiling gives that too, and so does a model that any push moves."
                + f" At the dose of {cell}."
                * by_layer,
                steering.asymmetry(found, direction=name),
            )
        caption = f"Findings rest only on coherent cells. {_CROSSES}"
        yield Figure(f"coherence{stem}", f"Coherence{of}", caption, steering.coherence(found, direction=name))
    if settings_of(found, "sweep").get("unit") == "raw" and "relative_dose" in found and by_layer:
        caption = "The residual norm changes with depth, so one raw dose is a different push at each layer."
        yield Figure("relative_dose", "What a raw dose amounts to", caption, steering.relative_dose(found))


def sweep_checks(folder: StudyFolder) -> Iterator[Block]:
    scored = folder.get("scored")
    one_layer = scored is not None and scored.sizes.get("layer", 1) == 1
    if (windows := folder.get("windows")) is not None and not one_layer:
        for name, stem, of in _directions(studied_directions(with_axes(windows, "direction"))):
            yield from _windows(windows, name, stem, of)
    if (controls := folder.get("controls")) is not None:
        for name, stem, of in _directions(list(dict.fromkeys(map(str, controls.target.data)))):
            yield Figure(
                f"controls{stem}",
                f"Controls{of}",
                "Each cell was chosen on other prompts than these, so it need not be the featured one. Whether "
                f"steering works is tested at the lowest dose that gives {NEAR_THE_TOP:.0%} of the strongest effect "
                f"on those. Each dot is one direction, and lines are {INTERVAL}s over prompts. A causal verdict "
                "needs the green dot to beat the light grey ones in the steered direction.",
                steering_checks.controls(controls, direction=name),
            )
    if scored is not None and scored.sizes.get("scorer", 1) > 1:
        caption = (
            "A scorer is a proxy. Those that measure the same thing should agree, and others should not."
        )
        yield Figure(
            "scorer_agreement", "Scorers' agreement", caption, steering_checks.scorer_agreement(scored)
        )


def sweep_comparisons(folder: StudyFolder) -> Iterator[Block]:
    scored, bands = folder.get("scored"), f"Bands are {INTERVAL}s over prompts. {_CROSSES}"
    if asked(folder, "calibrated") and profiles(scored) and "raw" in child_sweeps(folder):
        chart = steering_comparisons.calibrated(scored, child_sweeps(folder)["raw"])
        caption = (
            "The relative dose that does most over all layers, beside the raw dose that is nearest to it at its "
            f"strongest layer. Each is averaged over the signs. {bands}"
        )
        yield Figure("calibrated", "Raw against calibrated doses", caption, chart)
    if asked(folder, "independence") and len(profiles(scored)) > 1:
        yield Figure(
            "cross_effects",
            "Cross effects",
            "Each axis is steered at a cell that half of the prompts chose, and measured on the other half. Lines "
            f"are {INTERVAL}s. A tick is what the scorer's own mixing of the axes, on the stimuli, would give.",
            steering_comparisons.cross_effects(scored, folder.get("controls")),
        )
    if asked(folder, "architectures") and (models := child_sweeps(folder)):
        chart = steering_comparisons.architectures(models)
        caption = f"Each model at the dose that does most over its coherent layers, averaged over the signs. {bands}"
        yield Figure("architectures", "Models by relative depth", caption, chart)


def _directions(names: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each direction's name, with what tells its figures' files and titles from the others'."""
    shown = names[:MOST_DIRECTIONS]
    for number, name in enumerate(shown, 1):
        count = f", {number} of {len(names)} directions" if len(names) > len(shown) else ""
        yield name, f"_{number}" * (number > 1), f" ({name}{count})" * (len(names) > 1)


def _windows(windows: xr.Dataset, name: str, stem: str, of: str) -> Iterator[Block]:
    rows = tidy(one_view(windows, name, None))
    yield Figure(
        f"windows{stem}",
        f"Causal windows{of}",
        "A bar covers the layers where a sign's effect exceeds half of its own peak, the diamond. The line "
        "reaches to the outer ends of the edges' intervals, and across layers that are incoherent or unswept.",
        steering_checks.windows(windows, direction=name),
    )
    table = {"Dose": rows.sign * rows.alpha}
    for part in ("peak", "start", "end", "width"):
        bound = rows.get(f"{part}_is_bound", pd.Series(False, rows.index)).map({True: ", a bound", False: ""})
        table[part.title()] = _spans(rows, part, ".1f") + bound
    table["Width, of depth"] = _spans(rows, "width_depth", ".0%")
    table["Peak"] = table["Peak"].where(rows.found, "no window")
    caption = (
        "In layers, with intervals over prompts. An edge is a bound where the layers beyond it are incoherent or "
        "unswept. A dose has no window where none of its coherent layers is significant over the whole grid."
    )
    yield Table(
        f"window_edges{stem}", f"The windows' edges{of}", caption, pd.DataFrame(table).sort_values("Dose")
    )


def _spans(rows: pd.DataFrame, name: str, form: str) -> pd.Series:
    columns = [name, f"{name}_low", f"{name}_high"]
    return (
        rows[columns]
        .apply(lambda row: "{1:{0}} ({2:{0}} to {3:{0}})".format(form, *row), axis=1)
        .where(rows.found)
    )
