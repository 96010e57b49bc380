"""Groups that keep copies and near-copies of a text together, so that no fold is tested on what it saw."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# Scripts that are written without spaces are compared character by character.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+")
_SIMILARITIES = (0.7, 0.8, 0.9)
_ROUNDS = 32


def merged_groups(texts: Sequence[str], given: Sequence[str]) -> list[str]:
    """A group for each text. Those `given` ("" for none) keep their names unless copies join them."""
    copies = _copies(texts)
    named, _ = pd.factorize(np.array([name or None for name in given], dtype=object))
    rows = np.arange(len(texts))
    pairs = [(rows[codes >= 0], _first_with_code(codes)) for codes in (copies, named)]
    components = _components(len(texts), np.hstack(pairs))
    names = {component: name for component, name in zip(components[::-1], given[::-1], strict=True) if name}
    taken = set(given)
    for row, component in enumerate(components, 1):
        if component not in names:
            names[component] = f"text-{row}"
            while names[component] in taken:
                names[component] += "+"
    return [names[component] for component in components]


def _first_with_code(codes: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(codes >= 0)
    return rows[np.unique(codes[rows], return_index=True)[1]][codes[rows]]


def _components(count: int, pairs: np.ndarray) -> np.ndarray:
    graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _copies(texts: Sequence[str]) -> np.ndarray:
    """A label for each text, shared by those whose TF-IDF vectors have a cosine of 0.7 or more.

    Texts made by filling a template all resemble each other in a chain. So a family larger than a fifth of
    the set is taken for a template, and is split at a stricter cosine.
    """
    words = [_WORD.findall(unicodedata.normalize("NFKC", text).casefold()) or [text] for text in texts]
    distinct: dict[tuple[str, ...], int] = {}
    wording = np.array([distinct.setdefault(tuple(text), len(distinct)) for text in words])
    count = len(distinct)
    pairs, cosines = _likely_pairs(*_tf_idf(list(distinct)))
    kept = np.ones(len(cosines), dtype=bool)
    for stricter in (*_SIMILARITIES[1:], np.inf):
        family = _components(count, pairs[:, kept])
        too_large = np.bincount(family)[family] > max(count / 5, 5)
        kept &= ~too_large[pairs[0]] | (cosines >= stricter)
    return _components(count, pairs[:, kept])[wording]


def _tf_idf(texts: Sequence[Sequence[str]]) -> tuple[sparse.csr_array, np.ndarray]:
    """Each text's unit vector, and each word's weight."""
    from sklearn.feature_extraction.text import (
        TfidfVectorizer,  # slow to import, and most readers do not need it
    )

    vocabulary = list(dict.fromkeys(word for text in texts for word in text))
    vectorizer = TfidfVectorizer(analyzer=list, binary=True, vocabulary=vocabulary)
    return sparse.csr_array(vectorizer.fit_transform(texts)), vectorizer.idf_


def _likely_pairs(vectors: sparse.csr_array, rarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Similar pairs and their cosines. Only neighbours in MinHash order are compared, not all pairs."""
    random = np.random.default_rng(0)

    def min_hash() -> np.ndarray:
        draws = random.exponential(size=len(rarity)) / rarity**2
        return np.minimum.reduceat(draws[vectors.indices], vectors.indptr[:-1])

    hashes = [min_hash(), min_hash()]
    pairs, cosines = [], []
    for _ in range(_ROUNDS):
        hashes = [*hashes[-2:], min_hash()]
        order = np.lexsort(hashes)
        ordered = vectors[order]
        cosine = (ordered[:-1] * ordered[1:]).sum(axis=1)
        similar = cosine >= _SIMILARITIES[0]
        pairs.append(np.stack([order[:-1], order[1:]])[:, similar])
        cosines.append(cosine[similar])
    return np.hstack(pairs), np.concatenate(cosines)
