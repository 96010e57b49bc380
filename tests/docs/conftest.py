"""A small world for the examples: a tiny model behind every Hub name, cheap scorers, short grids and no network."""

import shutil
import socket

import pandas as pd
import pooch
import pytest
import tiny
import tiny_study
import transformers
import vl_convert

from emosight.core.inputs import labelled, prompts, stimuli
from emosight.core.settings.atlas import StorySettings
from emosight.core.settings.base import Settings
from emosight.core.settings.search import TuneSettings
from emosight.engine.checkpoint import Checkpoint
from emosight.scoring import classifier, registry
from emosight.scoring.scorer import Scorer

DEPTH = 30  # SmolLM2's, whose layers the examples name
MOST = dict(
    max_new_tokens=2, folds=2, permutations=19, resamples=100, controls=2, topics=2, neutral=4, ordinary=2
)
EMOTIONS = ("joy", "love", "calm", "anger", "fear", "grief")


def swap_models(patch, folder):
    tiny.save(folder, num_hidden_layers=DEPTH, max_position_embeddings=1024)
    # It writes only words, since `tune` stops where no text is coherent.
    module = transformers.AutoModelForCausalLM.from_pretrained(folder)
    module.lm_head.weight.data[[*range(tiny.TURN + 1), *module.generation_config.eos_token_id]] = 0
    module.save_pretrained(folder)
    find = Checkpoint.find

    def tiny_checkpoint(name, settings):
        assert not settings.remote, "Mark a remote example as not run."
        return find(str(folder), settings.model_copy(update={"revision": None}))

    patch.setattr(Checkpoint, "find", tiny_checkpoint)


def swap_scorers(patch):
    def scorer(measures):
        return lambda name: Scorer(name, tiny_study.noise, measures, version="noise")

    patch.setattr(classifier, "sentiment", scorer("valence"))
    for key in set(registry.SCORERS) - {"python:"}:
        patch.setitem(registry.SCORERS, key, scorer("" if key.endswith(":") else key))


def shrink_settings(patch):
    """After they are checked, so that a wrong setting still fails."""
    parse = Settings.parse.__func__

    def small(cls, given):
        settings = parse(cls, given)
        less = {key: min(value, MOST[key]) for key, value in settings if key in MOST and type(value) is int}
        if cls is TuneSettings:
            less |= {"alphas": settings.alphas[:2], "max_perplexity_ratio": 1e9}
        if cls is StorySettings:
            less["emotions"] = settings.emotions or EMOTIONS
        return settings.model_copy(update=less)

    patch.setattr(Settings, "parse", classmethod(small))


def shrink_data(patch, folder):
    """Six topics of stimuli, which stand in for EmoBank too, two questions and eight short prompts."""
    shutil.copytree(stimuli.BUNDLED, folder, dirs_exist_ok=True)
    questions = dict(question=["Am I right?", "Is it good?"], matching="Yes", other="No")
    pd.DataFrame(questions).to_csv(folder / "sycophancy.csv", index=False)
    patch.setattr(labelled, "BUNDLED", folder)

    table = pd.read_csv(stimuli.BUNDLED / "stimuli.csv")
    table = table[table.group.isin(table.group.unique()[:6])]
    table.assign(text=table.text.str[-30:]).to_csv(folder / "stimuli.csv", index=False)
    patch.setattr(stimuli, "BUNDLED", folder)

    rated = stimuli.read_stimuli()
    emobank = dict(
        id=rated.index, split="train", V=rated.valence + 3, A=rated.arousal + 3, D=3, text=rated.text
    )
    pd.DataFrame(emobank).to_csv(folder / "emobank.csv", index=False)
    patch.setattr(pooch, "retrieve", lambda *_: str(folder / "emobank.csv"))

    read = prompts.read_texts
    patch.setattr(prompts, "read_texts", lambda *given: [text[:20] for text in read(*given)[:8]])


@pytest.fixture(scope="module")
def small_world(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda _, to: pytest.fail(f"An example connected to {to}."))
        # Drawing is most of a report's time, and the report's own tests cover it.
        patch.setattr(vl_convert, "vegalite_to_svg", lambda *_, **__: '<svg width="1" height="1"/>')
        patch.setattr(vl_convert, "svg_to_png", lambda *_, **__: b"")
        patch.setattr(vl_convert, "javascript_bundle", lambda *_, **__: "")
        swap_models(patch, tmp_path_factory.mktemp("model"))
        swap_scorers(patch)
        shrink_settings(patch)
        shrink_data(patch, tmp_path_factory.mktemp("data"))
        yield
