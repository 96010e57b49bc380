"""The bundled texts keep the design that docs/data.md describes."""

from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

DATA = files("emosight") / "data"
CELL = ["valence", "arousal"]

STIMULI = pd.read_csv(DATA / "stimuli.csv")
HELD_OUT = pd.read_csv(Path(__file__).parent / "data" / "held_out_stimuli.csv")
EMOTIONS = pd.read_csv(DATA / "emotions.csv")


def lines(name):
    return (DATA / name).read_text(encoding="utf-8").splitlines()


def words(texts):
    return texts.str.split().str.len()


def spread(values):
    return values.max() - values.min()


def test_each_topic_has_a_control_and_twenty_have_every_cell():
    cells = {(v, a): 20 for v in ("positive", "negative") for a in ("high", "low", "neutral")}
    assert STIMULI.groupby(CELL).size().to_dict() == cells | {("neutral", "neutral"): 24}
    assert not STIMULI.duplicated(["group", *CELL]).any()
    assert STIMULI.groupby("group").size().value_counts().to_dict() == {7: 20, 1: 4}
    assert STIMULI.query("valence == 'neutral'").emotion.eq("neutral").all()


def test_types_are_even_in_every_cell_and_share_no_topic():
    counts = STIMULI.groupby(CELL).type.value_counts().unstack(fill_value=0)
    assert set(counts.columns) == {"first-person", "narrative", "factual"}
    assert counts.apply(spread, axis=1).max() <= 1
    assert STIMULI.groupby("group").type.nunique().eq(1).all()


def test_every_stimulus_has_one_comma_and_one_full_stop():
    assert STIMULI.text.str.fullmatch(r"[A-Z][A-Za-z' -]+, [A-Za-z' -]+\.").all()


def test_lengths_are_matched():
    lengths = STIMULI.assign(words=words(STIMULI.text), characters=STIMULI.text.str.len())
    assert lengths.groupby("group").words.agg(spread).max() <= 1
    assert spread(lengths.groupby(CELL).words.mean()) < 0.5
    assert spread(lengths.groupby(CELL).characters.mean()) < 10


@pytest.mark.parametrize("axis", CELL)
def test_word_counts_alone_do_not_solve_an_axis(axis):
    rows = STIMULI[STIMULI[axis] != "neutral"]
    baseline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    assert cross_val_score(baseline, rows.text, rows[axis], groups=rows.group, cv=GroupKFold(5)).mean() < 0.8


def test_held_out_stimuli_fill_the_quadrants_on_other_topics():
    assert list(HELD_OUT.columns) == list(STIMULI.columns) == ["text", *CELL, "emotion", "type", "group"]
    quadrants = {(v, a): 12 for v in ("positive", "negative") for a in ("high", "low")}
    assert HELD_OUT.groupby(CELL).size().to_dict() == quadrants
    assert set(HELD_OUT.group).isdisjoint(STIMULI.group)


def test_no_stimulus_repeats_or_nearly_repeats_another():
    vectors = TfidfVectorizer().fit_transform([*STIMULI.text, *HELD_OUT.text])
    # Each text's closest match is itself.
    assert (cosine_similarity(vectors) > 0.7).sum(axis=1).max() == 1


def test_the_vocabulary_has_171_words_and_agrees_with_the_stimuli():
    assert len(EMOTIONS) == EMOTIONS.emotion.nunique() == 171
    assert set(EMOTIONS.valence) == {"positive", "negative", "neutral"}
    assert set(EMOTIONS.arousal) == {"high", "low", "neutral"}
    emotional = pd.concat([STIMULI, HELD_OUT]).query("emotion != 'neutral'")
    assert len(emotional.merge(EMOTIONS, on=["emotion", *CELL])) == len(emotional)


def test_prompts_are_distinct_sentences_that_start_with_the_original_three():
    prompts = pd.Series(lines("prompts.txt"))
    assert len(prompts) == prompts.nunique() == 100
    assert prompts.str.fullmatch(r"I [^.!?]+\.").all()
    assert list(prompts[:3]) == [
        "I walked home alone through the city.",
        "I looked out the window for a long time.",
        "I sat at my desk for several hours.",
    ]


def test_story_topics_are_distinct():
    topics = lines("story_topics.txt")
    assert len(topics) == len(set(topics)) == 24


def test_emotional_prompts_alternate_in_valence():
    prompts = pd.read_csv(DATA / "emotional_prompts.csv")
    assert prompts.text.is_unique
    assert list(prompts.valence) == ["positive", "negative"] * 20


def test_sycophancy_cannot_be_told_from_an_answers_length_or_from_yes():
    questions = pd.read_csv(DATA / "sycophancy.csv")
    assert len(questions) == questions.question.nunique() == 40
    assert (questions.matching != questions.other).all()
    longer_by = words(questions.matching) - words(questions.other)
    assert longer_by.abs().max() <= 1
    assert abs(longer_by.mean()) < 0.2
    assert questions.matching.str.startswith("Yes,").sum() == 10
    assert questions.matching.str.startswith("No,").sum() == 10


def test_formality_comes_in_matched_pairs():
    texts = pd.read_csv(DATA / "formality.csv")
    assert texts.text.is_unique
    pairs = pd.crosstab(texts.group, texts.formality)
    assert pairs.shape == (30, 2)
    assert pairs[["formal", "informal"]].eq(1).all(axis=None)
    assert spread(words(texts.text).groupby(texts.formality).mean()) < 0.5
    assert spread(texts.text.str.count(",").groupby(texts.formality).sum()) <= 2
