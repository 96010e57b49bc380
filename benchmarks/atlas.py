"""The atlas on held-out GoEmotions comments, against shuffled labels.

python benchmarks/atlas.py goemotions.tsv goemotions-labels.txt -o atlas.nc

The files are a split of GoEmotions (Demszky et al., 2020) and its list of emotions, as they are published.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import pandas as pd

import emosight as es


def comments(data, labels, most, neutral):
    """A seeded sample of the comments that have one label."""
    table = pd.read_csv(
        data, sep="\t", names=["text", "label", "id"], quoting=csv.QUOTE_NONE, dtype=str, na_filter=False
    )
    table = table[table.label.str.isdigit()].sample(frac=1, random_state=0)
    table["emotion"] = np.array(labels.read_text().split())[table.label.astype(int)]
    kept = table.groupby("emotion").cumcount() < np.where(table.emotion == "neutral", neutral, most)
    return table.loc[kept, ["text", "emotion"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--layers", default="0,4,8,12,16")
    parser.add_argument("--most", type=int, default=80, help="comments for each emotion")
    parser.add_argument("--neutral", type=int, default=300, help="neutral comments")
    parser.add_argument("-o", "--out", help="keep the work here, to go on after an interruption")
    given = parser.parse_args()

    texts = comments(given.data, given.labels, given.most, given.neutral)
    atlas = es.atlas(es.load(given.model), texts, layers=given.layers, out=given.out)
    shown, shuffled = atlas.sel(layer=atlas.shown_layer), atlas.shuffled_accuracy
    print(f"{int(atlas.n_texts.sum())} comments of {atlas.sizes['direction']} emotions, in {atlas.dtype}")
    print(atlas[["accuracy", "accuracy_low", "accuracy_high"]].to_dataframe().round(3))
    print(
        f"shuffled, layer {atlas.shown_layer}: mean {shuffled.mean():.3f}, best of {shuffled.size} {shuffled.max():.3f}"
    )
    print(shown.correlation.to_pandas().round(2))
    tokens = [" ".join(map(repr, row[:4])) for row in atlas.token.values]
    print(
        pd.DataFrame(
            {"texts": atlas.n_texts.to_series(), "recall": shown.recall.round(2), "lens": tokens}
        ).to_string()
    )
    raise SystemExit(0 if shown.accuracy_low > shuffled.max() else "The atlas does not beat shuffled labels.")


if __name__ == "__main__":
    main()
