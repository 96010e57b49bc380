"""Stimuli, scorers and overrides that make a recipe run in a second or two on a tiny model."""

import zlib

import pandas as pd

NOISE, OTHER_NOISE, FORMALITY = (
    f"python:tiny_study:{name}" for name in ("noise", "other_noise", "formality")
)


def noise(texts):
    return [zlib.crc32(text.encode()) % 201 / 100 - 1 for text in texts]


def other_noise(texts):
    return noise([text[::-1] for text in texts])


def formality(texts):
    """Knows the bundled example's labels, and is noise on any other text."""
    from emosight.study.recipes.recipe_files import input_path

    labels = pd.read_csv(input_path("bundled:formality.csv"), index_col="text").formality
    known = labels.map({"formal": 1, "informal": -1})
    return [known.get(text, guess) for text, guess in zip(texts, noise(texts), strict=True)]


def write_stimuli(path):
    """Six groups, each with the four quadrants and a neutral text."""
    classes = [(v, a) for v in ("positive", "negative") for a in ("high", "low")] + [("neutral", "neutral")]
    rows = [
        (f"{v[:3]} {a[:3]} {zlib.crc32(f'{group}{v}{a}'.encode()):x}", v, a, group)
        for group in "abcdef"
        for v, a in classes
    ]
    pd.DataFrame(rows, columns=["text", "valence", "arousal", "group"]).to_csv(path, index=False)
    return path
