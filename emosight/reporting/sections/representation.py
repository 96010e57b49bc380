"""Where the model represents each target, and in what shape."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr

from emosight.analysis.geometry import clearest_layer
from emosight.analysis.probes.comparisons import best_cell, main_kind, nonlinear_kinds
from emosight.analysis.probes.kinds import KINDS
from emosight.analysis.verdicts.training import checkpoint_probes
from emosight.analysis.verdicts.wording import INTERVAL, capitalised, read_from
from emosight.core.folder import StudyFolder
from emosight.reporting.charts import geometry as shapes
from emosight.reporting.charts import probes as scores
from emosight.reporting.sections.blocks import Block, Figure, Table

_SIDES = {-1: "low", 0: "midpoint", 1: "high"}
CEILING = 0.95
"""A score from here up leaves no room to tell layers apart."""


def decoding(folder: StudyFolder) -> Iterator[Block]:
    if (probes := folder.get("probes")) is None:
        return
    main = main_kind(probes)
    for kind in [main, *(kind for kind in probes.kind.values if KINDS[kind].rated and kind != main)]:
        yield Figure(
            "probe_accuracy" if kind == main else f"probe_{kind}",
            f"How well {kind} probes decode each layer",
            f"Scores on held-out groups of texts, with {INTERVAL}s. A dashed line is the best that the texts' words, "
            "length or punctuation, or the other axis, achieve without the model. A dotted line is the score that "
            "the best layer stays under in 95% of label shuffles." + _easy(probes.sel(kind=kind)),
            scores.probe_accuracy(probes, kind=kind),
        )
    yield Table(
        "best_probes",
        "Each probe's best layer, beside its baselines",
        "The p-value allows for the choice of layer and pooling; the interval does not. Ridge is scored by "
        "Pearson's r, the others by accuracy.",
        _best_probes(probes),
    )
    if "transfer" in probes and probes.transfer.sel(kind=main).notnull().any():
        yield Figure(
            "transfer",
            "Transfer to an unseen type of text",
            "At each target's best layer, a probe trained on the other types is scored on this one, with "
            f"{INTERVAL}s. A probe that reads one type's style would fall to chance.",
            scores.transfer(probes),
        )
    if nonlinear_kinds(probes):
        yield Figure(
            "nonlinear_gain",
            "What linear probes miss",
            f"Accuracy less the logistic probe's, on the same texts and folds, with a {INTERVAL} for each layer.",
            scores.nonlinear_gain(probes),
        )
    yield _classes(probes.side)


def shape(folder: StudyFolder) -> Iterator[Block]:
    geometry = folder.get("geometry")
    if geometry is not None and "cosine" in geometry:
        yield from _plane(geometry)
    elif geometry is not None:
        caption = "The cosine between directions from two halves of the stimuli. Noise alone gives 0."
        yield Figure("reliability", "How reliable the direction is", caption, shapes.reliability(geometry))
    if geometry is not None and folder.get("probes") is None:
        yield _classes(geometry.side.sel(labels="real"))

    results = (folder.get(name) for name in ("probes", "geometry", "directions", "activations"))
    if (result := next((r for r in results if r is not None and "norm" in r.coords), None)) is not None:
        norm = result["norm"]
        yield Figure(
            "residual_norm",
            "The residual stream's norm",
            f"The typical token's norm runs from {float(norm.min()):,.1f} to {float(norm.max()):,.1f}, so one raw "
            "dose is a different push at each layer. Relative doses are multiples of this curve.",
            shapes.residual_norm(result),
        )


def training(folder: StudyFolder) -> Iterator[Block]:
    if steps := checkpoint_probes(folder):
        yield Figure(
            "checkpoints",
            "Decoding over training",
            f"Each checkpoint's best layer and pooling, with its {INTERVAL}. Dashed lines are the best surface "
            "baselines. An untrained model can reach those, since its activations keep the words.",
            scores.checkpoints(steps),
        )


def _plane(geometry: xr.Dataset) -> Iterator[Block]:
    texts = geometry.sizes["stimulus"]
    sample = f" A sample of {shapes.MOST_TEXTS} of the {texts:,} texts is shown." * (
        texts > shapes.MOST_TEXTS
    )
    yield Figure(
        "circumplex",
        "The circumplex, out of fold",
        f"Each text is projected on directions fitted without its group, at layer {clearest_layer(geometry)}, where "
        f"they are most reliable. The same steps with shuffled labels show what chance looks like.{sample}",
        shapes.circumplex(geometry),
    )
    yield Figure(
        "emergence",
        "The circumplex, layer by layer",
        f"Out-of-fold projections, each axis in its own standard deviations at that layer.{sample}",
        shapes.emergence(geometry),
    )
    yield Figure(
        "cosine",
        "The angle between the axes",
        "Sampling noise bends the measured cosine, so the verdict rests on the one without it, shown with its "
        f"{INTERVAL}. The grey band holds 95% of label shuffles. The second panel is the cosine between "
        "directions from two halves of the stimuli. Where that is near 0, a small angle or a large one means nothing.",
        shapes.cosine(geometry),
    )


def _easy(one: xr.Dataset) -> str:
    """Sentences on what makes these scores say little about depth, where something does."""
    notes = []
    first = one.score.sel(layer=one.layer.min())
    for pooling in one.pooling.values if one.sizes["layer"] > 1 else ():
        if names := [str(t) for t in one.target.values if first.sel(target=t, pooling=pooling) >= CEILING]:
            notes.append(
                f" {capitalised(read_from(pooling))}, scores for {' and '.join(names)} are already at the ceiling at "
                f"layer {first.layer.item()}, so they cannot show where the model works anything out."
            )
    words = one.baseline.reindex(surface=["words"]).max("surface")
    style = ".2f" if KINDS[one.kind.item()].rated else ".0%"
    halfway = words >= (1 + one.chance) / 2
    if high := [f"{float(words.sel(target=t)):{style}} for {t}" for t in one.target.values[halfway.values]]:
        notes.append(
            f" The words alone reach {' and '.join(high)}, so much of what the probes read is in these texts' wording."
        )
    return "".join(notes)


def _best_probes(probes: xr.Dataset) -> pd.DataFrame:
    columns = ("target", "kind", "pooling", "layer", "score", "low", "high", "p_value", "chance")
    cells = [
        best_cell(probes.sel(target=t, kind=k)) for t in probes.target.values for k in probes.kind.values
    ]
    rows = pd.DataFrame(
        {name: cell[name].item() for name in columns} | cell.baseline.to_series().to_dict() for cell in cells
    )
    return rows.dropna(axis=1, how="all").rename(columns=str.capitalize).rename(columns={"P_value": "p"})


def _classes(side: xr.DataArray) -> Table:
    sides = side.to_pandas().T
    counts = sides.map(lambda value: _SIDES.get(value, "unlabelled")).value_counts(sort=False)
    caption = "Classifiers and directions compare the high texts with the low ones."
    if len(sides.columns) > 1:
        first, second = sides.columns[:2]
        caption += (
            f" The {first} and {second} classes correlate at {sides.corr().iloc[0, 1]:z.2f}; "
            "far from 0, a probe for one can read the other."
        )
    return Table(
        "classes", "Texts in each class", caption, counts.rename("Texts").reset_index(allow_duplicates=True)
    )
