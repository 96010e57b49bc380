from itertools import product

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import emosight as es
from emosight.core.inputs.duplicates import merged_groups


def test_copies_join_the_groups_that_the_user_gave():
    texts = ["I won!", "It rains.", "i  WON", "Tea is ready.", "Dogs bark.", "🙂", "🙁"]
    given = ["a", "a", "b", "b", "", "text-5", ""]
    assert merged_groups(texts, given) == ["a", "a", "a", "a", "text-5+", "text-5", "text-7"]


def test_near_copies_share_a_group_and_other_texts_do_not():
    texts = es.read_stimuli().text.tolist()
    edits = [str, lambda t: f"Well, {t}", lambda t: t.rsplit(" ", 1)[0], lambda t: f"{t} ({len(t)})"]
    groups = np.reshape(
        merged_groups([edit(t) for t in texts for edit in edits], [""] * 4 * len(texts)), (-1, 4)
    )
    assert (groups == groups[:, :1]).all()
    assert len(set(groups[:, 0])) == len(texts)


def test_the_shortcut_finds_what_comparing_all_pairs_finds():
    random = np.random.default_rng(0)
    words = np.repeat(random.zipf(1.2, (300, 14)) % 3000, 3, axis=0)
    words = np.where(random.random(words.shape) < 0.1, random.integers(3000, size=words.shape), words)
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    vectors = TfidfVectorizer(binary=True).fit_transform(texts)
    first, second = np.nonzero(np.triu((vectors @ vectors.T).toarray() >= 0.7, 1))
    groups = np.array(merged_groups(texts, [""] * len(texts)))
    assert len(first) > 300
    assert (groups[first] == groups[second]).all()


def test_a_filled_template_is_not_one_text():
    slots = product(*([f"{slot}{i}" for i in range(4)] for slot in "abcd"))
    texts = [f"Today the {a} saw that my {b} had left a {c} in our {d}." for a, b, c, d in slots]
    assert len(set(merged_groups(texts, [""] * len(texts)))) > len(texts) / 4
