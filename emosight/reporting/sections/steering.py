"""What steering did, and how it compares with its controls and with other sweeps."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr

from emosight.analysis import changes
from emosight.analysis.comparisons import asked, child_sweeps
from emosight.analysis.effects import effects
from emosight.analysis.profiles import profiles, studied_directions, with_axes
from emosight.core.folder import StudyFolder
from emosight.core.provenance import settings_of
from emosight.reporting import theme
from emosight.reporting.charts import steering, steering_checks, steering_comparisons
from emosight.reporting.charts.steering_parts import one_view
from emosight.reporting.sections.blocks import Block, Figure, Table

MOST_DIRECTIONS = 4
"""Of a sweep's directions, this many get charts of their own."""

_CROSSES = f"A cross marks a cell that is under {changes.COHERENT:.0%} coherent."


def sweep_effects(folder: StudyFolder) -> Iterator[Block]:
    found, scored = folder.get("effects"), folder.get("scored")
    if found is None and scored is not None:
        found = effects(scored)
    if found is None or not {"layer", "alpha", "sign"} <= set(found.coords):
        return
    found = with_axes(found, "direction", "layer", "alpha")
    level = settings_of(found, "effects").get("confidence", 0.95)
    bands = (
        f"Bands are {level:.0%} intervals over prompts. An incoherent text counts as no change. {_CROSSES}"
    )
    by_layer = found.sizes["layer"] > 1
    for name, stem, of in _directions(studied_directions(found)):
        if by_layer:
            chart = steering.layer_profile(found, direction=name)
            yield Figure(f"layer_profile{stem}", f"Steering{of} at each layer", bands, chart)
        if found.sizes["alpha"] > 1 or not by_layer:
            chart = steering.dose_response(found, direction=name)
            yield Figure(f"dose_response{stem}", f"Steering{of} at each dose", bands, chart)
        if "odd" in found:
            yield Figure(
                f"asymmetry{stem}",
                f"Asymmetry{of}",
                "The odd part, (Δ₊ − Δ₋)/2, is the direction's effect. The even part, (Δ₊ + Δ₋)/2, is what "
                "both signs share: asymmetry, but also a bounded score, or what any push does.",
                steering.asymmetry(found, direction=name),
            )
        caption = f"Findings rest only on coherent cells. {_CROSSES}"
        yield Figure(f"coherence{stem}", f"Coherence{of}", caption, steering.coherence(found, direction=name))
    if settings_of(found, "sweep").get("unit") == "raw" and "relative_dose" in found and by_layer:
        caption = "The residual norm changes with depth, so one raw dose is a different push at each layer."
        yield Figure("relative_dose", "What a raw dose amounts to", caption, steering.relative_dose(found))


def sweep_checks(folder: StudyFolder) -> Iterator[Block]:
    if (windows := folder.get("windows")) is not None:
        for name, stem, of in _directions(studied_directions(with_axes(windows, "direction"))):
            yield from _windows(windows, name, stem, of)
    if (controls := folder.get("controls")) is not None:
        for name, stem, of in _directions(list(dict.fromkeys(map(str, controls.target.data)))):
            yield Figure(
                f"controls{stem}",
                f"Controls{of}",
                "Each cell was chosen on other prompts than these. Each dot is one direction; lines are 95% "
                "intervals over prompts. A causal verdict needs the odd part to beat the grey dots.",
                steering_checks.controls(controls, direction=name),
            )
    if (scored := folder.get("scored")) is not None and scored.sizes.get("scorer", 1) > 1:
        caption = (
            "A scorer is a proxy. Those that measure the same thing should agree, and others should not."
        )
        yield Figure(
            "scorer_agreement", "Scorers' agreement", caption, steering_checks.scorer_agreement(scored)
        )


def sweep_comparisons(folder: StudyFolder) -> Iterator[Block]:
    scored, bands = folder.get("scored"), f"Bands are 95% intervals over prompts. {_CROSSES}"
    if asked(folder, "calibrated") and profiles(scored) and "raw" in child_sweeps(folder):
        chart = steering_comparisons.calibrated(scored, child_sweeps(folder)["raw"])
        yield Figure("calibrated", "Raw against calibrated doses", bands, chart)
    if asked(folder, "independence") and len(profiles(scored)) > 1:
        yield Figure(
            "cross_effects",
            "Cross effects",
            "Each axis is steered at its strongest cell, and measured on prompts that had no part in choosing "
            "it. Lines are 95% intervals. A tick is what the scorer's cross-talk on the stimuli would give.",
            steering_comparisons.cross_effects(scored, folder.get("controls")),
        )
    if asked(folder, "architectures") and (models := child_sweeps(folder)):
        yield Figure(
            "architectures", "Models by relative depth", bands, steering_comparisons.architectures(models)
        )


def _directions(names: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each direction's name, with what tells its figures' files and titles from the others'."""
    shown = names[:MOST_DIRECTIONS]
    for number, name in enumerate(shown, 1):
        count = f", {number} of {len(names)} directions" if len(names) > len(shown) else ""
        yield name, f"_{number}" * (number > 1), f" ({name}{count})" * (len(names) > 1)


def _windows(windows: xr.Dataset, name: str, stem: str, of: str) -> Iterator[Block]:
    rows = theme.tidy(one_view(windows, name, None)).query("found")
    if rows.empty or (rows.start == rows.end).all():
        return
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
    caption = "In layers, with intervals over prompts."
    yield Table(
        f"window_edges{stem}", f"The windows' edges{of}", caption, pd.DataFrame(table).sort_values("Dose")
    )


def _spans(rows: pd.DataFrame, name: str, form: str) -> pd.Series:
    columns = [name, f"{name}_low", f"{name}_high"]
    return rows[columns].apply(lambda row: "{1:{0}} ({2:{0}} to {3:{0}})".format(form, *row), axis=1)
