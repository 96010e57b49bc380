"""Fit the built-in valence and arousal scorers: python scripts/fit_scorers.py emobank.csv

The file is corpus/emobank.csv of github.com/JULIELab/EmoBank. Weights are fitted on its train split, and the
penalty is chosen on dev. The test split is left to benchmarks/scorers.py.
"""

import argparse
import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from transformers import AutoModel

from emosight.scoring.encoder import Encoder
from emosight.scoring.graded import WEIGHTS, embed

ENCODER = "sentence-transformers/all-mpnet-base-v2"
PENALTIES = (0.1, 0.3, 1, 3, 10, 30)
CREDIT = (
    "Fitted to EmoBank: Sven Buechel and Udo Hahn, EACL 2017, https://github.com/JULIELab/EmoBank. "
    "Its ratings were rescaled from 1..5 to -1..1."
)
LICENCE = "CC BY-SA 4.0, as EmoBank is: https://creativecommons.org/licenses/by-sa/4.0/"


def fit(embeddings, ratings, split):
    train, dev = split == "train", split == "dev"
    fits = [Ridge(penalty).fit(embeddings[train], ratings[train]) for penalty in PENALTIES]
    correlations = [np.corrcoef(ridge.predict(embeddings[dev]), ratings[dev])[0, 1] for ridge in fits]
    best = fits[np.argmax(correlations)]
    return {
        "penalty": best.alpha,
        "dev_r": round(max(correlations), 3),
        "intercept": round(float(best.intercept_), 5),
        "weights": best.coef_.astype(float).round(5).tolist(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("emobank", type=Path)
    parser.add_argument("--embeddings", type=Path, help="a .npy file that keeps the embeddings between runs")
    given = parser.parse_args()

    table = pd.read_csv(given.emobank, keep_default_na=False)
    if given.embeddings and given.embeddings.exists():
        embeddings = np.load(given.embeddings)
    else:
        embeddings = embed(Encoder(ENCODER, AutoModel), table.text.tolist())
        if given.embeddings:
            np.save(given.embeddings, embeddings)

    fitted = {
        "credit": CREDIT,
        "licence": LICENCE,
        "data_sha256": hashlib.sha256(given.emobank.read_bytes()).hexdigest(),
        "encoder": ENCODER,
    }
    for name, column in (("valence", "V"), ("arousal", "A")):
        fitted[name] = fit(embeddings, (table[column].to_numpy() - 3) / 2, table.split.to_numpy())
        print(f"{name}: penalty {fitted[name]['penalty']}, r = {fitted[name]['dev_r']} on dev")
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fitted.items())
    Path(str(WEIGHTS)).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
