"""The emotion atlas, and the texts that it was made from."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.verdicts.wording import INTERVAL
from emosight.core.folder import StudyFolder
from emosight.core.provenance import settings_of
from emosight.reporting.charts import atlas as charts
from emosight.reporting.sections.blocks import Block, Figure, Table

SAMPLED = 6


def emotion_atlas(folder: StudyFolder) -> Iterator[Block]:
    if (atlas := folder.get("atlas")) is not None:
        yield from _shape(atlas)
        yield from _checks(atlas)
    if (scored := folder.get("atlas_profile")) is not None:
        yield Figure(
            "atlas_profile",
            "Layer profiles: emotions beside the mean difference",
            f"Each direction is added at a relative dose of ±{scored.alpha.item():g}. The odd part is (Δ₊ − Δ₋)/2, "
            f"with {INTERVAL}s over {scored.sizes['prompt']} prompts. An incoherent text counts as no change. "
            "No control directions were run, so this compares profiles and shows no cause.",
            charts.atlas_profile(scored),
        )
    if (stories := folder.get("stories")) is not None:
        sample = stories.isel(
            story=np.unique(np.linspace(0, stories.sizes["story"] - 1, SAMPLED).astype(int))
        )
        source = "that the model wrote" if settings_of(stories, "stories") else "that were given"
        rows = pd.DataFrame({"Emotion": sample.emotion.values, "Text": sample.text.values})
        yield Table("atlas_texts", "Sample texts", f"Of the {stories.sizes['story']:,} {source}.", rows)


def _shape(atlas: xr.Dataset) -> Iterator[Block]:
    shown, count = atlas.sel(layer=atlas.attrs["shown_layer"]), atlas.sizes["direction"]
    at = f"at layer {shown.layer.item()}"
    yield Figure(
        "atlas_map",
        f"The map of {count} emotions {at}",
        f"Each vector is the mean over an emotion's texts ({int(atlas.n_texts.sum()):,} in all) and their tokens, less "
        f"the mean over emotions, with the main components of "
        f"{atlas.attrs['neutral_texts']:,} neutral texts ({shown.removed.item()} here) projected out, "
        "at length 1. Names that would overlap are left to the tooltips.",
        charts.atlas_map(atlas),
    )
    yield Figure(
        "atlas_alignment",
        f"Alignment with valence and arousal {at}",
        "The axes are mean differences of the bundled, model-labelled stimuli.",
        charts.atlas_alignment(atlas),
    )
    sampled = f" An even sample of {charts.MOST_COMPARED} is shown." * (count > charts.MOST_COMPARED)
    yield Figure(
        "atlas_similarity",
        f"Similarity between emotions {at}",
        f"In the order of an average-linkage clustering.{sampled}",
        charts.atlas_similarity(atlas),
    )
    names = atlas.direction.values
    nearest = np.argsort(-np.where(np.eye(count), -np.inf, atlas.similarity))[:, : min(3, count - 1)]
    rows = {
        "Emotion": names,
        **{str(axis).title(): shown.alignment.sel(axis=axis).values for axis in atlas.axis.values},
        "Nearest": [", ".join(names[row]) for row in nearest],
        "Top tokens": [" ".join(repr(str(token)) for token in tokens) for tokens in atlas.token.values],
    }
    caption = (
        "Cosines with the axes, and the tokens that the final norm and head favour when they read the vector."
    )
    yield Table("atlas_emotions", f"Each emotion {at}, with its logit lens", caption, pd.DataFrame(rows))


def _checks(atlas: xr.Dataset) -> Iterator[Block]:
    if atlas.attrs["groups"] > 1:
        yield Figure(
            "atlas_accuracy",
            "Naming the emotion of held-out texts",
            "A text is given the emotion whose vector, made from other groups of texts, is nearest. The band is a "
            f"{INTERVAL} over emotions. Labels were shuffled at layer {atlas.attrs['shown_layer']}.",
            charts.atlas_accuracy(atlas),
        )
    if atlas.correlation.count():
        bundled = " These are the bundled vocabulary's model-labelled classes." * (
            atlas.attrs["ratings"] == "bundled"
        )
        yield Figure(
            "atlas_ratings",
            "Agreement with word ratings",
            f"Bands are {INTERVAL}s over words. The first component is turned toward the valence axis and the second "
            f"toward the arousal axis, without regard to the ratings.{bundled}",
            charts.atlas_ratings(atlas),
        )
