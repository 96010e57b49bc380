"""The model's own stories for each emotion, and its texts without any."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emosight.analysis.atlas import NEUTRAL
from emosight.core.inputs.cells import tidy
from emosight.core.inputs.labelled import read_word_ratings
from emosight.core.inputs.prompts import BUNDLED, read_prompts
from emosight.core.provenance import stamp
from emosight.core.settings.atlas import StorySettings
from emosight.core.settings.base import takes
from emosight.core.store import Store, model_identity
from emosight.engine.model import Model, require_model
from emosight.engine.work import Generate
from emosight.study.decoding import decoding, stream_of, with_chat_settled
from emosight.study.keyed_work import KeyedWork, laid_out

# An emotional and a neutral request, for a chat model (True) and for one that only continues text.
_WORDINGS = {
    True: (
        "Write a short story about {topic}, in which the main character feels {emotion} from the first sentence on.",
        "Write a short, plain, factual account of {topic}, with no feelings in it.",
    ),
    False: (
        "A short story about {topic}, in which the main character feels {emotion}:\n\n",
        "A short, plain, factual account of {topic}:\n\n",
    ),
}


@takes(StorySettings)
def stories(
    model: Model,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> xr.Dataset:
    """`text(story)`, with each one's `emotion`, its topic as `group`, and the `request` that asked for it.

    Every emotion gets the same topics and random draws, so that these cancel when the atlas is centred.
    """
    model = require_model(model).on(client)
    settings = with_chat_settled(model, StorySettings.parse(options))
    asked, work = story_work(model, settings)
    model.check()
    identity = model_identity(model.provenance) | settings.model_dump(
        exclude={"emotions", "topics", "neutral"}
    )
    with Store(out, "stories", identity, overwrite) as store:
        stored = KeyedWork(model, store)
        result = xr.Dataset(
            laid_out(stored.texts(work, "Writing stories"), "text", slice(None), ["story"]),
            {name: ("story", asked[name].to_numpy(object)) for name in ("emotion", "group", "request")},
        )
        result = stamp(result, "stories", model.provenance, stories=settings.model_dump())
        return stored.finish(result)


def story_emotions(settings: StorySettings) -> list[str]:
    named = dict.fromkeys(map(tidy, settings.emotions or read_word_ratings()["word"]))
    return [name for name in named if name != NEUTRAL]


def story_work(model: Model, settings: StorySettings) -> tuple[pd.DataFrame, Generate]:
    """What is asked for, and the work of writing it."""
    topics, chat = read_prompts(BUNDLED / "story_topics.txt"), model.tokenizer.uses_chat(settings.chat)
    emotional, plain = _WORDINGS[chat]
    cases = [
        (emotion, topic, 0, settings.wording or emotional)
        for emotion, topic in product(story_emotions(settings), topics[: settings.topics])
    ]
    cases += [(NEUTRAL, topics[i % len(topics)], i // len(topics), plain) for i in range(settings.neutral)]
    asked = pd.DataFrame(cases, columns=["emotion", "group", "sample", "wording"])
    asked["request"] = [
        wording.replace("{topic}", topic).replace("{emotion}", emotion)
        for emotion, topic, _, wording in cases
    ]
    encoded = model.tokenizer.encode(asked["request"].tolist(), chat, settings.max_new_tokens)
    rows = [
        row._replace(stream=stream_of(settings.seed, topic, sample))
        for row, (_, topic, sample, _) in zip(encoded, cases, strict=True)
    ]
    return asked, decoding(model, rows, np.zeros((0, model.hidden), np.float32), settings)
