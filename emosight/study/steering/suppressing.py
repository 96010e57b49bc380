"""Generations on emotional prompts, with a direction ablated or clamped over ranges of layers."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.steering.contest import RIVALS
from emosight.analysis.steering.suppression import suppression_effects
from emosight.core.inputs.labelled import read_signed_prompts
from emosight.core.inputs.prompts import read_prompts
from emosight.core.interventions import Ablate, Clamp, Edit
from emosight.core.provenance import digest, stamp
from emosight.core.settings.base import takes
from emosight.core.settings.layers import resolve_layers
from emosight.core.settings.scoring import ScoreSettings
from emosight.core.settings.suppression import SuppressionSettings
from emosight.core.store import Store, model_identity
from emosight.core.vectors import as_directions, concepts_of, one_direction
from emosight.engine.model import Model, require_model
from emosight.engine.work import Generate, Likelihood
from emosight.study.decoding import compile_interventions, decoding, stream_of, with_chat_settled
from emosight.study.judging.scorers import check_scorers
from emosight.study.judging.scores import score
from emosight.study.keyed_work import KeyedWork, laid_out


@takes(SuppressionSettings)
def suppression(
    model: Model,
    direction: Any,
    prompts: Any = None,
    *,
    scorers: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """Scored `text(arm, prompt)`, the affect `removed(sign, scorer, arm)`, and the cost in perplexity.

    Each arm is one direction over one range of `layers`. `prompts` is a table or file with `text` and
    `valence`; by default, the bundled emotional prompts. Where `direction` comes with its random and shuffled
    controls, from `directions(controls=...)`, they are suppressed over the widest range too.
    """
    model = require_model(model).on(client)
    settings = with_chat_settled(model, SuppressionSettings.parse(options))
    family = Family.of(direction)
    (name,) = concepts_of(family.own)
    table = read_signed_prompts(prompts, axis=name or "valence")
    arms, writing, reading = suppression_work(model, family, table["text"].tolist(), settings)
    loaded = check_scorers(scorers, filter(None, [name]))
    model.check()
    gate = settings.shared_with(ScoreSettings, "scorers")
    identity = model_identity(model.provenance) | settings.model_dump(
        exclude={"ranges", "ordinary", "scorers"}
    )
    identity["the checksum of the direction"] = digest(family.own.values.tobytes())
    with Store(out, "suppression", identity, overwrite) as store:
        stored = KeyedWork(model, store)
        texts = _by_arm(stored.texts(writing, "Generating"), "text", "prompt", len(arms))
        read = stored.log_probabilities(reading, "Reading ordinary text")
        coords = {column: ("arm", arms[column].tolist()) for column in arms} | {
            "prompt": table["text"].to_numpy(object),
            "prompt_sign": ("prompt", table["sign"]),
            "ordinary_tokens": (
                "sentence",
                [row.stop - row.start for row in reading.rows[: settings.ordinary]],
            ),
            "direction": name or "the direction",
        }
        runs = xr.Dataset(texts | _by_arm(read, "ordinary_log_probability", "sentence", len(arms)), coords)
        used = settings.model_dump(exclude={"scorers"})
        source = family.own.attrs | model.provenance
        runs = stamp(runs, "suppression", source, suppression=used, generate={"chat": settings.chat})
        scored = score(runs, scorers=loaded, model=model, out=store.within("scored"), overwrite=True, **gate)
        return stored.finish(scored.assign(suppression_effects(scored)))


@dataclass(frozen=True)
class Family:
    own: xr.DataArray
    controls: list[xr.DataArray]

    @classmethod
    def of(cls, given: Any) -> "Family":
        directions = as_directions(given)
        if "direction" not in directions.dims or "control" not in directions.coords:
            return cls(one_direction(directions), [])
        real = directions["control"].values == ""
        own = one_direction(directions.isel(direction=real) if real.any() else directions)
        rivals = (
            directions["control"].isin(RIVALS) & (directions["target"] == own["target"].item()) & real.any()
        )
        return cls(own, [directions.isel(direction=i) for i in np.flatnonzero(rivals)])


def suppression_work(
    model: Model, family: Family, prompts: list[str], settings: SuppressionSettings
) -> tuple[pd.DataFrame, Generate, Likelihood]:
    """The arms, and the rows that write and that read ordinary text: the baseline's, then each arm's."""
    arms = []
    tables: list[np.ndarray] = []
    edits: list[tuple[Edit, ...]] = [()]
    for vector, layers, arm in _arms(family, settings, model.depth):
        held: dict[str, Any] = {"low": -settings.within, "high": settings.within}
        change = Clamp(vector, layers=layers, **held) if settings.within else Ablate(vector, layers=layers)
        own, table = compile_interventions(model, [change])
        edits.append(tuple(edit._replace(vector=edit.vector + sum(map(len, tables))) for edit in own))
        tables.append(table)
        arms.append(arm)

    encoded = model.tokenizer.encode(prompts, settings.chat, settings.max_new_tokens)
    writing = [
        row._replace(edits=limited, stream=stream_of(settings.seed, prompt))
        for limited in (tuple(edit._replace(tokens=settings.tokens) for edit in own) for own in edits)
        for row, prompt in zip(encoded, prompts, strict=True)
    ]
    sentences = model.tokenizer.encode(read_prompts()[: settings.ordinary], False)
    reading = [row._replace(start=max(row.start, 1), edits=own) for own in edits for row in sentences]
    vectors = np.concatenate(tables)
    return (
        pd.DataFrame(arms),
        decoding(model, writing, vectors, settings),
        Likelihood(rows=reading, vectors=vectors),
    )


def _arms(
    family: Family, settings: SuppressionSettings, depth: int
) -> Iterator[tuple[xr.DataArray, tuple[int, ...], dict[str, Any]]]:
    ranges = list(dict.fromkeys(tuple(resolve_layers(term, depth)) for term in settings.ranges))
    widest = max(ranges, key=len)
    chosen = [(family.own, "own", layers) for layers in ranges]
    for vector, kind, layers in chosen + [(v, str(v["control"].item()), widest) for v in family.controls]:
        unbroken = 1 < len(layers) == layers[-1] - layers[0] + 1
        label = f"{layers[0]}-{layers[-1]}" if unbroken else ",".join(map(str, layers))
        yield vector, layers, {"kind": kind, "layers": label, "widest": layers == widest}


def _by_arm(rows: xr.Dataset, name: str, dim: str, arms: int) -> dict[str, Any]:
    places = np.arange(rows.sizes["row"]).reshape(arms + 1, -1)
    return laid_out(rows, f"baseline_{name}", places[0], [dim]) | laid_out(
        rows, name, places[1:], ["arm", dim]
    )
